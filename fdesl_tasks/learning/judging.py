"""Trains the judges of `estimation`, which only runs them."""

import numpy as np

from fdesl_tasks.learning import learners, tuning
from fdesl_tasks.learning.estimation.judges import Judges
from fdesl_tasks.learning.trees import as_forest
from fdesl_tasks.model.blueprint import Encoding, Floats, Indices


def fit_judges(
    encoding: Encoding, inputs: Floats, codes: Indices, class_count: int, rng: np.random.Generator
) -> tuple[Judges, Floats]:
    """Gives judges of encoded rows, and their held-out probabilities [judges, rows, classes]."""
    layer, logits = learners.fit_linear(inputs, codes, class_count)
    layer, by_linear = learners.calibrated(layer, logits, learners.one_hot(codes, class_count))
    trees, by_forest = learners.fit_forest(inputs, codes, class_count, learners.folds_of(codes), rng)
    relevance = np.mean([tree.feature_importances_ for tree in trees], axis=0) + 1e-6
    judges = Judges(
        blocks=encoding,
        linear=layer,
        forest=as_forest(trees, np.arange(inputs.shape[1])),
        relevance=relevance.astype(np.float32),
        known=inputs[rng.permutation(len(inputs))[: tuning.KNOWN_ROWS]],
    )
    return judges, np.stack([by_linear, by_forest])
