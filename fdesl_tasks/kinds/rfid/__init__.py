"""Tag reads. A row is a tag in a window of time, with its mean RSSI at each antenna."""

from __future__ import annotations

import re
import unicodedata
from datetime import date
from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator

from fdesl_tasks.kinds import Kind, Settings, Vocabulary

if TYPE_CHECKING:
    import polars as pl

    from fdesl_tasks.ingest.reader import FileReader


class RfidSettings(Settings):
    """Further keys of a stream of `kind: rfid`."""

    window_seconds: int = Field(default=60, ge=1, le=86_400)
    """The length of the time window that makes one row of a tag."""
    reader: str | None = Field(default=None, min_length=1)
    """The reader of files that name none. By default it is taken from the file's key."""
    reader_pattern: str | None = None
    """A regular expression whose first group finds that reader in the file's key."""
    antenna: int | str | None = None
    """The antenna of files that have no such column. Without it they count for antenna 1, with a warning."""
    rssi_scale: float = Field(default=1, gt=0)
    """Turns the RSSI column into dBm: 0.01 for hundredths. Impinj IoT events need no setting."""

    @field_validator("reader")
    @classmethod
    def _spelled_as_in_files(cls, name: str | None) -> str | None:
        return name and unicodedata.normalize("NFC", name)

    @field_validator("reader_pattern")
    @classmethod
    def _has_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and not re.compile(pattern).groups:
                raise ValueError("put the reader's name in a group, as in ^([^_]+)_")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern


class RfidKind(Kind):
    settings_class = RfidSettings
    own: RfidSettings
    silence_is_a_reading = True
    can_be_partitioned = True

    def reader(self) -> type[FileReader]:
        from fdesl_tasks.kinds.rfid.reader import RfidReader

        return RfidReader

    def row_times(self, times: pl.Series, day: date) -> pl.Series:
        from fdesl_tasks.kinds.pivoting import window_starts

        return window_starts(times, self.settings.day_span(day)[0], self.own.window_seconds)

    def location_columns(self, rows: pl.DataFrame) -> list[pl.Series]:
        """The antenna that heard each tag best."""
        import numpy as np
        import polars as pl

        from fdesl_tasks.rows.tables import feature_names, matrix

        antennas = feature_names(rows)
        return [
            pl.Series("antenna", antennas).gather(
                np.nan_to_num(matrix(rows, antennas), nan=-np.inf).argmax(axis=1)
            )
        ]

    def row_recipe(self, vocabulary: Vocabulary) -> dict[str, Any]:
        return super().row_recipe(vocabulary) | {
            "window_seconds": self.own.window_seconds,
            "windows_start_at": "the start of the day",
            "feature": "reader:antenna",
            "value": "mean RSSI in dBm",
        }

    @property
    def row_settings(self) -> dict[str, Any]:
        return super().row_settings | {"antenna": str(self.own.antenna or 1)}
