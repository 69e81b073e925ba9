"""Labels a stage with plain learners, which do not assume that the classes are clusters.

A forest, logistic regression and kernel ridge regression learn the earlier stage and vote on the later one.
Where the difference between the stages looks like drift, they vote on rows with the common offset removed.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.edm.spaces import Space
from fdesl_tasks.learning.estimation.judges import Judges, squared_distances
from fdesl_tasks.learning.frames import thinned
from fdesl_tasks.learning.judging import fit_judges
from fdesl_tasks.learning.learners import one_hot
from fdesl_tasks.learning.self_training.shift import drift_weight, rbf_width
from fdesl_tasks.serving.blueprint import Floats, Indices


@dataclass(frozen=True)
class PlainVote:
    """What the plain learners make of a later stage.

    Attributes:
        probabilities: [rows, classes].
        drift: From 0 if only the mix of classes seems to have changed, to 1 if the readings drifted.
        mix: The share of each class to expect in the stage.
        judges: The forest and the linear model.
    """

    probabilities: Floats
    drift: float
    mix: Floats
    judges: Judges


def plain_vote(space: Space, codes: Indices, usual_mix: Floats, rng: np.random.Generator) -> PlainVote:
    """Learns the classes of a space's earlier stage, and votes on its later one, which may have no rows."""
    source, target = space.source.cpu().numpy(), space.target.cpu().numpy()
    judges, _ = fit_judges(space.encoding, source, codes, len(usual_mix), rng)
    if not len(target):
        return PlainVote(np.zeros((0, len(usual_mix)), np.float32), 0.0, usual_mix, judges)
    classes = one_hot(codes, len(usual_mix))
    sample = rng.permutation(len(source))[: tuning.PROBE_ROWS]
    kernel_vote = _kernel_ridge(source[sample], classes[sample])

    def votes(rows: Floats) -> Floats:
        return np.concatenate([judges.votes(rows), kernel_vote(rows)[None]])

    drift = drift_weight(source[sample], classes[sample], thinned(target), usual_mix)
    means = classes.T @ source / np.maximum(classes.sum(axis=0), 1)[:, None]
    offset = _offset(thinned(target), classes.mean(axis=0), means, lambda rows: judges.votes(rows)[0])
    both = votes(target), votes(target - offset)
    probabilities = ((1 - drift) * both[0] + drift * both[1]).mean(axis=0)
    belief = max(drift, tuning.USUAL_MIX_WEIGHT)
    mix = belief * usual_mix + (1 - belief) * probabilities.mean(axis=0)
    return PlainVote(probabilities, drift, mix, judges)


def _offset(rows: Floats, mix: Floats, means: Floats, classify: Callable[[Floats], Floats]) -> Floats:
    """Finds how far all classes have moved together, by turns with the mix of classes among `rows`."""
    for _ in range(tuning.OFFSET_ROUNDS):
        mix = one_hot(classify(rows - rows.mean(axis=0) + mix @ means).argmax(axis=1), len(mix)).mean(axis=0)
    return np.asarray(rows.mean(axis=0) - mix @ means)


def _kernel_ridge(source: Floats, classes: Floats) -> Callable[[Floats], Floats]:
    distances, mix = squared_distances(source, source), classes.mean(axis=0)
    width = 2 * rbf_width(distances)
    ridge = tuning.KERNEL_RIDGE * np.eye(len(source), dtype=np.float32)
    weights = np.linalg.solve(np.exp(-distances / width) + ridge, classes - mix)
    return lambda rows: softmax(
        tuning.KERNEL_SHARPNESS * (np.exp(-squared_distances(rows, source) / width) @ weights + mix), axis=1
    )
