"""Words among numbers: a unit beside each reading, or a status such as `Bad` in place of one."""

from collections.abc import Callable

import polars as pl

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.ingest.layouts import split_unit
from fdesl_tasks.ingest.source import InputFile, quoted

_FIGURES = r"[\d\s.,'\x{2019}()+\-\x{2212}\x{2013}]"
_SPELLED_NUMBER = rf'^{_FIGURES}*\d{_FIGURES}*([eE][-+]?\d+)?\s*$|\d"|"\W*\d'
"""Also a damaged one, which costs its row."""
_WORD = r"[\pL°%‰℃℉\p{Sc}][\pL°%\p{No}⁻·^()]*[23]?"
WITH_A_UNIT = (
    r"^\s*(?P<sign>'?[-+\x{2212}]?)(?P<before>\p{Sc}?)\s?(?P<number>-?[.,]?\d(?:[\d.,'\s]*\d)?(?:[eE][-+]?\d+)?)"
    rf"\s*(?P<after>(?:(?:1?/)?{_WORD}(?:[/ ]{_WORD})*)?)\s*$"
)
_MAGNITUDES = ("k", "K", "M", "G", "B", "Mil", "Bil", "bn", "mn")


def without_words(
    source: InputFile, text: pl.Series, lines: pl.Series, features: Callable[[], pl.Series]
) -> pl.Series:
    """Takes the units off numbers, and turns other words into no reading.

    `text` holds one or more columns end to end, each as long as `lines`, and `features` names each cell's.
    """
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count() and numbers.is_finite().all():
        return text
    is_worded = ~(numbers.is_finite().fill_null(False) | text.str.contains(_SPELLED_NUMBER)).fill_null(True)
    if not is_worded.any():
        return text
    source.weigh_whole_file()
    cells = pl.DataFrame({"feature": features(), "text": text}).with_row_index("at")
    is_bare = ~is_worded & text.str.contains("[1-9]")  # a zero needs no unit
    bare = cells.filter(is_bare).group_by("feature").len("bare")
    worded = cells.filter(is_worded).with_columns(parts=pl.col("text").str.extract_groups(WITH_A_UNIT))
    worded = worded.unnest("parts").with_columns(
        number=pl.col("sign") + pl.col("number"),
        unit=(pl.col("before") + pl.col("after")).str.normalize("NFKC"),
    )
    units = _units(source, worded.drop_nulls("unit").join(bare, "feature", "left"), lines)
    has_unit = pl.col("unit") == pl.col("feature").replace_strict(units, default=None, return_dtype=pl.String)
    worded = worded.with_columns(number=pl.when(has_unit).then("number"))
    if len(lost := worded.filter(pl.col("number").is_null())):
        columns, words = (abbreviate([*map(quoted, lost[n].unique().sort())]) for n in ("feature", "text"))
        source.warn(
            f"in {columns}, {words} is taken for no reading. The other cells of such a row are kept "
            "(see `no_reading`, `categories` and `ignore_columns`)"
        )
    return text.clone().scatter(worded["at"], worded["number"])


def _units(source: InputFile, cells: pl.DataFrame, lines: pl.Series) -> dict[str, str]:
    """Each feature's one unit. Among mostly bare numbers, only that in its column's name counts."""
    units = {}
    by_feature = cells.group_by("feature").agg(
        pl.len(), pl.col("bare").first().fill_null(0), pl.col("unit").unique(maintain_order=True), "at"
    )
    for feature, count, bare, found, places in by_feature.sort("feature").iter_rows():
        own = source.units.get(feature) or split_unit(feature.replace("_", " "))[1]
        units[feature] = next((unit for unit in found if unit.lower() == own.lower()), "")
        if count <= bare:
            continue
        spellings = [*found, *([] if units[feature] or feature not in source.units else [own])]
        if len(spellings) > 1 or (bare and found[0] in _MAGNITUDES):
            odd = cells.filter(feature=feature, unit=found[-1])["at"].min()
            listed = " and ".join(map(quoted, spellings[:2])) + " and none" * (len(spellings) < 2)
            raise source.refusal(
                f"the readings of {quoted(feature)} have different units: {listed}. Export them in one unit "
                "or without any. If they are codes, list the column in `categories` or `ignore_columns`.",
                lines[int(odd or places[0]) % len(lines)],  # type: ignore[arg-type]
            )
        units[feature] = source.units[feature] = found[0]
        source.assumed["units"] = abbreviate([f"{name} in {unit}" for name, unit in units.items() if unit], 8)
    return units
