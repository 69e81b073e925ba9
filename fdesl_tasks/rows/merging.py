"""Puts the rows of several partitions in one order of time and id, with few of them in memory at a time.

Each partition stores its rows in short stretches. These are read in the order of their first rows, so all
that comes before the next stretch's first row has been read, and can be handed on.
"""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime

import polars as pl

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.rows.files import read_sparse, read_table, write_table
from fdesl_tasks.rows.sparse import SparseRows
from fdesl_tasks.rows.tables import Rows, as_sparse, cut, keys_of, stack
from fdesl_tasks.storage.base import Store

FEWEST_ROWS = 2000
"""Of a stretch, so that no request to the store is made for next to nothing."""


class SortedRun(Frozen):
    """Some consecutive rows, with the key of the first."""

    key: str
    time: datetime
    id: str
    sparse: bool


def write_stretches(store: Store, prefix: str, rows: Rows, partitions: int) -> list[SortedRun]:
    """They are so short that one from each of the partitions together are as many rows as these."""
    stretches, height = [], max(math.ceil(rows.height / partitions), FEWEST_ROWS)
    for number, some in enumerate(cut([rows], height) if rows.height else ()):
        write_table(store, key := f"{prefix}{number}.parquet", some)
        first = keys_of(some).row(0, named=True)
        stretches.append(SortedRun(key=key, sparse=isinstance(some, SparseRows), **first))
    return stretches


def merged(store: Store, partitions: Sequence[Sequence[SortedRun]], *, sparse: bool) -> Iterator[Rows]:
    stretches = sorted((each for own in partitions for each in own), key=lambda each: (each.time, each.id))
    held: Rows = pl.DataFrame()
    for start in range(0, len(stretches), len(partitions)):
        end = start + len(partitions)
        read = (
            (read_sparse if each.sparse else read_table)(store, each.key) for each in stretches[start:end]
        )
        held = stack([held, *(map(as_sparse, read) if sparse else read)])
        order = keys_of(held).with_row_index("row").sort("time", "id")
        ready = order.select(_is_before(stretches[end]).sum()).item() if end < len(stretches) else len(order)
        places = order["row"].to_numpy()
        yield held[places[:ready]]
        held = held[places[ready:]]


def _is_before(stretch: SortedRun) -> pl.Expr:
    time = pl.col("time")
    return (time < stretch.time) | ((time == stretch.time) & (pl.col("id") < stretch.id))
