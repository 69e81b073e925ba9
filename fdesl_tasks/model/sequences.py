"""Follows each id through time: the context of a row, and the decoding of a sequence."""

from dataclasses import dataclass
from itertools import cycle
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
_SHORTEST_BLOCK, _STEPS_A_CHECK = 32, 8
_CACHED_CELLS = 2**15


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

    def ordered(self, values: NDArray[Any]) -> NDArray[Any]:
        """From the order of the rows to this one."""
        return values.take(self.order, axis=0)

    def restored(self, values: NDArray[Any]) -> NDArray[Any]:
        """From this order back to that of the rows."""
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places))
        return values.take(places, axis=0)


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
        return sequences.restored(np.hstack(self.means(sequences.ordered(readings), sequences.gaps)))

    def means(self, readings: Floats, gaps: Doubles) -> list[Floats]:
        """The context of rows that are by id and time already, in one part for each of `NEIGHBOURS`."""
        values = readings.take(self.columns, axis=1).astype(np.float32, copy=False)
        is_read = np.isfinite(values)
        values[~is_read] = 0
        counts = is_read.view(np.uint8)
        is_first = np.isinf(gaps)
        at, ids = np.where(is_first, 0, gaps * 1e3).round().astype(np.int64).cumsum(), is_first.cumsum()
        means = []
        for side in NEIGHBOURS:
            edges, band = _cut_short(at, ids, side, round(self.reach_seconds * 1e3))
            sums, sizes = _sliding_sums(values, side), _sliding_sums(counts, side)
            sums[edges], sizes[edges] = band @ values, band @ counts
            with np.errstate(invalid="ignore"):
                means.append(np.divide(sums, sizes, out=sums))
        return means

    def decoded(self, probabilities: Floats, sequences: Sequences) -> Floats:
        """Each row's probabilities given all rows of its id, by the forward-backward algorithm."""
        return sequences.restored(self.decoded_in_order(sequences.ordered(probabilities), sequences.gaps))

    def decoded_in_order(self, probabilities: Floats, gaps: Doubles) -> Floats:
        """The same for rows that are by id and time already."""
        evidence = np.add(probabilities.T, np.float32(FLOOR), order="C")
        kept = np.exp(-gaps / self.stay_seconds).astype(np.float32)
        belief = _expected(evidence, kept) * evidence
        belief *= _expected(evidence[:, ::-1], np.roll(kept, -1)[::-1])[:, ::-1]
        belief **= np.float32(self.sharpness)
        belief /= belief.sum(axis=0)
        return np.asarray(belief.T)

    def described(self) -> dict[str, Any]:
        """For an exported model's metadata."""
        own = vars(self) | {"columns": self.columns.tolist()}
        return own | {"neighbours": list(NEIGHBOURS), "reach_seconds": self.reach_seconds, "floor": FLOOR}

    @classmethod
    def from_description(cls, found: dict[str, Any]) -> Self:
        columns = np.array(found["columns"], np.int64)
        return cls(found["stay_seconds"], found["pace_seconds"], columns, found["sharpness"])


def _sliding_sums(values: NDArray[Any], side: int) -> NDArray[Any]:
    """Of each row and the `side` rows before and after it. Rows nearer than that to an end get 0.

    They are added from first to last, as a consumer's are, since other rounding could tip a tree's threshold.
    """
    result = np.zeros_like(values)
    inner, height = result[side:-side], max(_CACHED_CELLS // max(values.shape[1], 1), 1)
    for start in range(0, len(inner), height):
        own = inner[start : start + height]
        for first in range(start, start + 2 * side + 1):
            own += values[first : first + len(own)]
    return result


def _cut_short(at: Indices, ids: Indices, side: int, reach: int) -> tuple[Indices, sparse.csr_array]:
    """The rows with under `side` neighbours before or after, and the matrix that adds up those they have."""
    is_near = (at[side:] - at[:-side] <= reach) & (ids[side:] == ids[:-side])
    is_whole = np.zeros(len(at), bool)
    is_whole[side:-side] = is_near[:-side] & is_near[side:]
    rows = np.flatnonzero(~is_whole)
    first = np.maximum(at.searchsorted(at[rows] - reach), ids.searchsorted(ids[rows])).clip(rows - side)
    end = np.minimum(at.searchsorted(at[rows] + reach, "right"), ids.searchsorted(ids[rows], "right"))
    sizes = np.minimum(end, rows + side + 1) - first
    starts = np.append(0, sizes.cumsum())
    columns = np.arange(starts[-1]) + np.repeat(first - starts[:-1], sizes)
    return rows, sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), (len(rows), len(at)))


def _expected(evidence: Floats, kept: Floats) -> Floats:
    """Each class's chance in each row, from the rows before it. Both that and `evidence` are [classes, rows].

    Blocks of rows are filtered side by side, each from the end of the one before. A filter forgets its
    start, so a later round soon meets the one before it, and then all that follows stands.
    """
    classes, count = evidence.shape
    length = max(1, min(count, max(_SHORTEST_BLOCK, isqrt(count) // 4)))
    blocks = -(-count // length)

    def by_step(values: Floats) -> Floats:
        padded = np.ones((len(values), blocks * length), np.float32)
        padded[:, :count] = values
        return padded.reshape(len(values), blocks, length).transpose(2, 0, 1).copy()

    evidence, kept = by_step(evidence), by_step(kept[None])
    moved, expected = np.maximum(1 - kept, 1e-9) / classes, np.zeros_like(evidence)
    belief = np.full((classes, blocks), 1 / classes, np.float32)
    for step in cycle(range(length)):
        if step == 0:
            belief = np.roll(belief, 1, axis=1)
        prior = kept[step] * belief + moved[step]
        if step % _STEPS_A_CHECK == 0 and not (np.abs(prior - expected[step]) > 1e-6 * prior).any():
            break
        expected[step] = prior
        belief = prior * evidence[step]
        belief /= belief.sum(axis=0)
    return np.asarray(expected.transpose(1, 2, 0).reshape(classes, -1)[:, :count])
