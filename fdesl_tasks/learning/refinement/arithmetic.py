"""What a `Corrector` and its teacher compute, in numpy. `serving.export` writes the former as ONNX."""

import numpy as np
from scipy.special import expit, softmax

from fdesl_tasks.learning.estimation.judges import squared_distances
from fdesl_tasks.learning.inference import ROWS_IN_A_CHUNK, encode
from fdesl_tasks.learning.refinement.records import LEAST_SCORE, Correction, Metric, Regression
from fdesl_tasks.model.blueprint import LEAST_PROBABILITY, Corrector, Floats


def corrected(correction: Corrector | Correction, readings: Floats, carried: Floats) -> Floats:
    """Maps readings [rows, columns], and the carried model's probabilities for them, to refined ones."""
    result = carried @ correction.placement
    for start in range(0, len(readings), ROWS_IN_A_CHUNK):
        chunk = slice(start, start + ROWS_IN_A_CHUNK)
        inputs = encode(correction.blocks, readings[chunk])
        if isinstance(correction, Corrector):
            result[chunk] = by_network(correction, inputs, result[chunk])
        else:
            result[chunk] += correction.trust * (by_kernel(correction, inputs, result[chunk]) - result[chunk])
    return result


def by_network(corrector: Corrector, inputs: Floats, carried: Floats) -> Floats:
    """Gives the refined probabilities of encoded rows."""
    logs = np.log(carried + LEAST_PROBABILITY)
    units = np.maximum(np.hstack([inputs, logs]) @ corrector.hidden + corrector.hidden_bias, 0)
    learnt = softmax(np.hstack([units, logs]) @ corrector.output + corrector.output_bias, axis=1)
    near = expit(units @ corrector.gate + corrector.gate_bias)
    return redistributed(carried, learnt, corrector.everywhere + corrector.nearby * near)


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
