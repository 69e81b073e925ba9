"""The columns of a table: what each holds, by its name and its cells, and the reading of those cells."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest.layouts import FEATURE, feature_name
from fdesl_tasks.ingest.quarantine import QuarantineFilter
from fdesl_tasks.ingest.source import InputFile, quoted
from fdesl_tasks.ingest.values.numbers import NumberReader, is_no_reading
from fdesl_tasks.ingest.values.text import NAME_FAULT, as_text, names, without_placeholders
from fdesl_tasks.kinds.table.worded import WITH_A_UNIT, without_words
from fdesl_tasks.model.categories import word_code

A_NUMBER = r'^[^\w"]*(\d[^\pL"]*([eE][-+]?\d+)?|(?i:inf(inity)?))[^\w"]*$'
LIKE_A_DATE = (
    r"^\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|\pL{3,9})[-/. ](\d{4}|\d\d))([T ,]|$)"
    r"|\d{4},? \d\d?:\d\d"
)
_LIKE_A_TIME = LIKE_A_DATE + r"|^\s*\d\d?:\d\d"
_FIRST_LINES = 100
"""Most columns show a number in these, and then the others need no look."""

_TRUTH_VALUES = {
    spell(word): bit for word, bit in (("true", "1"), ("false", "0")) for spell in (str, str.title, str.upper)
}


class Contents(NamedTuple):
    """Roles, by what their cells hold. A column with no cell filled is in none."""

    numbers: list[str]
    words: list[str]
    times: list[str]


def contents(cells: pl.DataFrame, roles: Sequence[str], no_reading: Sequence[float | str]) -> Contents:
    """One number makes a column numeric. Words in its other cells are then no reading."""
    found = Contents([role for role in roles if cells[role].dtype.is_numeric()], [], [])
    for lines in (cells.head(_FIRST_LINES), cells):
        settled = set(found.numbers)
        if not (written := [role for role in roles if role not in settled]):
            return found
        text = pl.concat([as_text(lines[role]).alias("") for role in written], rechunk=True)
        table = pl.DataFrame({"column": pl.int_range(len(text), eager=True) // len(lines), "text": text})
        plain = table["column"].filter(text.cast(pl.Float64, strict=False).is_finite()).unique()
        found.numbers.extend(written[at] for at in plain)
    table = table.filter(~pl.col("column").is_in(plain.implode()))
    table = table.group_by("column", "text", maintain_order=True).len()
    cell, count = pl.col("text"), pl.col("len")

    def share(pattern: str) -> pl.Expr:
        return count.filter(cell.str.contains(pattern)).sum() / count.sum()

    have_units = (share(WITH_A_UNIT) >= 0.5) | (cell.str.contains(WITH_A_UNIT).mean() >= 0.5)
    holds = (
        pl.when(share(_LIKE_A_TIME) > 0.5)
        .then(pl.lit("times"))
        .when(cell.str.contains(A_NUMBER).any() | have_units)
        .then(pl.lit("numbers"))
        .otherwise(pl.lit("words"))
    )
    filled = table.with_columns(text=without_marks(table["text"], no_reading)).drop_nulls()
    for at, content in filled.group_by("column", maintain_order=True).agg(holds).iter_rows():
        getattr(found, content).append(written[at])
    return found


def read_features(
    source: InputFile,
    numbers: NumberReader,
    cells: pl.DataFrame,
    quarantine: QuarantineFilter,
    remedy: str = "",
) -> list[pl.Series]:
    """The feature columns as numbers, with null for no reading."""
    marks, roles = source.settings.no_reading, [role for role in cells.columns if role.startswith(FEATURE)]
    typed = [role for role in roles if cells[role].dtype.is_numeric()]
    values = {role: cells[role].cast(pl.Float64).fill_nan(None) for role in typed}
    faults = {role: values[role].cast(pl.Float32).is_infinite() for role in typed}
    if written := [role for role in roles if role not in values]:
        text = pl.concat([as_text(cells[role]).alias("") for role in written], rechunk=True)
        features = pl.Series([role.removeprefix(FEATURE) for role in written])
        text = without_words(
            source,
            without_marks(text, marks),
            cells["line"],
            lambda: features.gather(pl.int_range(len(text), eager=True) // len(cells)),
        )
        read = numbers.read(text, cells["line"])
        unread = read.is_null() & text.is_not_null()
        for at, role in enumerate(written):
            values[role], faults[role] = (each.slice(at * len(cells), len(cells)) for each in (read, unread))
    for role in roles:
        quarantine.reject(faults[role], f"{quoted(role.removeprefix(FEATURE))} is not a number{remedy}", role)
    marked = pl.Series(list(map(str, marks)), dtype=pl.String).cast(pl.Float32, strict=False).drop_nulls()
    if len(marked):
        values = {
            r: v.set(v.cast(pl.Float32).is_in(marked.implode()).fill_null(False), None)
            for r, v in values.items()
        }
    return [values[role].alias(role) for role in roles]


def read_words(source: InputFile, cells: pl.Series, quarantine: QuarantineFilter, role: str) -> pl.Series:
    """The codes of a column's words, with null for no reading. `NA`, `none` and `-` can be words."""
    text = as_text(cells)
    spelled = text.unique().drop_nulls()
    marks = [
        "",
        "\\n",
        *(str(mark).strip().lower().removesuffix(".0") for mark in source.settings.no_reading),
    ]
    spelled = spelled.filter(~spelled.str.strip_chars().str.to_lowercase().is_in(marks))
    words = names(spelled)
    is_damaged = text.is_in(spelled.filter(words.is_null()).implode()).fill_null(False)
    quarantine.reject(is_damaged, f"{quoted(role.removeprefix(FEATURE))} {NAME_FAULT}", role)
    codes = pl.Series([word and word_code(word) for word in without_placeholders(words)], dtype=pl.Float64)
    return text.replace_strict(spelled, codes, default=None, return_dtype=pl.Float64).alias(role)


def without_marks(text: pl.Series, marks: Sequence[float | str]) -> pl.Series:
    """Turns the marks for no reading into null, and true and false into 1 and 0."""
    words = (
        text.filter(~text.cast(pl.Float64, strict=False).is_finite().fill_null(False)).unique().drop_nulls()
    )
    meanings: dict[str, str | None] = dict.fromkeys(words.filter(is_no_reading(words, marks)))
    meanings |= {word: _TRUTH_VALUES[word.strip()] for word in words if word.strip() in _TRUTH_VALUES}
    return text.replace(meanings) if meanings else text


def categories_of(settings: InputSettings) -> frozenset[str]:
    """The features that the setting `categories` names, under all of their aliases."""
    aliases = {feature_name(other): feature_name(usual) for other, usual in settings.aliases.items()}
    usual = {aliases.get(name, name) for name in map(feature_name, settings.kind_settings.categories)}
    return frozenset(usual | {other for other in aliases if aliases[other] in usual})
