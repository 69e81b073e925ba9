"""Tables of readings. A row is an id at a time, with a column for each sensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import Field

from fdesl_tasks.kinds import Kind, Settings, Vocabulary

if TYPE_CHECKING:
    from fdesl_tasks.ingest import FileReader


class TableSettings(Settings):
    """Further keys of a stream of `kind: table`."""

    offsets: dict[str, float] = Field(default_factory=dict)
    """A constant to subtract from a feature, such as `{counter: 1.7e9}`, where float32 would blur it."""


class TableKind(Kind):
    settings_class = TableSettings
    own: TableSettings

    def reader(self) -> type[FileReader]:
        from fdesl_tasks.kinds.table.reader import TableReader

        return TableReader

    def feature_name(self, written: str) -> str:
        from fdesl_tasks.ingest.layouts import feature_name

        return feature_name(written)

    def row_recipe(self, vocabulary: Vocabulary) -> dict[str, Any]:
        return super().row_recipe(vocabulary) | {
            "feature": "the column's name in lower case, with _ for spaces",
            "no_reading": list(self.settings.no_reading),
            "keep_sentinels": self.settings.keep_sentinels,
            "offsets": self.own.offsets,
        }
