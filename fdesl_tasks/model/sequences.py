"""Follows each id through time: the context of a row, and the decoding of a sequence."""

from dataclasses import dataclass
from math import isqrt
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fdesl_tasks.model.blueprint import Doubles, Floats, Indices

NEIGHBOURS = (2, 10)
"""The rows on each side that a mean of the context takes in: against noise, and for the trend."""
FLOOR = 0.001
"""Added to every probability, so that no single row rules a class out."""
_SHORTEST_BLOCK = 128


@dataclass(frozen=True)
class Sequences:
    """Some rows, by id and then by time.

    Attributes:
        order: Their positions in that order.
        gaps: For each of those, the seconds since the one before. Infinite for an id's first.
    """

    order: Indices
    gaps: Doubles

    @classmethod
    def of(cls, ids: NDArray[np.integer], seconds: Doubles) -> Self:
        """A row whose id is negative, or whose time is NaN, stands alone."""
        order = np.lexsort((seconds, ids))
        ids, gaps = ids[order], np.diff(seconds[order], prepend=np.nan)
        follows = (ids == np.roll(ids, 1)) & (ids >= 0) & ~np.isnan(gaps)
        return cls(order, np.where(follows, gaps, np.inf))

    def restored(self, values: NDArray[Any]) -> NDArray[Any]:
        """From this order back to that of the rows."""
        result = np.empty_like(values)
        result[self.order] = values
        return result


@dataclass(frozen=True)
class Persistence:
    """What labels have shown of how classes last, and how a model uses that.

    An id keeps its class over a gap with the chance `exp(-gap / stay_seconds)`, and else may take any.

    Attributes:
        pace_seconds: The usual gap between two rows.
        columns: The features whose means the model reads, beside the row's own readings.
        sharpness: The power of the decoded probabilities that makes them as sure as they are right.
    """

    stay_seconds: float
    pace_seconds: float
    columns: Indices
    sharpness: float = 1.0

    @property
    def sources(self) -> Indices:
        """The feature behind each column of the context."""
        return np.tile(self.columns, len(NEIGHBOURS))

    @property
    def reach_seconds(self) -> float:
        return max(NEIGHBOURS) * self.stay_seconds

    @property
    def longest_gap_seconds(self) -> float:
        """A longer silence ends a stay."""
        return max(self.stay_seconds, max(NEIGHBOURS) * self.pace_seconds)

    def widened(self, readings: Floats, sequences: Sequences) -> Floats:
        return np.hstack([readings, self.context(readings, sequences)]) if len(self.columns) else readings

    def context(self, readings: Floats, sequences: Sequences) -> Floats:
        """The means of each row and its neighbours. One that is many stays away is no neighbour."""
        values = readings[:, self.columns][sequences.order]
        is_read = np.isfinite(values)
        both = np.hstack([np.where(is_read, values, 0), is_read], dtype=np.float32)
        is_first = np.isinf(sequences.gaps)
        at, ids = (
            np.where(is_first, 0, sequences.gaps * 1e3).round().astype(np.int64).cumsum(),
            is_first.cumsum(),
        )
        reach, rows, means = round(self.reach_seconds * 1e3), np.arange(len(at)), []
        first = np.maximum(at.searchsorted(at - reach), ids.searchsorted(ids))
        end = np.minimum(at.searchsorted(at + reach, "right"), ids.searchsorted(ids, "right"))
        for most in NEIGHBOURS:
            sums = _band(np.maximum(first, rows - most), np.minimum(end, rows + most + 1)) @ both
            with np.errstate(invalid="ignore"):
                means.append(sums[:, : len(self.columns)] / sums[:, len(self.columns) :])
        return sequences.restored(np.hstack(means))

    def decoded(self, probabilities: Floats, sequences: Sequences) -> Floats:
        """Each row's probabilities given all rows of its id, by the forward-backward algorithm."""
        evidence = probabilities[sequences.order] + np.float32(FLOOR)
        kept = np.exp(-sequences.gaps / self.stay_seconds).astype(np.float32)
        ahead = _expected(evidence[::-1], np.roll(kept, -1)[::-1])[::-1]
        belief = (_expected(evidence, kept) * evidence * ahead) ** np.float32(self.sharpness)
        return sequences.restored(belief / belief.sum(axis=1, keepdims=True))

    def described(self) -> dict[str, Any]:
        """For an exported model's metadata."""
        own = vars(self) | {"columns": self.columns.tolist()}
        return own | {"neighbours": list(NEIGHBOURS), "reach_seconds": self.reach_seconds, "floor": FLOOR}

    @classmethod
    def from_description(cls, found: dict[str, Any]) -> Self:
        columns = np.array(found["columns"], np.int64)
        return cls(found["stay_seconds"], found["pace_seconds"], columns, found["sharpness"])


def _band(first: Indices, end: Indices) -> sparse.csr_array:
    """The matrix that adds up, for each row, those from `first` until before `end`."""
    sizes = end - first
    starts = np.append(0, sizes.cumsum())
    columns = np.arange(starts[-1]) + np.repeat(first - starts[:-1], sizes)
    return sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(first), len(first)))


def _expected(evidence: Floats, kept: Floats) -> Floats:
    """Each row's chance of each class, from the rows before it.

    Blocks of rows are filtered side by side, each from the end of the one before, until those ends stand.
    A filter forgets its start, so that mostly takes two rounds.
    """
    count, classes = evidence.shape
    length = max(1, min(count, max(_SHORTEST_BLOCK, isqrt(count) // 2)))
    padding = -count % length
    evidence = np.pad(evidence, ((0, padding), (0, 0)), constant_values=1)
    evidence = evidence.reshape(-1, length, classes).transpose(1, 2, 0).copy()
    kept = np.pad(kept, (0, padding)).reshape(-1, length).T.copy()
    moved, expected = np.maximum(1 - kept, 1e-9) / classes, np.empty_like(evidence)
    starts = np.full(evidence.shape[1:], 1 / classes, np.float32)
    while True:
        belief = starts
        for step in range(length):
            expected[step] = kept[step] * belief + moved[step]
            belief = expected[step] * evidence[step]
            belief /= belief.sum(axis=0)
        if np.allclose(belief[:, :-1], starts[:, 1:], 1e-6, 0, equal_nan=True):
            return np.asarray(expected.transpose(2, 0, 1).reshape(-1, classes)[:count])
        starts = np.roll(belief, 1, axis=1)
