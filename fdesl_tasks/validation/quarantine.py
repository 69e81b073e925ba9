"""The checks that need no suite: what the lines that were set aside say about the day."""

from datetime import UTC, date, timedelta

import polars as pl

from fdesl_tasks.common.text import printable
from fdesl_tasks.config import StreamSettings
from fdesl_tasks.ingest.landing import time_in_key


def folders_in_utc(quarantine: pl.DataFrame, day: date, settings: StreamSettings) -> str | None:
    """Rows outside the day that lie in their key's hour, read as UTC, would be lost on every night."""
    if settings.folder_timezone:
        return None
    strays = quarantine.filter(reason=f"time is outside {day}")
    times = pl.col("value").str.to_datetime("%FT%TZ", time_zone="UTC", strict=False)
    for file, time in strays.group_by("file").agg(times.median()).drop_nulls().sort("file").iter_rows():
        start = time_in_key(file, day, UTC)
        if start and start.astimezone(settings.zone).date() != day and abs(time - start) < timedelta(hours=1):
            return printable(
                f"The times in the keys are in UTC, so {file} holds rows of another day in "
                f"{settings.timezone}, which no night would read. Set `folder_timezone: UTC`."
            )
    return None


def too_many_bad_lines(quarantine: pl.DataFrame, read: int, limit: float) -> str:
    first = quarantine.row(0, named=True)
    return (
        f"{quarantine.height:,} of {read:,} lines are unreadable, above `validation.max_quarantined_share` "
        f"({limit:.0%}). The first is {first['file']}, line {first['line']}: {first['reason']}."
    )
