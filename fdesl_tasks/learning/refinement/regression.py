"""Kernel ridge regression on what the carried model gets wrong.

A candidate keeps some share of the carried probabilities, and fits the rest with some reach and ridge.
Candidates run from leaving the model alone to replacing it. Leave-one-out error weighs them, and since all
are linear in the labels, their average is one regression.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.estimation.judges import squared_distances
from fdesl_tasks.learning.refinement.arithmetic import coordinates, softened
from fdesl_tasks.learning.refinement.geometry import Geometry, relevance
from fdesl_tasks.learning.refinement.records import Regression
from fdesl_tasks.model.blueprint import Floats, Indices

Doubles = NDArray[np.float64]

LEAST_EIGENVALUE = 1e-3
"""Weaker directions would need coefficients too large for float32."""


@dataclass(frozen=True)
class Examples:
    """Labelled rows: their encoded `inputs`, the `carried` model's probabilities, and their class `codes`."""

    inputs: Floats
    carried: Floats
    codes: Indices

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Indices | NDArray[np.bool_] | slice) -> Self:
        return type(self)(self.inputs[rows], self.carried[rows], self.codes[rows])


def fit_regression(examples: Examples, geometry: Geometry) -> Regression:
    """Averages the candidates. Time and memory grow in proportion to the rows."""
    rows, classes = examples.carried.shape
    targets = np.eye(classes, dtype=np.float32)[examples.codes]
    metric = geometry.metric(relevance(examples.inputs, targets) * rows / (rows + classes))
    points, landmarks = coordinates(metric, examples.inputs), _landmarks(examples.codes)
    distances = squared_distances(points, points[landmarks]).astype(np.float64)

    # What is left to fit is `wanted - kept * offered`, so two fits serve every share that is kept.
    both = np.hstack([targets, softened(examples.carried)]).astype(np.float64) - 1 / classes
    fits = [_ridges(np.exp(-distances / reach), landmarks, both) for reach in tuning.REACHES]
    coefficients, errors = (np.array(part) for part in zip(*fits, strict=True))
    weights = softmax(-rows / 2 * np.log(errors + 1e-9))  # A Gaussian likelihood, [reaches, ridges, shares]

    kept = weights @ np.array(tuning.KEPT_SHARES)
    averaged = np.einsum("rp,rplc->rlc", weights.sum(axis=2), coefficients[..., :classes])
    averaged -= np.einsum("rp,rplc->rlc", kept, coefficients[..., classes:])
    return Regression(
        metric, points[landmarks], tuning.REACHES, averaged.astype(np.float32), float(kept.sum())
    )


def _ridges(kernel: Doubles, landmarks: Indices, both: Doubles) -> tuple[Doubles, Doubles]:
    """Fits every ridge on Nyström features, which are exact while every row is a landmark.

    Returns:
        The coefficients [ridges, landmarks, 2 × classes], and the leave-one-out errors [ridges, shares].
    """
    values, vectors = np.linalg.eigh(kernel[landmarks])
    strengths = values[values > LEAST_EIGENVALUE]
    basis = vectors[:, values > LEAST_EIGENVALUE] / np.sqrt(strengths)
    features = kernel @ basis
    if len(landmarks) < len(kernel):  # Otherwise the features are orthogonal already.
        strengths, axes = np.linalg.eigh(features.T @ features)
        features, basis = features @ axes, basis @ axes

    shrinkage = 1 / (strengths + np.array(tuning.RIDGES)[:, None])
    solutions = shrinkage[:, :, None] * (features.T @ both)
    leverages = shrinkage @ (features**2).T
    wanted, offered = np.split((both - features @ solutions) / (1 - leverages[:, :, None]), 2, axis=2)
    errors = [((wanted - kept * offered) ** 2).sum(axis=(1, 2)) for kept in tuning.KEPT_SHARES]
    return basis @ solutions, np.column_stack(errors)


def _landmarks(codes: Indices) -> Indices:
    """Takes every row while they are few, and otherwise a sample in which rare classes weigh more."""
    if len(codes) <= tuning.MOST_LANDMARKS:
        return np.arange(len(codes))
    odds = np.bincount(codes)[codes] ** -0.5
    return np.random.default_rng(0).choice(
        len(codes), tuning.MOST_LANDMARKS, replace=False, p=odds / odds.sum()
    )
