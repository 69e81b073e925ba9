"""Puts labels on rows."""

from collections.abc import Mapping

import polars as pl

_FOREVER = 2**62


def label_rows(rows: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """`id`, `time` and `label` for the rows that a label covers, in the rows' order.

    An interval covers the rows with `start <= time < end`, and beats a label for the whole day.
    A row on which labels of equal rank disagree gets none.
    """
    is_interval = pl.col("start").is_not_null() | pl.col("end").is_not_null()
    labels = labels.with_columns(pl.col("id").cast(pl.String))
    keys = rows.select(pl.col("id").cast(pl.String), "time")
    whole_days = (
        labels.filter(~is_interval)
        .group_by("id")
        .agg(label=pl.col("label").min(), other=pl.col("label").max())
        .filter(pl.col("label") == pl.col("other"))
    )
    found = keys.join(whole_days.drop("other"), "id", "left", maintain_order="left")
    if len(intervals := labels.filter(is_interval)):
        in_order = found.with_row_index("row").with_columns(at=pl.col("time").dt.epoch("us")).sort("at")
        found = (
            in_order.join_asof(_changes(intervals), on="at", by="id", check_sortedness=False)
            .sort("row")
            .select(
                "id", "time", pl.when(pl.col("open") > 0).then("agreed").otherwise("label").alias("label")
            )
        )
    return found.drop_nulls("label")


def _changes(intervals: pl.DataFrame) -> pl.DataFrame:
    """From each moment `at` on, how many intervals of an `id` are `open`, and the label `agreed` by all.

    With the classes numbered, the open intervals agree if their numbers do not vary. Running sums show that,
    however many of them overlap.
    """
    classes = intervals["label"].unique().sort()
    spans = intervals.select(
        "id",
        number=pl.col("label").rank("dense").cast(pl.Int64) - 1,
        start=pl.col("start").dt.epoch("us").fill_null(-_FOREVER),
        end=pl.col("end").dt.epoch("us").fill_null(_FOREVER),
    ).filter(pl.col("start") < pl.col("end"))
    steps = pl.concat(
        spans.select("id", "number", at=bound, step=pl.lit(step, pl.Int64))
        for bound, step in (("start", 1), ("end", -1))
    ).sort("id", "at")
    count, total, squares = ((pl.col("step") * pl.col("number") ** power).cum_sum() for power in range(3))
    mean = total // count
    is_agreed = (total == count * mean) & (squares == total * mean)
    return steps.select("id", "at", open=count, agreed=pl.lit(classes).gather(pl.when(is_agreed).then(mean)))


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
