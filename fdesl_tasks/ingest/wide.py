"""Files with a column for each feature: their cells, and a file of rows to score."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.formats import read_chunks
from fdesl_tasks.ingest.layouts import FEATURE, Layout, LayoutSet, feature_name
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.ingest.quarantine import QuarantineFilter
from fdesl_tasks.ingest.reader import FileReader
from fdesl_tasks.ingest.source import InputFile, quoted
from fdesl_tasks.ingest.values.numbers import NumberReader, is_no_reading
from fdesl_tasks.ingest.values.text import NAME_FAULT, as_text, names, without_placeholders
from fdesl_tasks.model.categories import word_code

log = logging.getLogger(__name__)

MOMENT = "time in UTC"
_LAYOUTS = (Layout("rows", needs={}, may_have={"id": ["id"], "time": ["time"]}),)
_TRUTH_VALUES = {
    spell(word): bit for word, bit in (("true", "1"), ("false", "0")) for spell in (str, str.title, str.upper)
}
_OVERLOAD = 9e36
"""SCPI instruments write 9.9e37, and netCDF fills gaps with 9.97e36."""
_LOGGER_CODES = {"TOA5": (-7999, -6999), "Plot Title": (-888.88,)}
"""What Campbell's and Onset's loggers write for a failed reading, by a word in their files' title."""
_NINES = (999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999)
_FILLS = np.array([*np.negative(_NINES), -999, -999.25], np.float32)
"""What people write for no reading, since their sensor cannot give it."""
_LIMITS = np.array([*_NINES, -32767, -32768], np.float32)
"""These are written for no reading too, but are also where a counter or a converter ends."""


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
        text = without_marks(text, [*marks, *(("INF", "-INF") if "TOA5" in source.title[:8] else ())])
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


def without_sentinels(source: InputFile, readings: pl.Series, feature: str) -> pl.Series:
    """Nulls the marks for no reading that no measurement reaches. One that may be a reading is only named."""
    values = readings.to_numpy()
    if source.settings.keep_sentinels or not (np.abs(values) >= 888).any():
        return readings
    codes = [code for title, own in _LOGGER_CODES.items() if title in source.title[:16] for code in own]
    is_mark = ((np.abs(values) >= _OVERLOAD) & np.isfinite(values)) | np.isin(values, codes)
    is_fill, is_limit = (np.isin(values.astype(np.float32), known) for known in (_FILLS, _LIMITS))
    if (is_fill | is_limit).any():
        source.weigh_whole_file()
    others = values[~(is_mark | is_fill | is_limit | np.isnan(values))]
    is_far = (values < 5 * others.min(initial=0)) | (values > 5 * others.max(initial=0))
    for value in np.unique(values[is_limit & is_far]):
        source.warn(
            f"{quoted(feature)} holds {value:.7g}, which is kept as a reading. If it is a mark for no "
            f"reading, set `no_reading: [{value:.7g}]`, and otherwise `keep_sentinels: true`"
        )
    if not (is_mark := is_mark | (is_fill & is_far)).any():
        return readings
    source.warn(
        f"{quoted(feature)} holds {values[is_mark][0]:g}, which is taken as a mark for no reading "
        "(see `no_reading` and `keep_sentinels`)"
    )
    return readings.set(pl.Series(is_mark), None)


def without_marks(text: pl.Series, marks: Sequence[float | str]) -> pl.Series:
    """Turns the marks for no reading into null, and true and false into 1 and 0."""
    words = (
        text.filter(~text.cast(pl.Float64, strict=False).is_finite().fill_null(False)).unique().drop_nulls()
    )
    meanings: dict[str, str | None] = dict.fromkeys(words.filter(is_no_reading(words, marks)))
    meanings |= {word: _TRUTH_VALUES[word.strip()] for word in words if word.strip() in _TRUTH_VALUES}
    return text.replace(meanings) if meanings else text


class _WideReader(FileReader):
    def __init__(
        self,
        source: InputFile,
        features: Sequence[str],
        offsets: Mapping[str, float],
        categories: Collection[str],
        *,
        timed: bool = False,
    ) -> None:
        super().__init__(source)
        self._timed = timed
        self._words = {FEATURE + name for name in categories}
        self._features, self._offsets = features, {feature_name(name): by for name, by in offsets.items()}
        self.found: dict[str, None] = {}

    def layouts(self) -> LayoutSet:
        own_names = self.settings.columns.model_dump(include={"id", "time"}, exclude_none=True)
        return LayoutSet(_LAYOUTS, own_names, features=self._find, verbatim=True)

    def _find(self, columns: Sequence[str]) -> dict[int, str]:
        """A column is a feature by its exact name, or else by any spelling of it."""
        exact, present = set(self._features), set(columns)
        loose = {feature_name(name): name for name in self._features if name not in present}
        matches = (column if column in exact else loose.get(feature_name(column)) for column in columns)
        found = {at: name for at, name in enumerate(matches) if name}
        self.found |= dict.fromkeys(found.values())
        return found

    def parse(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.DataFrame:
        kept = cells.select(pl.exclude(f"^{FEATURE}.*$")).get_columns()
        if self._timed and "time" in cells.columns:
            kept.append(self.times(cells, quarantine)["time"].alias(MOMENT))
        words = [role for role in cells.columns if role in self._words]
        kept += [read_words(self.source, cells[role], quarantine, role).cast(pl.Float32) for role in words]
        for readings in read_features(self.source, self.number_reader, cells.drop(words), quarantine):
            name = readings.name.removeprefix(FEATURE)
            kept.append(
                (without_sentinels(self.source, readings, name) - self._offsets.get(name, 0)).cast(pl.Float32)
            )
        return pl.DataFrame(kept)


def has_features(file: LandedFile, features: Sequence[str], settings: InputSettings) -> bool:
    """Whether the start of a file has a column for any of the features."""
    source = InputFile(file, settings)
    reader = _WideReader(source, features, {}, ())
    with suppress(InputError):  # whichever reader comes next says what is wrong
        next(read_chunks(source, reader.layouts()), None)
    return bool(reader.found)


def read_wide(
    file: LandedFile,
    features: Sequence[str],
    settings: InputSettings | None = None,
    recipe: Mapping[str, Any] | None = None,
    categories: Collection[str] = (),
    *,
    timed: bool = False,
) -> pl.DataFrame:
    """Every row in order: `id` and `time` as written, and those of `features` that the file has.

    Nothing is quarantined, since the scores must line up with the rows. A bad cell raises `InputError`.
    The model's `recipe` says what was done to the readings that it learned from, and its `categories`
    are the features that hold words. If `timed`, the times are also read, into the column `MOMENT`.
    """
    settings, recipe = settings or InputSettings(kind="table"), recipe or {}
    source = InputFile(
        file, settings.model_copy(update={"keep_sentinels": recipe.get("keep_sentinels", False)})
    )
    reader = _WideReader(source, features, recipe.get("offsets", {}), categories, timed=timed)
    records, rejected = reader.read()
    if len(rejected):
        line, reason, value = rejected.sort("line").row(0)
        raise source.refusal(f"{reason}: {quoted(value or '')}. Mend the row or remove it.", line)
    if not records:
        raise source.refusal("holds no rows.")
    for warning in source.warnings:
        log.warning("%s", warning)
    rows = pl.concat(records, how="diagonal")
    passed = [rows[name] for name in ("id", "time", MOMENT) if name in rows.columns]
    return pl.DataFrame(
        [*passed, *(rows[FEATURE + name].alias(name) for name in features if name in reader.found)]
    )
