"""All rows of a labelled stage. The learners on the device take them all, and the others a sample."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from fdesl_tasks.learning import devices, sparse_frames
from fdesl_tasks.learning.columns import ModelColumns
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import LIMIT, SHORTEST_ROW, Block, Encoding, Floats, Indices


@dataclass(frozen=True)
class LongStage:
    """Sparse `readings` stay so, since only their encoding is small enough to be one array.

    Attributes:
        sampled: The positions of the sample's rows, in order.
    """

    readings: Floats | sparse.csr_array
    codes: Indices
    sampled: Indices

    @classmethod
    def of(
        cls, rows: pd.DataFrame, columns: ModelColumns, what: str, codes: Indices, sampled: Indices
    ) -> Self:
        is_sparse = sparse_frames.is_sparse(rows).any() and len(sampled) < len(rows)
        return cls(_cells(rows, columns, what) if is_sparse else columns.readings(rows, what), codes, sampled)

    def sample(self) -> Floats:
        if len(self.sampled) == len(self.codes) and isinstance(self.readings, np.ndarray):
            return self.readings
        return _filled(self.readings[self.sampled])

    def encoded(self, encoding: Encoding) -> Floats:
        def part(start: int) -> Floats:
            rows = self.readings[start : start + forward.ROWS_IN_A_CHUNK]
            if isinstance(rows, np.ndarray):
                return forward.encode(encoding, rows)
            return np.hstack([_encoded(block, rows[:, block.columns]) for block in encoding])

        starts = range(0, len(self.codes), forward.ROWS_IN_A_CHUNK)
        return np.vstack(devices.side_by_side([partial(part, start) for start in starts]))


def _cells(rows: pd.DataFrame, columns: ModelColumns, what: str) -> sparse.csr_array:
    """As `columns.readings`, without the cells that have no reading."""
    places = pd.Index(columns.names).get_indexer(rows.columns.astype(str))
    is_sparse = sparse_frames.is_sparse(rows) & (places >= 0)
    is_plain = np.isin(np.arange(len(columns.names)), places[~is_sparse])
    if words := columns.words:
        is_plain[words.categories] = True
        is_sparse &= ~is_plain[places]
        moved = is_plain.cumsum() - 1
        words = replace(words, categories=moved[words.categories], columns=moved[words.columns])
    plain = np.flatnonzero(is_plain)
    readings = ModelColumns([columns.names[at] for at in plain], words).readings(rows, what)
    row, column = np.nonzero(~np.isnan(readings))
    parts = [
        (readings[row, column], row, np.append(plain, np.arange(len(is_plain), len(columns.sources)))[column])
    ]
    if is_sparse.any():
        cells = sparse_frames.as_cells(rows.loc[:, is_sparse]).astype(np.float32).tocoo()
        is_read = np.isfinite(cells.data)
        parts.append((cells.data[is_read], cells.row[is_read], places[is_sparse][cells.col[is_read]]))
    values, row, column = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array((values, (row, column)), (len(rows), len(columns.sources)))


def _filled(rows: Floats | sparse.csr_array) -> Floats:
    if isinstance(rows, np.ndarray):
        return rows
    cells, values = rows.tocoo(), np.full(rows.shape, np.nan, np.float32)
    values[cells.row, cells.col] = cells.data
    return values


def _encoded(block: Block, cells: sparse.csr_array) -> Floats:
    """As `forward.encode`, from the block's columns. A bag of terms reads a gap as 0, and stays sparse."""
    if not block.unit_rows:
        return forward.encode([replace(block, columns=np.arange(cells.shape[1]))], _filled(cells))
    values = ((cells.data - block.center[cells.indices]) * block.scale[cells.indices]).clip(-LIMIT, LIMIT)
    cells.data = np.sqrt(values.clip(0)) if block.root else values
    lengths = np.sqrt(cells.power(2).sum(axis=1)).clip(SHORTEST_ROW)
    return np.asarray(cells @ block.projection / lengths[:, None] + block.offset, np.float32)
