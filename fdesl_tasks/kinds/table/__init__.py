"""Tables of readings. A row is an id at a time, with a column for each sensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fdesl_tasks.kinds import Kind, Vocabulary

if TYPE_CHECKING:
    from fdesl_tasks.ingest import FileReader


class TableKind(Kind):
    def reader(self) -> type[FileReader]:
        from fdesl_tasks.kinds.table.reader import TableReader

        return TableReader

    def row_recipe(self, vocabulary: Vocabulary) -> dict[str, Any]:
        return super().row_recipe(vocabulary) | {
            "feature": "the column's name in lower case, with _ for spaces",
            "no_reading": list(self.settings.no_reading),
        }
