"""Words among numbers: a unit beside each reading, or a status such as `Bad` in place of one."""

from collections.abc import Callable

import polars as pl

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.ingest.layouts import split_unit
from fdesl_tasks.ingest.source import InputFile, quoted
from fdesl_tasks.ingest.values.numbers import plain

_FIGURES = r"[\d\s.,'\x{2019}()+\-\x{2212}\x{2013}]"
_SPELLED_NUMBER = rf'^{_FIGURES}*\d{_FIGURES}*([eE][-+]?\d+)?\s*$|\d"|"\W*\d'
"""Also a damaged one, which costs its row."""
_WORD = r"[\pL°%‰℃℉\p{Sc}][\pL°%\p{No}⁻·^()]*[23]?"
WITH_A_UNIT = (
    r"^\s*(?P<sign>'?[-+\x{2212}]?)(?P<before>\p{Sc}?)\s?(?P<number>-?[.,]?\d(?:[\d.,'\s]*\d)?(?:[eE][-+]?\d+)?)"
    rf"\s*(?P<after>(?:(?:1?/)?{_WORD}(?:[/ ]{_WORD})*)?)\s*$"
)
_MAGNITUDES = ("k", "K", "M", "G", "B", "Mil", "Bil", "bn", "mn")

Names = Callable[[], pl.Series]
"""Gives the feature of each cell, which is seldom needed."""


def without_words(source: InputFile, text: pl.Series, lines: pl.Series, features: Names) -> pl.Series:
    """Takes the units off numbers, and turns other words into no reading."""
    if not (is_worded := _are_worded(text)).any():
        return text
    text = without_units(source, text, lines, features, is_worded)
    if (is_worded := _are_worded(text)).any():
        lost = (cells.filter(is_worded).unique().sort() for cells in (features(), text))
        columns, words = (abbreviate([*map(quoted, names)]) for names in lost)
        source.warn(
            f"in {columns}, {words} is taken for no reading. The other cells of such a row are kept "
            "(see `no_reading`, `categories` and `ignore_columns`)"
        )
    return text.set(is_worded, None)


def without_units(
    source: InputFile, text: pl.Series, lines: pl.Series, features: Names, is_worded: pl.Series | None = None
) -> pl.Series:
    """`text` holds one or more columns end to end, each as long as `lines`."""
    if not (is_worded := _are_worded(text) if is_worded is None else is_worded).any():
        return text
    source.weigh_whole_file()
    cells = pl.DataFrame({"feature": features(), "text": text}).with_row_index("at")
    is_bare = ~is_worded & text.str.contains("[1-9]")  # a zero needs no unit
    bare = cells.filter(is_bare).group_by("feature").len("bare")
    worded = cells.filter(is_worded).with_columns(parts=pl.col("text").str.extract_groups(WITH_A_UNIT))
    worded = worded.unnest("parts").with_columns(unit=pl.col("before") + pl.col("after")).drop_nulls("unit")
    units = _units(source, worded.join(bare, "feature", "left", maintain_order="left"), lines)
    own = pl.col("feature").replace_strict(units, default=None, return_dtype=pl.String)
    worded = worded.filter(pl.col("unit") == own)
    return text.clone().scatter(worded["at"], worded["sign"] + worded["number"])


def _are_worded(text: pl.Series) -> pl.Series:
    is_odd = ~text.cast(pl.Float64, strict=False).is_finite().fill_null(False) & text.is_not_null()
    if is_odd.any() and (is_odd := is_odd & ~text.str.contains(_SPELLED_NUMBER)).any():
        odd = text.filter(is_odd).unique()
        return is_odd & ~text.is_in(odd.filter(plain(odd).str.contains(_SPELLED_NUMBER)).implode())
    return is_odd


def _units(source: InputFile, cells: pl.DataFrame, lines: pl.Series) -> dict[str, str]:
    """Each feature's one unit. Among mostly bare numbers, only that in its column's name counts."""
    units = {}
    by_feature = cells.group_by("feature").agg(
        pl.len(), pl.col("bare").first().fill_null(0), pl.col("unit").unique(maintain_order=True)
    )
    for feature, count, bare, found in by_feature.sort("feature").iter_rows():
        own = source.units.get(feature, "").strip("()[] ") or split_unit(feature.replace("_", " "))[1]
        units[feature] = next((unit for unit in found if unit.lower() == own.lower()), "")
        if count <= bare:
            continue
        spellings = list(dict.fromkeys([source.cell_units.setdefault(feature, found[0]), *found]))
        if len(spellings) > 1 or (bare and found[0] in _MAGNITUDES):
            odd = cells.filter(feature=feature, unit=found[-1])["at"][0]
            listed = " and ".join(map(quoted, spellings[:2])) + " and none" * (len(spellings) < 2)
            raise source.refusal(
                f"the readings of {quoted(feature)} have different units: {listed}. Export them in one unit "
                "or without any. If they are codes, list the column in `categories` or `ignore_columns`.",
                lines[odd % len(lines)],
            )
        units[feature] = found[0]
        source.assumed["units"] = abbreviate([f"{name} in {unit}" for name, unit in units.items() if unit], 8)
    return units
