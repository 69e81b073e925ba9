"""Rows that are mostly empty, as where each tag is heard by four antennas of 2,000.

`SparseRows` holds only the readings. The functions here and in `tables` take either form of rows.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from fdesl_tasks.tables import KEY, feature_names

Positions = NDArray[np.integer]
Column = tuple[Positions, NDArray[np.float32]]
"""The rows in which a feature has a reading, in order, and those readings."""

# Below this many cells, or with readings in more than this share of them, a plain table is quicker.
_FEWEST_CELLS, _MOST_FILLED = 2_000_000, 1 / 8
_MOST_CELLS = 32_000_000
"""Of a sample of sparse rows, which an estimator takes as one array."""
_KEY_CELLS = 8
"""An id and a time take as much memory as this many readings."""
_NO_READINGS: Column = np.empty(0, np.int32), np.empty(0, np.float32)


@dataclass(frozen=True)
class SparseRows:
    """Its methods mean what those of a polars frame do."""

    keys: pl.DataFrame
    """`id` and `time`."""
    features: Sequence[str]
    cells: sparse.csr_array
    """[rows, features]. A cell that is not stored has no reading, and a stored 0 is a reading."""

    @classmethod
    def from_columns(cls, keys: pl.DataFrame, columns: Mapping[str, Column]) -> Self:
        rows, values = map(np.concatenate, zip(_NO_READINGS, *columns.values(), strict=True))
        starts = np.cumsum([0, *(len(found) for found, _ in columns.values())])
        cells = sparse.csc_array((values, rows, starts), (keys.height, len(columns)))
        return cls(keys, list(columns), cells.tocsr())

    @property
    def height(self) -> int:
        return self.keys.height

    @property
    def columns(self) -> list[str]:
        return [*KEY, *self.features]

    def get_column(self, name: str) -> pl.Series:
        if name in KEY:
            return self.keys.get_column(name)
        return pl.Series(name, self.matrix([name])[:, 0], nan_to_null=True)

    def __getitem__(self, positions: Positions | slice) -> Self:
        return type(self)(self.keys[positions], self.features, self.cells[positions])

    def filter(self, kept: NDArray[np.bool_]) -> Self:
        return self[np.flatnonzero(kept)]

    @cached_property
    def by_feature(self) -> dict[str, Column]:
        cells = self.cells.tocsc()
        spans = zip(self.features, cells.indptr[:-1], cells.indptr[1:], strict=True)
        return {name: (cells.indices[start:end], cells.data[start:end]) for name, start, end in spans}

    def matrix(self, features: Sequence[str]) -> NDArray[np.float32]:
        cells = self._only(features).tocoo()
        values = np.full(cells.shape, np.nan, np.float32)
        values[cells.row, cells.col] = cells.data
        return values

    def _only(self, features: Sequence[str]) -> sparse.csr_array:
        """The cells of some features, in their order. Those that the rows lack are empty."""
        if features == self.features:
            return self.cells
        own = {name: place for place, name in enumerate(self.features)}
        cells = self.cells.data, self.cells.indices, self.cells.indptr
        padded = sparse.csr_array(cells, (self.height, len(own) + 1))
        return padded[:, np.array([own.get(name, len(own)) for name in features], np.int32)]


Rows = pl.DataFrame | SparseRows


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
        return rows.by_feature.get(feature, _NO_READINGS)
    if (column := rows.get_column(feature, default=None)) is None:
        return _NO_READINGS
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
        return SparseRows(rows.keys, features, rows._only(features))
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
    cells = sparse.vstack([as_sparse(rows)._only(features) for rows in tables], "csr")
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
