"""A table of rows: `id`, `time`, and a column for each feature.

Features are taken by position or by `get_column`, since polars reads some names as patterns.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

if TYPE_CHECKING:
    from fdesl_tasks.sparse import Rows

KEY = ("id", "time")


def feature_names(rows: Rows) -> list[str]:
    return [name for name in rows.columns if name not in KEY]


def gaps_as_nan(rows: Rows) -> Rows:
    """numpy reads such columns without a copy, which makes `matrix` and `observed` ten times as fast."""
    return (
        rows.with_columns(pl.selectors.float().fill_null(np.nan)) if isinstance(rows, pl.DataFrame) else rows
    )


def matrix(rows: Rows, features: Sequence[str]) -> NDArray[np.float32]:
    """The named features side by side, with NaN for no reading and for a feature that the rows lack."""
    if not isinstance(rows, pl.DataFrame):
        return rows.matrix(features)
    values = np.empty((len(features), rows.height), np.float32)
    columns = rows.to_dict()
    for position, name in enumerate(features):
        values[position] = columns[name].to_numpy() if name in columns else np.nan
    return values.T


def observed(rows: Rows, features: Collection[str]) -> NDArray[np.bool_]:
    """For each row, whether any of the features has a reading in it."""
    found = np.zeros(rows.height, bool)
    for name in features:
        if not isinstance(rows, pl.DataFrame):
            if name in rows.by_feature:
                found[rows.by_feature[name][0]] = True
        elif (column := rows.get_column(name, default=None)) is not None:
            found |= ~np.isnan(column.to_numpy())
    return found
