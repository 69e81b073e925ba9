"""Sorts a chunk's rows into the accepted and the quarantined, and words what the latter say of a day."""

from collections.abc import Iterable
from datetime import UTC, date, timedelta
from typing import NamedTuple

import polars as pl

from fdesl_tasks.common.text import printable
from fdesl_tasks.config import StreamSettings
from fdesl_tasks.ingest.landing import time_in_key
from fdesl_tasks.ingest.source import SHOWN_CHARACTERS
from fdesl_tasks.ingest.values.text import as_text

REJECTED = pl.Schema({"line": pl.Int64, "reason": pl.String, "value": pl.String})


class Chunk(NamedTuple):
    """Some consecutive rows of a file, which is what every format is reduced to."""

    cells: pl.DataFrame
    """The column `line`, and one for each role. Cells are text, unless the format has types."""
    malformed: pl.DataFrame = REJECTED.to_frame()
    """The lines that could not be cut into cells."""
    may_hold_apostrophes: bool = True


def rejected_lines(lines: Iterable[tuple[int, str, str]]) -> pl.DataFrame:
    cut = [(line, reason, value[:SHOWN_CHARACTERS]) for line, reason, value in lines]
    return pl.DataFrame(cut, schema=REJECTED, orient="row")


class QuarantineFilter:
    """A row is rejected once, for the first reason that is found."""

    def __init__(self, cells: pl.DataFrame) -> None:
        self._cells = cells
        self._failed: pl.Series | None = None
        self._rejected = [REJECTED.to_frame()]

    def reject(self, failing: pl.Series, reason: str, role: str) -> None:
        if not failing.any():
            return
        failing = failing.fill_null(False)
        fresh = failing if self._failed is None else failing & ~self._failed
        self._failed = failing if self._failed is None else failing | self._failed
        lines = self._cells["line"].filter(fresh).cast(pl.Int64)
        values = as_text(self._cells[role].filter(fresh)).str.slice(0, SHOWN_CHARACTERS)
        self._rejected.append(lines.to_frame().with_columns(reason=pl.lit(reason), value=values))

    def add(self, column: pl.Series) -> None:
        """Takes one more role, for a reader that tells a column's role from its content."""
        self._cells = self._cells.with_columns(column)

    def skip(self, rows: pl.Series) -> None:
        """Leaves out rows that are not meant as records, such as heartbeats. They are not counted as read."""
        if rows.any():
            self._failed = rows.fill_null(False) | (False if self._failed is None else self._failed)

    def require(self, values: pl.Series, role: str, fault: str) -> pl.Series:
        """Rejects the rows whose cell was empty or could not be read, and hands the values on."""
        if values.has_nulls():
            self.reject(values.is_null() & self.is_empty(role), f"no {role}", role)
            self.reject(values.is_null(), f"{role} {fault}", role)
        return values

    def is_empty(self, role: str) -> pl.Series:
        return as_text(self._cells[role]).str.strip_chars().fill_null("") == ""

    def blanked(self, values: pl.Series) -> pl.Series:
        """Null in the rows that are out so far, which must have no say in how the others are read."""
        return values if self._failed is None else values.set(self._failed, None)

    def accepted(self, records: pl.DataFrame) -> pl.DataFrame:
        records = records.with_columns(self._cells["line"])
        return records if self._failed is None else records.filter(~self._failed)

    def rejected(self) -> pl.DataFrame:
        return pl.concat(self._rejected)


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
