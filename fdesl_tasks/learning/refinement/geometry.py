"""Which rows are alike: an encoding of the new features, and a distance that stresses the telling ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.learning import frames, tuning
from fdesl_tasks.learning.encoding import fit_encoding
from fdesl_tasks.learning.refinement.records import Metric
from fdesl_tasks.model.blueprint import Encoding, Floats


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


def encoding_of(readings: Floats, probabilities: Floats) -> Encoding:
    """Fits an encoding to rows with at least one reading. The model's classes stand in for labels."""
    columns = np.flatnonzero(frames.observed(readings))
    codes = probabilities.argmax(axis=1)
    # An encoding is chosen by leave-one-out error, which needs two rows.
    twice = np.arange(max(2, len(readings))) % len(readings)
    return fit_encoding(readings[twice], codes[twice], readings[:0], columns, np.random.default_rng(0))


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


def fingerprints(readings: Floats) -> NDArray[np.uint64]:
    """Gives equal numbers to rows with equal readings and gaps."""
    bits = np.where(np.isnan(readings), np.float32(np.inf), readings + np.float32(0)).view(np.uint32)
    return np.asarray(bits @ np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64))
