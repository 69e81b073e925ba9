"""Tables of readings. A row is an id at a time, with a column for each sensor."""

from __future__ import annotations

from datetime import date
from typing import TYPE_CHECKING, Any

from pydantic import Field

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.errors import ConfigError
from fdesl_tasks.kinds import Kind, Settings, Vocabulary

if TYPE_CHECKING:
    import polars as pl

    from fdesl_tasks.ingest.names import LandedFile
    from fdesl_tasks.ingest.reader import FileReader


class TableSettings(Settings):
    """Further keys of a stream of `kind: table`."""

    offsets: dict[str, float] = Field(default_factory=dict)
    """A constant to subtract from a feature, such as `{counter: 1.7e9}`, where float32 would blur it."""
    categories: tuple[str, ...] = ()
    """Columns of words that are features, such as `[machine_type]`. Numbers in them are names too."""
    window_seconds: int | None = Field(default=None, ge=1, le=86_400)
    """Makes one row of an id's mean readings in each window of this length. By default each time is a row."""


class TableKind(Kind):
    settings_class = TableSettings
    own: TableSettings
    can_be_partitioned = True

    def __init__(self, settings: InputSettings) -> None:
        super().__init__(settings)
        if self.own.window_seconds and self.own.categories:
            raise ConfigError(
                "`window_seconds` takes means, and `categories` have none. Leave one of them out."
            )

    def reader(self) -> type[FileReader]:
        from fdesl_tasks.kinds.table.reader import TableReader

        return TableReader

    def row_times(self, times: pl.Series, day: date) -> pl.Series:
        from fdesl_tasks.kinds.pivoting import window_starts

        seconds = self.own.window_seconds
        return window_starts(times, self.settings.day_span(day)[0], seconds) if seconds else times

    def column_order(self, file: LandedFile, day: date) -> list[str]:
        from fdesl_tasks.ingest.source import InputFile
        from fdesl_tasks.kinds.table.reader import TableReader

        reader, aliases = TableReader(InputFile(file, self.settings, day)), self.aliases
        reader.read()
        return [aliases.get(name, name) for name in reader.feature_columns]

    def feature_name(self, written: str) -> str:
        from fdesl_tasks.ingest.layouts import feature_name

        return feature_name(written)

    @property
    def categories(self) -> frozenset[str]:
        from fdesl_tasks.kinds.table.columns import categories_of

        return categories_of(self.settings)

    @property
    def row_settings(self) -> dict[str, Any]:
        """A column that joins `categories` arrives as any new feature does, and leaves the others alone."""
        return {name: value for name, value in super().row_settings.items() if name != "categories"}

    def row_recipe(self, vocabulary: Vocabulary) -> dict[str, Any]:
        categories = {"categories": sorted(self.categories)} if self.categories else {}
        return super().row_recipe(vocabulary) | {
            "feature": "the column's name in lower case, with _ for spaces",
            "no_reading": list(self.settings.no_reading),
            "keep_sentinels": self.settings.keep_sentinels,
            "offsets": self.own.offsets,
            **categories,
            **({"window_seconds": self.own.window_seconds} if self.own.window_seconds else {}),
        }
