"""A file of rows to score, with a column for each feature of a model of any kind."""

import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.config.loading import input_settings
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.formats import read_chunks
from fdesl_tasks.ingest.layouts import FEATURE, Layout, LayoutSet, feature_name
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.ingest.quarantine import QuarantineFilter
from fdesl_tasks.ingest.reader import FileReader
from fdesl_tasks.ingest.source import InputFile, quoted
from fdesl_tasks.ingest.values.numbers import is_no_reading
from fdesl_tasks.kinds.reading import settings_of
from fdesl_tasks.kinds.table.columns import contents, read_features, read_words
from fdesl_tasks.kinds.table.sentinels import without_sentinels

log = logging.getLogger(__name__)

MOMENT = "time in UTC"
_LAYOUTS = (Layout("rows", needs={}, may_have={"id": ["id"], "time": ["time"]}),)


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
        self._timed, self._numeric = timed, set[str]()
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
        known = self._numeric | self._words
        unseen = [role for role in cells.columns if role.startswith(FEATURE) and role not in known]
        found = contents(cells, unseen, self.settings.no_reading)
        self._numeric.update(found.numbers)
        for role in (*found.words, *found.times):
            reason = f"{quoted(role.removeprefix(FEATURE))} is not a number"
            quarantine.reject(~is_no_reading(cells[role], self.settings.no_reading), reason, role)
        for readings in read_features(self.source, self.number_reader, cells.drop(words), quarantine):
            name = readings.name.removeprefix(FEATURE)
            kept.append(
                (without_sentinels(self.source, readings, name) - self._offsets.get(name, 0)).cast(pl.Float32)
            )
        return pl.DataFrame(kept)


def is_of_a_table(recipe: Mapping[str, Any]) -> bool:
    """Only a table's raw files are spelled like its rows."""
    return recipe.get("kind") == "table"


def wide_settings(recipe: Mapping[str, Any], overrides: Mapping[str, Any]) -> InputSettings:
    """Those for a model's file of rows. The model's own kind need not be installed."""
    if is_of_a_table(recipe):
        return settings_of(recipe, overrides)
    common = {key: value for key, value in overrides.items() if key in InputSettings.model_fields}
    return input_settings(kind="table", **{"timezone": recipe.get("timezone", "UTC"), **common})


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
