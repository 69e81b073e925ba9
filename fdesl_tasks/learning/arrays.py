"""Small operations on rows as arrays, which training and scoring share."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.learning import tuning
from fdesl_tasks.model.blueprint import Floats, Indices

if TYPE_CHECKING:
    from torch import Tensor


Thinnable = TypeVar("Thinnable", "Tensor", Floats)


def thinned(rows: Thinnable) -> Thinnable:
    """Takes at most `PROBE_ROWS` evenly spaced rows, the same ones at every call."""
    return rows[:: len(rows) // (tuning.PROBE_ROWS + 1) + 1]


def estimated_rows(count: int) -> Indices:
    """Picks the rows that an estimate reads. Every nth row could fall in step with a table's order."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, tuning.ESTIMATED_ROWS), replace=False))


def one_hot(codes: Indices, class_count: int) -> Floats:
    """Maps classes [rows] to [rows, classes]."""
    return np.eye(class_count, dtype=np.float32)[codes]


def squared_distances(rows: Floats, others: Floats) -> Floats:
    """Gives [rows, others]."""
    lengths = np.square(rows).sum(axis=1)[:, None] + np.square(others).sum(axis=1)
    return np.asarray(np.maximum(lengths - 2 * rows @ others.T, 0))


def fingerprints(readings: Floats) -> NDArray[np.uint64]:
    """Gives equal numbers to rows with equal readings and gaps."""
    bits = np.where(np.isnan(readings), np.float32(np.inf), readings + np.float32(0)).view(np.uint32)
    return np.asarray(bits @ np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64))


def normalised(scores: Floats) -> Floats:
    """Scales each row to a sum of one."""
    return np.asarray(scores / scores.sum(axis=1, keepdims=True))


def has_readings(values: Floats) -> NDArray[np.bool_]:
    """Finds the columns that have at least one reading."""
    return np.asarray(np.isfinite(values).any(axis=0))
