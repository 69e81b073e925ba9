"""Texts. A row is a document, with TF-IDF weights for each language that it comes in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

from pydantic import Field

from fdesl_tasks.kinds import DayRows, Kind, Settings, Vocabulary

if TYPE_CHECKING:
    import polars as pl

    from fdesl_tasks.ingest import FileReader


class DocumentsSettings(Settings):
    """Further keys of a stream of `kind: documents`."""

    max_terms: int = Field(default=2000, ge=1, le=20_000)
    """The most terms of one language that have a column."""


class DocumentsKind(Kind):
    settings_class = DocumentsSettings
    own: DocumentsSettings
    has_sensors = False

    def reader(self) -> type[FileReader]:
        from fdesl_tasks.kinds.documents.reader import DocumentReader

        return DocumentReader

    def build_rows(
        self, observations: pl.DataFrame, day: date, history: Sequence[pl.DataFrame], vocabulary: Vocabulary
    ) -> DayRows:
        from fdesl_tasks.kinds.documents.rows import document_rows

        return DayRows(*document_rows(observations, self.own.max_terms, vocabulary))

    def row_recipe(self, vocabulary: Vocabulary) -> dict[str, Any]:
        return super().row_recipe(vocabulary) | {
            "feature": "language:term",
            "terms": "NFKC, lower case; words of 2 to 40 characters; character pairs in scripts "
            "without spaces",
            "value": "(1 + ln count) * idf, scaled to length 1 within each language; 0 for an absent term",
            "idf": {language: known["idf"] for language, known in vocabulary.get("languages", {}).items()},
        }

    def vocabulary_of(self, recipe: Mapping[str, Any]) -> Vocabulary:
        from fdesl_tasks.kinds.documents.rows import SETTLED_DOCUMENTS

        known = recipe.get("idf", {}).items()
        return {
            "languages": {language: {"documents": SETTLED_DOCUMENTS, "idf": idf} for language, idf in known}
        }
