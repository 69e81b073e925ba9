"""Frames whose columns are pandas' sparse arrays, with NaN as the value that is not stored.

pandas takes a time of rows times columns to pick rows from those. Here it follows the readings.
"""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from fdesl_tasks.model.blueprint import Indices


def is_sparse(frame: pd.DataFrame) -> NDArray[np.bool_]:
    """Marks those columns."""
    return np.array(
        [
            isinstance(each, pd.SparseDtype) and pd.isna(each.fill_value) and each.kind == "f"
            for each in frame.dtypes
        ],
        bool,
    )


def stored_width(frame: pd.DataFrame) -> float:
    """The cells that an average row takes in memory. A sparse reading takes two, with its position."""
    chosen = is_sparse(frame)
    stored = sum(each.npoints for each in _arrays(frame.loc[:, chosen]))
    return float((~chosen).sum() + 2 * stored / max(len(frame), 1))


def as_cells(frame: pd.DataFrame) -> sparse.csr_array:
    """Of a frame with one or more columns, all sparse. A cell that is not stored has no reading."""
    arrays = _arrays(frame)
    values = np.concatenate([each.sp_values for each in arrays])
    rows = np.concatenate([each.sp_index.to_int_index().indices for each in arrays])
    starts = np.cumsum([0, *(each.npoints for each in arrays)])
    return sparse.csc_array((values, rows, starts), frame.shape).tocsr()


def as_frame(cells: sparse.csr_array, names: Sequence[str]) -> pd.DataFrame:
    """Reverses `as_cells`."""
    arrays = _arrays(cast(Any, pd.DataFrame).sparse.from_spmatrix(cells))
    for each in arrays:
        each.fill_value = np.nan
    return pd.DataFrame(dict(enumerate(arrays)), copy=False).set_axis(list(names), axis=1)


def take(frame: pd.DataFrame, positions: Indices) -> pd.DataFrame:
    """As `frame.iloc[positions]`, for any frame."""
    if not (chosen := is_sparse(frame)).any():
        return frame.iloc[positions]
    plain = frame.loc[:, ~chosen].iloc[positions]
    others = as_frame(as_cells(frame.loc[:, chosen])[positions], list(frame.columns[chosen]))
    both = pd.concat([plain, others.set_axis(plain.index)], axis=1)
    return both.iloc[:, chosen.argsort(kind="stable").argsort()]


def _arrays(frame: pd.DataFrame) -> list[Any]:
    return [column.array for _, column in frame.items()]
