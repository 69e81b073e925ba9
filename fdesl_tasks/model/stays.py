"""Joins an id's consecutive rows of one predicted class into stays."""

import polars as pl

from fdesl_tasks.model.sequences import NEIGHBOURS, Persistence


def stays_of(scores: pl.DataFrame, persistence: Persistence | None) -> pl.DataFrame:
    """From rows of `id`, `time` in seconds, `prediction` and `confidence`, to their stays, by id and time.

    `first` and `last` are the positions of a stay's rows. A silence that is longer than a usual stay ends it
    too, since nothing says where the thing was meanwhile.
    """
    rows = scores.with_row_index("row").drop_nulls(["id", "time"]).sort("id", "time", maintain_order=True)
    time, own = pl.col("time"), pl.col("id", "prediction")
    begins = pl.any_horizontal(own != own.shift())
    if persistence:
        begins |= time.diff() > max(persistence.stay_seconds, max(NEIGHBOURS) * persistence.pace_seconds)
    stays = rows.group_by(stay=begins.fill_null(True).cum_sum(), maintain_order=True).agg(
        own.first(),
        first=pl.first("row"),
        last=pl.last("row"),
        seconds=time.last() - time.first(),
        confidence=pl.mean("confidence"),
    )
    return stays.drop("stay")
