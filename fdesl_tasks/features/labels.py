"""Puts labels on rows."""

from collections.abc import Mapping

import polars as pl


def label_rows(rows: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """`id`, `time` and `label` for the rows that a label covers, in the rows' order.

    An interval covers the rows with `start <= time < end`, and beats a label for the whole day.
    A row on which labels of equal rank disagree gets none.
    """
    time, start, end = pl.col("time"), pl.col("start"), pl.col("end")
    keys = rows.lazy().select(pl.col("id").cast(pl.String), time).with_row_index("row")
    is_interval = start.is_not_null() | end.is_not_null()
    covering = keys.join(
        labels.lazy().select(pl.col("id").cast(pl.String), "label", start, end), "id"
    ).filter((start <= time).fill_null(True), (time < end).fill_null(True))
    return (
        covering.group_by("row", "id", "time", is_interval=is_interval)
        .agg(label=pl.col("label").min(), other=pl.col("label").max())
        .sort("row", "is_interval")
        .unique("row", keep="last", maintain_order=True)
        .filter(pl.col("label") == pl.col("other"))
        .select("id", "time", "label")
        .collect()
    )


def renamed_classes(before: pl.DataFrame, now: pl.DataFrame, earlier: Mapping[str, str]) -> dict[str, str]:
    """Each class's new name, where all its labels in a file have changed to a name that is new there.

    `earlier` are the renames up to `before`, which are carried on to the names of `now`.
    """
    pairs = before.join(now, on=["id", "start", "end"], nulls_equal=True, suffix="_now")
    old, new = set(before["label"].unique()), set(now["label"].unique())
    fates = pairs.group_by("label").agg(pl.col("label_now").unique()).sort("label").iter_rows()
    step = {
        name: fate[0] for name, fate in fates if len(fate) == 1 and name not in new and fate[0] not in old
    }
    renames = {name: step.get(later, later) for name, later in earlier.items()} | step
    return {name: later for name, later in renames.items() if name not in new}
