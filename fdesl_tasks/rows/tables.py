"""A table of rows: `id`, `time`, and a column for each feature.

Features are taken by position or by `get_column`, since polars reads some names as patterns.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from fdesl_tasks.rows.sparse import KEY, NO_READINGS, Column, Positions, SparseRows

Rows = pl.DataFrame | SparseRows

# Below this many cells, or with readings in more than this share of them, a plain table is quicker.
_FEWEST_CELLS, _MOST_FILLED = 2_000_000, 1 / 8
_MOST_CELLS = 32_000_000
"""Of a sample of sparse rows, which an estimator takes as one array."""
_KEY_CELLS = 8
"""An id and a time take as much memory as this many readings."""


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


def has_most(rows: Rows, features: Collection[str]) -> NDArray[np.bool_]:
    """For each row, whether more than half of the features have a reading in it."""
    counts = np.zeros(rows.height, np.int32)
    for name in features:
        counts[readings_of(rows, name)[0]] += 1
    return 2 * counts > len(features)


def is_mostly_empty(cells: int, readings: int) -> bool:
    return cells >= _FEWEST_CELLS and readings < _MOST_FILLED * cells


@dataclass(frozen=True)
class Shape:
    """What must be known of a day's rows before the first of them can be stored."""

    features: list[str]
    height: int
    readings: int

    @classmethod
    def of(cls, rows: Rows) -> Self:
        if isinstance(rows, SparseRows):
            return cls(list(rows.features), rows.height, rows.cells.nnz)
        readings = sum(column.count() for column in rows if column.name not in KEY)
        return cls(feature_names(rows), rows.height, readings)

    @classmethod
    def stacked(cls, shapes: Sequence[Self]) -> Self:
        """Rows with different features get them in the order of their names."""
        features, *others = (shape.features for shape in shapes)
        return cls(
            features if all(own == features for own in others) else sorted(set(features).union(*others)),
            sum(shape.height for shape in shapes),
            sum(shape.readings for shape in shapes),
        )

    def sorted(self) -> Self:
        return replace(self, features=sorted(self.features))

    @property
    def width(self) -> int:
        return len(KEY) + len(self.features)

    @property
    def is_mostly_empty(self) -> bool:
        return is_mostly_empty(self.height * len(self.features), self.readings)


def keys_of(rows: Rows) -> pl.DataFrame:
    return rows.keys if isinstance(rows, SparseRows) else rows.select(KEY)


def readings_of(rows: Rows, feature: str) -> Column:
    if isinstance(rows, SparseRows):
        return rows.by_feature.get(feature, NO_READINGS)
    if (column := rows.get_column(feature, default=None)) is None:
        return NO_READINGS
    values = column.to_numpy()
    found = np.flatnonzero(~np.isnan(values))
    return found, values if len(found) == len(values) else values[found]


def held_cells(rows: Rows) -> int:
    """A measure of the memory that rows take."""
    cells = 2 * rows.cells.nnz if isinstance(rows, SparseRows) else _area(rows)
    return int(cells + _KEY_CELLS * rows.height)


def _area(rows: Rows) -> int:
    return rows.height * len(rows.columns)


def as_sparse(rows: Rows) -> SparseRows:
    if isinstance(rows, SparseRows):
        return rows
    columns = {name: readings_of(rows, name) for name in feature_names(rows)}
    return SparseRows.from_columns(keys_of(rows), columns)


def as_dense(rows: Rows) -> pl.DataFrame:
    """Sparse rows fill one long array, which is cut into columns without a copy."""
    if isinstance(rows, pl.DataFrame):
        return rows
    cells, height = rows.cells.tocoo(), rows.height
    places, size = cells.col.astype(np.int64) * height + cells.row, height * len(rows.features)
    values, present = np.zeros(size, np.float32), np.zeros(size // 8 + 1, np.uint8)
    values[places] = cells.data
    np.bitwise_or.at(present, places >> 3, (1 << (places & 7)).astype(np.uint8))
    long = pl.Series(pa.Array.from_buffers(pa.float32(), size, [pa.py_buffer(present), pa.py_buffer(values)]))
    columns = (long.slice(place * height, height).alias(name) for place, name in enumerate(rows.features))
    return pl.DataFrame([*rows.keys, *columns])


def with_features(rows: Rows, features: Sequence[str]) -> Rows:
    """The rows with just these features, in this order, whether they have them or not."""
    if isinstance(rows, SparseRows):
        return SparseRows(rows.keys, features, rows.cells_of(features))
    if rows.columns == [*KEY, *features]:
        return rows
    own, empty = rows.to_dict(), pl.repeat(None, rows.height, dtype=pl.Float32, eager=True)
    return pl.DataFrame({name: own.get(name, empty) for name in (*KEY, *features)})


def stack(tables: Sequence[Rows]) -> Rows:
    """Rows below each other, with the features of all. They are sparse if any of them are."""
    if len(tables := [rows for rows in tables if rows.columns]) < 2:
        return tables[0] if tables else pl.DataFrame()
    if len(plain := [rows for rows in tables if isinstance(rows, pl.DataFrame)]) == len(tables):
        return pl.concat(plain, how="diagonal")
    features = list(dict.fromkeys(name for rows in tables for name in feature_names(rows)))
    cells = sparse.vstack([as_sparse(rows).cells_of(features) for rows in tables], "csr")
    return SparseRows(pl.concat(map(keys_of, tables)), features, cells)


def cut(tables: Iterable[Rows], height: int) -> Iterator[Rows]:
    """The same rows in tables of this height. The last may be lower, and is empty only if all are."""
    waiting, missing, is_first = list[Rows](), height, True
    for rows in tables:
        start = 0
        while rows.height - start >= missing:
            yield stack([*waiting, rows[start : start + missing]])
            waiting, start, missing, is_first = [], start + missing, height, False
        waiting.append(rows[start:])
        missing -= rows.height - start
    if missing < height or is_first:
        yield stack(waiting)


def coalesced(tables: Iterable[Rows], cells: int) -> Iterator[Rows]:
    """Stacks neighbours until they hold so many cells."""
    waiting, held = [], 0
    for rows in tables:
        waiting.append(rows)
        if (held := held + held_cells(rows)) >= cells:
            yield stack(waiting)
            waiting, held = [], 0
    if waiting:
        yield stack(waiting)


def affordable(rows: Rows) -> Positions:
    """A sample, in order, of sparse rows that would be too large with their gaps filled. Else all rows."""
    if isinstance(rows, pl.DataFrame) or _area(rows) <= _MOST_CELLS:
        return np.arange(rows.height)
    count = _MOST_CELLS // len(rows.columns)
    return np.sort(np.random.default_rng(0).choice(rows.height, count, replace=False))


def thinned(rows: Rows) -> Rows:
    return rows if isinstance(rows, pl.DataFrame) else rows[affordable(rows)]
