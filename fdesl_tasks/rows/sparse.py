"""Rows that are mostly empty, as where each tag is heard by four antennas of 2,000.

`SparseRows` holds only the readings. The functions in `tables` take either form of rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

KEY = ("id", "time")

Positions = NDArray[np.integer]
Column = tuple[Positions, NDArray[np.float32]]
"""The rows in which a feature has a reading, in order, and those readings."""

NO_READINGS: Column = np.empty(0, np.int32), np.empty(0, np.float32)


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
        rows, values = map(np.concatenate, zip(NO_READINGS, *columns.values(), strict=True))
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
        cells = self.cells_of(features).tocoo()
        values = np.full(cells.shape, np.nan, np.float32)
        values[cells.row, cells.col] = cells.data
        return values

    def cells_of(self, features: Sequence[str]) -> sparse.csr_array:
        """The cells of some features, in their order. Those that the rows lack are empty."""
        if features == self.features:
            return self.cells
        own = {name: place for place, name in enumerate(self.features)}
        cells = self.cells.data, self.cells.indices, self.cells.indptr
        padded = sparse.csr_array(cells, (self.height, len(own) + 1))
        return padded[:, np.array([own.get(name, len(own)) for name in features], np.int32)]
