"""Times that are well spelled and yet in doubt: those of a repeated hour, and those of a wrong clock."""

from datetime import date, timedelta

import polars as pl

from fdesl_tasks.common.text import abbreviate, counted, printable
from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest.batch import BatchReader

_JITTER = timedelta(minutes=5)
"""Rows can be out of order by this much without the clocks having gone back."""


def settle_repeated_hour(batch: BatchReader, settings: InputSettings, *, one_row_a_time: bool) -> None:
    """Where the clocks go back, the order of the rows tells the second 02:30 from the first.

    A file in order of time steps back once. In any other file, each id is followed on its own.
    """
    if "second_time" not in batch.records.columns:
        return
    records = batch.records.with_row_index("row")
    doubtful = records.filter(pl.col("second_time").is_not_null())
    step = pl.col("time").diff()
    steps_back = (step < -_JITTER).fill_null(False)
    own_steps_back = (step <= timedelta(0)).fill_null(False) if one_row_a_time else steps_back
    doubtful = doubtful.with_columns(
        file_steps=steps_back.cum_sum().over("file"), own_steps=own_steps_back.cum_sum().over("file", "id")
    )
    id_changes = pl.col("id").rle_id().max().over("file")
    grouped_by_id = id_changes == pl.col("id").n_unique().over("file") - 1
    in_order = (pl.col("file_steps").max().over("file") == 1) & ~grouped_by_id
    doubtful = doubtful.with_columns(steps=pl.when(in_order).then("file_steps").otherwise("own_steps"))
    is_jumbled = pl.col("steps").max().over("file", "id") > 1
    moved = doubtful.filter(pl.col("steps") == 1, ~is_jumbled)
    unsettled = (set(doubtful["file"]) - set(moved["file"])) | set(doubtful.filter(is_jumbled)["file"])
    times = records["time"].scatter(moved["row"], moved["second_time"])
    batch.records = batch.records.with_columns(times).drop("second_time")
    for number in sorted(unsettled):
        batch.sources[number].warn(
            f"has times in the hour that {settings.timezone} repeats, and their order does not show "
            "which pass they are from; they are taken as the first"
        )


def is_outside(times: pl.Series, settings: InputSettings, day: date) -> pl.Series:
    start, end = settings.day_span(day)
    spill = timedelta(minutes=settings.spill_minutes)
    return ~times.is_between(start - spill, end + spill, closed="left")


def reject_wrong_times(batch: BatchReader, settings: InputSettings, day: date | None) -> None:
    """Quarantines what lies too far outside the day, and names the readers or files that it came from."""
    times = batch.records["time"]
    if day is not None:
        wrong, fault = is_outside(times, settings, day), f"outside {day}"
    elif earliest := batch.reader.earliest:
        wrong, fault = times < earliest, f"before {earliest.year}"
    else:
        return
    if not wrong.any():
        return
    strays = batch.records.filter(wrong)
    origins = batch.reader.origins(strays) or [batch.names[number] for number in strays["file"].unique()]
    first = strays.select(
        pl.col("time").min().dt.convert_time_zone(settings.timezone).dt.to_string("%F %R")
    ).item()
    batch.warnings.append(
        printable(
            f"{abbreviate(sorted(set(origins)))}: {counted(len(strays), 'row')} dated {fault}, "
            f"the earliest at {first}. Check the clock, `timezone` and `folder_timezone`, "
            "or raise `spill_minutes`"
        )
    )
    batch.reject(wrong, f"time is {fault}", pl.col("time").dt.to_string("%FT%TZ"))
