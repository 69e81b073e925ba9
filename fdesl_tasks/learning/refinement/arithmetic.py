"""What a `Correction` computes, in numpy. `serving.export` writes the same steps as ONNX."""

import numpy as np
from scipy.special import softmax

from fdesl_tasks.learning.estimation.judges import squared_distances
from fdesl_tasks.learning.inference import ROWS_IN_A_CHUNK, encode
from fdesl_tasks.serving.blueprint import LEAST_SCORE, Correction, Floats, Metric, Regression


def corrected(correction: Correction, readings: Floats, carried: Floats) -> Floats:
    """Maps readings [rows, columns], and the carried model's probabilities for them, to refined ones."""
    result = carried @ correction.placement
    for start in range(0, len(readings), ROWS_IN_A_CHUNK):
        chunk = slice(start, start + ROWS_IN_A_CHUNK)
        learnt = regressed(correction.regression, encode(correction.blocks, readings[chunk]), result[chunk])
        result[chunk] = blended(result[chunk], learnt, correction.released, correction.trust)
    return result


def regressed(regression: Regression, inputs: Floats, carried: Floats) -> Floats:
    """Gives the probabilities [rows, classes] that the labels lead to."""
    distances = squared_distances(coordinates(regression.metric, inputs), regression.landmarks)
    scores = regression.kept * softened(carried) + (1 - regression.kept) / carried.shape[1]
    for reach, coefficients in zip(regression.reaches, regression.coefficients, strict=True):
        scores += np.exp(-distances / reach) @ coefficients
    if (clusters := regression.clusters) is not None:
        scores += clusters.share * softmax(inputs @ clusters.weight + clusters.bias, axis=1)
    return normalised(np.maximum(scores, LEAST_SCORE) ** 2)


def blended(carried: Floats, learnt: Floats, released: Floats, trust: float | Floats) -> Floats:
    """Lets `learnt` decide among the released classes, and mixes the result into `carried`.

    The best released class stands as high against the other classes as it did before.
    """
    height = (carried * released).max(axis=1, keepdims=True) / learnt.max(axis=1, keepdims=True)
    return (1 - trust) * carried + trust * normalised(carried * (1 - released) + height * learnt)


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
