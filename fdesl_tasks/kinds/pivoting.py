"""Long observations to wide rows."""

from datetime import datetime

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fdesl_tasks.ingest.values.text import numbered
from fdesl_tasks.rows.sparse import SparseRows
from fdesl_tasks.rows.tables import Rows, as_dense, is_mostly_empty

Places = NDArray[np.int32]
Values = NDArray[np.floating]

_CELLS_AT_ONCE = 16_000_000
"""Bounds the memory of the sums, which are wider than the means that are kept."""


def window_starts(times: pl.Series, midnight: datetime, seconds: int) -> pl.Series:
    """Windows are counted from the day's start, so that none straddles it, in any zone."""
    start = int(midnight.timestamp()) * 1_000_000
    length = seconds * 1_000_000
    return (
        times.to_frame()
        .select(((pl.first().to_physical() - start) // length * length + start).cast(times.dtype))
        .to_series()
    )


def pivot(observations: pl.DataFrame) -> pl.DataFrame:
    """One row for each time and id, in that order, with the mean value of each feature.

    The sums run in the order of the observations, so the result does not depend on threads.
    """
    return as_dense(pivot_compactly(observations))


def pivot_compactly(observations: pl.DataFrame) -> Rows:
    """The same rows, which are sparse if most of their cells would be empty."""
    keys, row_of = _rows(observations)
    features, feature_of = _numbered_names(observations["feature"])
    means = _sparse_means if is_mostly_empty(len(keys) * len(features), len(observations)) else _dense_means
    return means(keys, row_of, features, feature_of, observations["value"].to_numpy())


def _sparse_means(
    keys: pl.DataFrame, row_of: Places, features: pl.Series, feature_of: Places, values: Values
) -> SparseRows:
    named = feature_of >= 0
    cells, cell_of = np.unique((row_of * np.int64(len(features)) + feature_of)[named], return_inverse=True)
    means = (np.bincount(cell_of, values[named], len(cells)) / np.bincount(cell_of)).astype(np.float32)
    read = ~np.isnan(means)
    places = np.divmod(cells[read], len(features))
    return SparseRows(keys, features.to_list(), csr_array((means[read], places), (len(keys), len(features))))


def _dense_means(
    keys: pl.DataFrame, row_of: Places, features: pl.Series, feature_of: Places, values: Values
) -> pl.DataFrame:
    columns = keys.get_columns()
    at_once = max(_CELLS_AT_ONCE // max(len(keys), 1), 1)
    for first in range(0, len(features), at_once):
        names = features[first : first + at_once]
        inside = (feature_of >= first) & (feature_of < first + len(names))
        chosen = slice(None) if inside.all() else np.flatnonzero(inside)
        cell_of = (feature_of[chosen] - first) * np.intp(len(keys))
        cell_of += row_of[chosen]
        sums = np.bincount(cell_of, values[chosen], minlength=len(names) * len(keys))
        with np.errstate(invalid="ignore"):
            means = (sums / np.bincount(cell_of, minlength=len(sums))).astype(np.float32)
        for name, column in zip(names, means.reshape(len(names), len(keys)), strict=True):
            columns.append(pl.Series(name, column, nan_to_null=True))
    return pl.DataFrame(columns)


def _rows(observations: pl.DataFrame) -> tuple[pl.DataFrame, Places]:
    """The distinct times and ids in order, and each observation's place among them."""
    ids, id_of = _numbered_names(observations["id"])
    times, time_of = _numbered_runs(observations["time"].to_physical().to_numpy())
    pair_of = time_of * np.int64(len(ids))
    pair_of += id_of
    pairs, row_of = _numbered_below(pair_of, len(times) * len(ids))
    time_at, id_at = np.divmod(pairs, max(len(ids), 1))
    time = pl.Series(times[time_at]).cast(observations.schema["time"])
    return pl.DataFrame({"id": ids.gather(id_at), "time": time}), row_of


def _numbered_names(names: pl.Series) -> tuple[pl.Series, Places]:
    return numbered(names.cast(pl.Categorical), by_name=True)


def _numbered(values: NDArray[np.int64]) -> tuple[NDArray[np.int64], Places]:
    """Like `np.unique` with its inverse, but by hashing, which is several times quicker than sorting."""
    encoded = pa.array(values).dictionary_encode()
    distinct, places = np.unique(encoded.dictionary.to_numpy(), return_inverse=True)
    return distinct, places.astype(np.int32).take(encoded.indices.to_numpy())


def _numbered_runs(values: NDArray[np.int64]) -> tuple[NDArray[np.int64], Places]:
    """The same for values that mostly repeat the one before, as the windows of reads in order of time do."""
    starts = np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))
    distinct, places = _numbered(values[starts])
    return distinct, places.repeat(np.diff(starts, append=len(values)))


def _numbered_below(values: NDArray[np.int64], bound: int) -> tuple[NDArray[np.int64], Places]:
    """The same for values from 0 to `bound`. If that is small, a table takes the place of hashing."""
    if bound > 4 * len(values):
        return _numbered(values)
    is_used = np.zeros(bound, bool)
    is_used[values] = True
    return np.flatnonzero(is_used), (is_used.cumsum(dtype=np.int32) - 1).take(values)
