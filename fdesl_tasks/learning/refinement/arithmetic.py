"""What a `Corrector` and its teacher compute, in numpy. `serving.export` writes the former as ONNX."""

import numpy as np
from scipy.special import softmax

from fdesl_tasks.learning.estimation.judges import squared_distances
from fdesl_tasks.learning.refinement.records import LEAST_SCORE, Correction, Metric, Regression
from fdesl_tasks.model.blueprint import Floats
from fdesl_tasks.model.forward import ROWS_IN_A_CHUNK, encode


def corrected(correction: Correction, readings: Floats, carried: Floats) -> Floats:
    """Maps readings [rows, columns], and the carried model's probabilities for them, to refined ones."""
    result = carried @ correction.placement
    for start in range(0, len(readings), ROWS_IN_A_CHUNK):
        chunk = slice(start, start + ROWS_IN_A_CHUNK)
        inputs = encode(correction.blocks, readings[chunk])
        result[chunk] += correction.trust * (by_kernel(correction, inputs, result[chunk]) - result[chunk])
    return result


def redistributed(carried: Floats, learnt: Floats, shares: Floats) -> Floats:
    """Takes these shares of each class's probability, and deals them out as `learnt` does."""
    moved = carried * shares
    return np.asarray(carried - moved + moved.sum(axis=1, keepdims=True) * learnt)


def by_kernel(correction: Correction, inputs: Floats, carried: Floats) -> Floats:
    """Lets the regression decide among the released classes. The best of them keeps its height."""
    learnt, released = regressed(correction.regression, inputs, carried), correction.released
    height = (carried * released).max(axis=1, keepdims=True) / learnt.max(axis=1, keepdims=True)
    return normalised(carried * (1 - released) + height * learnt)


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


def normalised(scores: Floats) -> Floats:
    """Scales each row to a sum of one."""
    return np.asarray(scores / scores.sum(axis=1, keepdims=True))
