"""Samples rows in runs of one id, so that a sampled row has the neighbours that it is scored with."""

import math

import numpy as np
import polars as pl

from fdesl_tasks.rows.sparse import Positions

_DAY_US = 86_400_000_000


def in_runs(keys: pl.DataFrame, size: int, whole: int, labels: pl.Series | None = None) -> Positions:
    """The positions of `size` of these rows, in order. Each of the `labels` keeps its share of them.

    They are part of a `whole` sample of so many rows, which has about as many runs as a run has rows.
    A run is chosen by its id and its span of time alone, so it goes on from one part to the next.
    """
    if size >= keys.height:
        return np.arange(keys.height)
    table = keys.select(pl.col("id").cast(pl.String), at=pl.col("time").dt.epoch("us"))
    gaps = table.select(pl.col("at").diff().over("id")).to_series()
    pace = gaps.filter(gaps > 0).median()
    # As a power of two, the span is the same in parts whose paces differ a little.
    span = 2 ** round(math.log2(pace * math.sqrt(whole))) if isinstance(pace, float) else _DAY_US
    lot = pl.struct("id", pl.col("at") // span).hash(0)
    if labels is not None:
        table = table.with_columns(lot=lot, label=labels)
        lot = (pl.col("lot").rank("ordinal").over("label") - 1) / pl.len().over("label")
    return np.sort(np.argsort(table.select(lot).to_series().to_numpy(), kind="stable")[:size])


class Sampler:
    """Takes the same share of each block, and carries what is rounded off on to the next.

    Rows that are taken `singly` lack their neighbours, but show more of the day.
    """

    def __init__(self, most: int, count: int, *, singly: bool = False) -> None:
        self._most, self._count, self._seen, self._singly = most, max(count, most, 1), 0, singly

    def positions(self, keys: pl.DataFrame, labels: pl.Series | None = None) -> Positions:
        before, after = (seen * self._most // self._count for seen in (self._seen, self._seen + keys.height))
        self._seen += keys.height
        if self._singly:
            return pl.int_range(keys.height, eager=True).sample(after - before, seed=0).sort().to_numpy()
        return in_runs(keys, after - before, self._most, labels)
