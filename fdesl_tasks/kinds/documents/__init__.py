"""Texts. A row is a document, with TF-IDF weights for each of its languages, or an encoder's vector."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

from pydantic import Field

from fdesl_tasks.kinds import DayRows, Kind, Settings, Vocabulary

if TYPE_CHECKING:
    import polars as pl

    from fdesl_tasks.ingest.reader import FileReader
    from fdesl_tasks.kinds.documents.encoder import Encoder


class DocumentsSettings(Settings):
    """Further keys of a stream of `kind: documents`."""

    max_terms: int = Field(default=2000, ge=1, le=20_000)
    """The most terms of one language that have a column."""
    encoder: str | None = Field(default=None, min_length=1)
    """A multilingual sentence encoder: a folder, or a hub's `OWNER/MODEL[@REVISION]`. Needs the extra
    `encoder`."""


class DocumentsKind(Kind):
    settings_class = DocumentsSettings
    own: DocumentsSettings
    has_sensors = False

    def reader(self) -> type[FileReader]:
        from fdesl_tasks.kinds.documents.reader import DocumentReader, TextReader

        return TextReader if self.own.encoder else DocumentReader

    @property
    def pretrained(self) -> str | None:
        return self.own.encoder

    def load_pretrained(self, pins: Vocabulary) -> Vocabulary:
        encoder = self._encoder(pins)
        return {"encoder": {"name": encoder.name, "revision": encoder.revision}}

    def build_rows(
        self, observations: pl.DataFrame, day: date, history: Sequence[pl.DataFrame], vocabulary: Vocabulary
    ) -> DayRows:
        from fdesl_tasks.kinds.documents.rows import document_rows, encoded_rows

        if not self.own.encoder:
            return DayRows(*document_rows(observations, self.own.max_terms, vocabulary))
        encode = self._encoder(vocabulary).encode
        return DayRows(*encoded_rows(observations, self.own.max_terms, vocabulary, encode))

    def row_recipe(self, vocabulary: Vocabulary) -> dict[str, Any]:
        recipe = super().row_recipe(vocabulary) | {
            "feature": "language:term",
            "terms": "NFKC, lower case; words of 2 to 40 characters; character pairs in scripts "
            "without spaces",
            "value": "(1 + ln count) * idf, scaled to length 1 within each language; 0 for an absent term",
            "idf": {language: known["idf"] for language, known in vocabulary.get("languages", {}).items()},
        }
        if not self.own.encoder:
            return recipe
        return recipe | {
            "encoder": vocabulary["encoder"],
            "vector": "embedding:NNNN, of length 1, from the first of the shared languages that a document "
            "comes in; only the languages under idf have terms, and their vector is language:NNNN",
            "shared_languages": list(vocabulary.get("shared", {})),
        }

    def vocabulary_of(self, recipe: Mapping[str, Any]) -> Vocabulary:
        from fdesl_tasks.kinds.documents.rows import SETTLED_DOCUMENTS

        known = recipe.get("idf", {}).items()
        terms = {language: {"documents": SETTLED_DOCUMENTS, "idf": idf} for language, idf in known}
        if "encoder" not in recipe:
            return {"languages": terms}
        shared = dict.fromkeys(recipe["shared_languages"])
        return {"languages": terms, "encoder": recipe["encoder"], "shared": shared, "fixed": True}

    def _encoder(self, pins: Vocabulary) -> Encoder:
        from fdesl_tasks.kinds.documents.encoder import Encoder

        revision = pins.get("encoder", {}).get("revision")
        return Encoder(str(self.own.encoder), revision, self.base_folder, self.device)
