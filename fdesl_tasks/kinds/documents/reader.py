"""Texts. An observation is how often a document uses a term, at the feature `language:term`."""

import polars as pl

from fdesl_tasks.ingest.layouts import Layout
from fdesl_tasks.ingest.quarantine import QuarantineFilter
from fdesl_tasks.ingest.reader import OBSERVATIONS, TIME_NAMES, FileReader
from fdesl_tasks.ingest.values.text import as_text, by_distinct, names

_NEEDS = {
    "id": ["id", "document_id", "doc_id"],
    "language": ["language", "lang"],
    "text": ["text", "content", "body"],
}
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_WORD = rf"[\p{{L}}--[{_UNSPACED}]][[\p{{L}}\p{{M}}\p{{Nd}}]--[{_UNSPACED}]]+"
_MARKUP = (
    r"</?(?:a|b|i|u|p|br|div|span|em|strong|[ou]l|li|h[1-6]|t[dhr])(?:\s[^<>]*|/)?>|&#?\w{2,8};|\x1b\[[\d;]*m"
)
"""HTML tags and entities, and the colour codes of terminals."""
_LONGEST_WORD = 40
_DOCUMENTS_AT_ONCE = 2_000


def terms(text: pl.Expr) -> pl.Expr:
    """Words of two letters or more. Scripts without spaces give each pair of neighbouring characters."""
    text = text.str.normalize("NFKC").str.to_lowercase()
    pair = f"[{_UNSPACED}]{{2}}"
    from_second = text.str.replace_all(f"[{_UNSPACED}]([{_UNSPACED}]*)", " ${1}")
    alone = text.str.replace_all(f"[{_UNSPACED}]{{2,}}", " ")
    return pl.concat_list(
        text.str.extract_all(f"{_WORD}|{pair}"),
        from_second.str.extract_all(pair),
        alone.str.extract_all(f"[{_UNSPACED}]"),
    )


def _languages(cells: pl.Series) -> pl.Series:
    """`pt_BR` and `PT-br` are one language."""
    code = (
        names(cells).str.normalize("NFKC").str.to_lowercase().str.replace_all("_", "-").str.strip_suffix(".")
    )
    return code.str.extract(r"^(\p{L}[\p{L}\d -]{0,34})$")


class DocumentReader(FileReader):
    known_layouts = (Layout("documents", _NEEDS, {"time": TIME_NAMES}),)
    schema = pl.Schema({**OBSERVATIONS, "language": pl.Categorical()})
    key = ("id", "language")
    one_row_a_day = True

    def parse(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.DataFrame:
        records = self.times(cells, quarantine).with_columns(
            id=self.names(cells, quarantine, "id"),
            language=quarantine.require(
                by_distinct(cells["language"], _languages), "language", "is not a code or a name"
            ),
            text=as_text(cells["text"]).str.replace_all(_MARKUP, " ").str.strip_chars(),
        )
        has_terms = records["text"].str.contains(f"{_WORD}|[{_UNSPACED}]").fill_null(False)
        quarantine.reject(~has_terms, "text has no words", "text")
        return records

    @classmethod
    def observations(cls, records: pl.DataFrame) -> pl.DataFrame:
        term = pl.col("term").str.head(_LONGEST_WORD)
        return pl.concat(
            some.select("id", "time", "language", term=terms(pl.col("text")))
            .explode("term")
            .drop_nulls("term")
            .group_by(
                "id", "time", "language", feature=pl.format("{}:{}", "language", term), maintain_order=True
            )
            .agg(value=pl.len().cast(pl.Float64))
            .cast({"feature": pl.Categorical})
            for some in records.iter_slices(_DOCUMENTS_AT_ONCE)
        )


class TextReader(DocumentReader):
    """For an encoder. The first observation of each document also bears its text, which is never stored."""

    schema = pl.Schema({**DocumentReader.schema, "text": pl.String()})

    @classmethod
    def observations(cls, records: pl.DataFrame) -> pl.DataFrame:
        key = list(cls.key)
        texts = records.select(*key, "text").unique(key)
        counts = super().observations(records).join(texts, key, "left", maintain_order="left")
        return counts.with_columns(pl.when(pl.struct(key).is_first_distinct()).then("text"))
