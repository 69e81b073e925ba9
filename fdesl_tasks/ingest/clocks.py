"""Times that are well spelled and yet in doubt: those of a repeated hour, and those of a wrong clock."""

from datetime import UTC, date, datetime, timedelta

import polars as pl

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest.gathering import Gathering
from fdesl_tasks.text import abbreviate, counted, printable

_JITTER = timedelta(minutes=5)
"""Rows can be out of order by this much without the clocks having gone back."""
_UNSET_CLOCKS_END = datetime(2001, 1, 1, tzinfo=UTC)
"""A reader that has lost the time starts again from 1970 or from 2000."""


def settle_repeated_hour(gathered: Gathering, settings: InputSettings, *, one_row_a_time: bool) -> None:
    """Where the clocks go back, the order of the rows tells the second 02:30 from the first.

    A file in order of time steps back once. In any other file, each id is followed on its own.
    """
    if "second_time" not in gathered.records.columns:
        return
    records = gathered.records.with_row_index("row")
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
    gathered.records = gathered.records.with_columns(times).drop("second_time")
    for number in sorted(unsettled):
        gathered.sources[number].warn(
            f"has times in the hour that {settings.timezone} repeats, and their order does not show "
            "which pass they are from; they are taken as the first"
        )


def reject_wrong_times(gathered: Gathering, settings: InputSettings, day: date | None) -> None:
    """Quarantines what lies too far outside the day, and names the readers or files that it came from."""
    times = gathered.records["time"]
    if day is not None:
        start, end = settings.day_span(day)
        spill = timedelta(minutes=settings.spill_minutes)
        wrong, fault = ~times.is_between(start - spill, end + spill, closed="left"), f"outside {day}"
    elif settings.kind == "rfid":
        wrong, fault = times < _UNSET_CLOCKS_END, f"before {_UNSET_CLOCKS_END.year}"
    else:
        return
    if not wrong.any():
        return
    strays = gathered.records.filter(wrong)
    if settings.kind == "rfid":
        origins = [
            f"reader {name}" for name in strays["feature"].unique().cast(pl.String).str.replace(":[^:]*$", "")
        ]
    else:
        origins = [gathered.sources[number].file.name for number in strays["file"].unique()]
    earliest = strays.select(
        pl.col("time").min().dt.convert_time_zone(settings.timezone).dt.to_string("%F %R")
    ).item()
    gathered.warnings.append(
        printable(
            f"{abbreviate(sorted(set(origins)))}: {counted(len(strays), 'row')} dated {fault}, "
            f"the earliest at {earliest}. Check the clock and `timezone`, or raise `spill_minutes`"
        )
    )
    gathered.reject(wrong, f"time is {fault}", pl.col("time").dt.to_string("%FT%TZ"))
