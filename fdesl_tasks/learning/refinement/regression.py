"""Kernel ridge regression on what the carried model gets wrong.

A candidate keeps some share of the carried probabilities, and fits the rest with some reach and ridge.
Candidates run from leaving the model alone to replacing it. Leave-one-out error weighs them, and since all
are linear in the labels, their average is one regression. It holds labelled rows, so it only teaches a
`Corrector`, and is never exported.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.arrays import normalised, squared_distances
from fdesl_tasks.model.blueprint import Doubles, Floats, Indices

LEAST_SCORE = 1e-4
"""A regression's scores are raised to this, since they can fall below zero."""


@dataclass(frozen=True)
class Metric:
    """Turns encoded rows into points whose squared distance is close to a weighted city-block distance.

    Each input is clipped to each piece between `edges` [pieces + 1, width]. That gives [pieces, width],
    which becomes `(x - center) * scale` and is flattened.
    """

    edges: Floats
    center: Floats
    scale: Floats


@dataclass(frozen=True)
class Clusters:
    """Only in models of format 2 or 3. It gives `share * softmax(inputs @ weight + bias)`."""

    weight: Floats
    bias: Floats
    share: float


@dataclass(frozen=True)
class Regression:
    """Probabilities from a model's own, and from a row's distances to labelled `landmarks`.

    The score is `kept` times the model's normalised square roots, with the rest spread evenly, plus
    `exp(-squared distance / reach) @ coefficients` for each of the `reaches`, plus the `clusters`. It is
    raised to `LEAST_SCORE`, squared and normalised.
    """

    metric: Metric
    landmarks: Floats
    reaches: tuple[float, ...]
    coefficients: Floats
    kept: float
    clusters: Clusters | None = None


@dataclass(frozen=True)
class Geometry:
    """What unlabelled rows say about each encoded input.

    Attributes:
        edges: [pieces + 1, width], which cut each input's usual range into equal pieces.
        center, variance: [pieces, width], of the input when it is clipped to that piece.
        relevance: [width], the share of the input's variance that the model's classes explain.
    """

    edges: Floats
    center: Floats
    variance: Floats
    relevance: Floats

    def metric(self, labels_relevance: Floats | float = 0.0) -> Metric:
        """Gives a weighted city-block distance, whose mean between two rows is about one.

        Like a forest, and unlike the Euclidean distance, it is not swayed by one input that is far off.
        """
        weights = self.relevance + labels_relevance + tuning.LEAST_RELEVANCE
        lengths = np.diff(self.edges, axis=0)
        squares = np.divide(weights, lengths, out=np.zeros_like(lengths), where=lengths > 1e-6)
        total = 2 * float((squares * self.variance).sum())
        return Metric(self.edges, self.center, np.sqrt(squares / (total or 1)))


def geometry_of(inputs: Floats, probabilities: Floats) -> Geometry:
    """Measures encoded rows [rows, width], given the model's probabilities for them."""
    low, high = np.quantile(inputs, [tuning.OUTLYING_SHARE, 1 - tuning.OUTLYING_SHARE], axis=0)
    edges = np.linspace(low, high, tuning.PIECES + 1, dtype=np.float32)
    pieces = inputs[:, None, :].clip(edges[:-1], edges[1:])
    return Geometry(edges, pieces.mean(axis=0), pieces.var(axis=0), relevance(inputs, probabilities))


def relevance(inputs: Floats, memberships: Floats) -> Floats:
    """Gives the share of each input's variance that lies between the classes [rows, classes]."""
    centred = inputs - inputs.mean(axis=0)
    between = ((memberships.T @ centred) ** 2 / (memberships.sum(axis=0)[:, None] + 1e-6)).sum(axis=0)
    return np.asarray(between / ((centred**2).sum(axis=0) + 1e-6), np.float32)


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


def regressed(regression: Regression, inputs: Floats, carried: Floats) -> Floats:
    """Gives the probabilities [rows, classes] that the labels lead to."""
    distances = squared_distances(coordinates(regression.metric, inputs), regression.landmarks)
    scores = regression.kept * softened(carried) + (1 - regression.kept) / carried.shape[1]
    for reach, coefficients in zip(regression.reaches, regression.coefficients, strict=True):
        scores += np.exp(-distances / reach) @ coefficients
    if (clusters := regression.clusters) is not None:
        scores += clusters.share * softmax(inputs @ clusters.weight + clusters.bias, axis=1)
    return normalised(np.maximum(scores, LEAST_SCORE) ** 2)


def coordinates(metric: Metric, inputs: Floats) -> Floats:
    """Maps encoded rows [rows, width] to points [rows, pieces × width]."""
    pieces = inputs[:, None, :].clip(metric.edges[:-1], metric.edges[1:])
    return np.asarray((pieces - metric.center) * metric.scale).reshape(len(inputs), metric.scale.size)


def softened(probabilities: Floats) -> Floats:
    """Takes square roots, which lets a few labels lift a runner-up past an overconfident first choice."""
    return normalised(np.sqrt(np.maximum(probabilities, 0)))
