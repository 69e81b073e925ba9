"""The paper's baselines, for a current stage without labels.

To be fair to them, they get the inputs that EDM gets: dead columns dropped, gaps filled, text projected.
Every setting is tuned on held-out rows of the previous stage or the overlap.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import cross_val_predict

from benchmarks.accuracy.datasets import Labels
from benchmarks.accuracy.evolutions import Evolution
from fdesl_tasks.learning.edm.spaces import encode_problem, importance
from fdesl_tasks.learning.stages import read_stages, with_late_columns
from fdesl_tasks.model.blueprint import Floats, Indices

STRENGTHS = (0.01, 0.1, 1.0, 10.0)
WINDOWS = (0.25, 0.5, 0.75)
"""The shares of the previous stage that a sliding window may keep."""
HALF_LIVES = (0.25, 0.5, 1.0)
"""A forgetting factor's half-lives, as shares of the previous stage."""
RIDGES = np.logspace(-1, 4, 11)


@dataclass(frozen=True)
class Inputs:
    """An evolution after EDM's own encoding."""

    classes: Labels
    codes: Indices
    previous: Floats
    evolving_old: Floats
    evolving_new: Floats
    current: Floats

    @staticmethod
    def of(task: Evolution, rng: np.random.Generator) -> "Inputs":
        """Encodes the three stages, and leaves `truth` behind."""
        stages = read_stages(task.previous, task.labels, task.evolving, task.current, rng)
        problem = encode_problem(with_late_columns(stages, rng), False, rng, torch.device("cpu"))
        parts = problem.old.source, problem.old.target, problem.new.source, problem.new.target
        return Inputs(stages.classes, stages.codes, *(part.numpy() for part in parts))


def predictions(task: Evolution, seed: int) -> dict[str, Labels]:
    """Gives each baseline's classes for the current stage."""
    rng = np.random.default_rng(seed)
    inputs = Inputs.of(task, rng)
    age = np.linspace(1, 0, len(inputs.codes), dtype=np.float32)
    codes = {
        "FESL": fesl(inputs, [np.ones_like(age)]),
        "FESL+SW": fesl(inputs, [(age <= window).astype(np.float32) for window in WINDOWS]),
        "FESL+FF": fesl(inputs, [np.exp2(-age / half_life) for half_life in HALF_LIVES]),
        "TSIW": two_stage_weighting(inputs, rng),
    }
    return {name: inputs.classes[predicted] for name, predicted in codes.items()}


def fesl(inputs: Inputs, weightings: Sequence[Floats]) -> Indices:
    """Averages the old model on recovered old features with a new model on the overlap's pseudo-labels.

    FESL updates the new model and the two models' weights with current labels, and there are none here.
    """
    old = _tuned(inputs.previous, inputs.codes, weightings)
    mapping = RidgeCV(RIDGES).fit(inputs.evolving_new, inputs.evolving_old)
    votes = old.predict_proba(mapping.predict(inputs.current))
    pseudo_labels = old.predict(inputs.evolving_old)
    new = _tuned(inputs.evolving_new, pseudo_labels, [np.ones(len(pseudo_labels), np.float32)])
    votes[:, np.searchsorted(old.classes_, new.classes_)] += new.predict_proba(inputs.current)
    return np.asarray(old.classes_[votes.argmax(axis=1)])


def two_stage_weighting(inputs: Inputs, rng: np.random.Generator) -> Indices:
    """Weights the previous stage towards the overlap, then the overlap towards the current stage."""
    old = _tuned(inputs.previous, inputs.codes, [importance(inputs.previous, inputs.evolving_old, rng)])
    weights = importance(inputs.evolving_new, inputs.current, rng)
    new = _tuned(inputs.evolving_new, old.predict(inputs.evolving_old), [weights])
    return np.asarray(new.predict(inputs.current))


def mapping_error(task: Evolution) -> float:
    """FESL's own measure of an evolution: the old features' variance that the new ones fail to recover."""
    inputs = Inputs.of(task, np.random.default_rng(0))
    recovered = cross_val_predict(RidgeCV(RIDGES), inputs.evolving_new, inputs.evolving_old)
    return 1 - float(r2_score(inputs.evolving_old, recovered))


def _tuned(rows: Floats, codes: Indices, weightings: Sequence[Floats]) -> LogisticRegression:
    """Picks the regularisation and the weighting by log loss on every fourth row, then fits all rows."""
    held = np.arange(len(rows)) % 4 == 0

    def fit(strength: float, weights: Floats, chosen: slice | Labels) -> LogisticRegression:
        model = LogisticRegression(C=strength, max_iter=500, tol=1e-3)
        return model.fit(rows[chosen], codes[chosen], sample_weight=weights[chosen] / weights.mean())

    def error(setting: tuple[float, Floats]) -> float:
        model = fit(*setting, ~held)
        known = held & np.isin(codes, model.classes_)
        return float(log_loss(codes[known], model.predict_proba(rows[known]), labels=model.classes_))

    settings = [(strength, weights) for strength in STRENGTHS for weights in weightings]
    return fit(*min(settings, key=error), slice(None))
