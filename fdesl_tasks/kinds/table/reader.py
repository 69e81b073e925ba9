"""Tables with a column for each feature, or with one reading to a line. An observation is a reading."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.ingest.formats.header import EVENT_COLUMN
from fdesl_tasks.ingest.layouts import FEATURE, Layout, LayoutSet, feature_name, folded
from fdesl_tasks.ingest.names import partitions
from fdesl_tasks.ingest.quarantine import QuarantineFilter
from fdesl_tasks.ingest.reader import TIME_NAMES, FileReader
from fdesl_tasks.ingest.source import InputFile, quoted
from fdesl_tasks.ingest.values.text import as_text, by_distinct, whole_names
from fdesl_tasks.kinds.table.columns import (
    A_NUMBER,
    LIKE_A_DATE,
    SENSOR_NAMES,
    categories_of,
    contents,
    device_column,
    read_features,
    read_words,
    sensor_column,
    value_column,
    without_marks,
    without_sentinels,
)

_ROLES = {"id": ["id"], "time": TIME_NAMES[:4], "date": ["date"], "sensor": [], "value": []}
_REMEDY = " (see `no_reading` and `ignore_columns`)"
_TOO_FINE = 1e-5
"""Readings that differ by less than this share of their size lose most of their differences in float32."""


def _feature(column: str) -> str:
    name = feature_name(column)
    return f"column:{name}" if name in ("id", "time") else name


def _sensors(cells: pl.Series) -> pl.Series:
    return pl.Series([name and _feature(name) for name in whole_names(cells)], dtype=pl.String)


def _shown(role: str) -> str:
    return quoted(role.removeprefix(FEATURE))


def _barely_vary(features: Sequence[pl.Series], files: pl.Series) -> bool:
    """Whether a feature's readings are too close to each other within some file."""
    readings = pl.exclude("file")
    is_close = (readings.max() - readings.min()).is_between(0, _TOO_FINE * readings.abs().max(), "right")
    by_file = pl.DataFrame([files.alias("file"), *features]).group_by("file").agg(is_close)
    return any(column.any() for column in by_file.drop("file"))


class TableReader(FileReader):
    known_layouts = (Layout("table", {}, _ROLES),)
    key = ("id", "time", "feature")
    reads_bundles = True

    def __init__(self, source: InputFile) -> None:
        super().__init__(source)
        self._numeric: set[str] = set()
        """The columns, and the sensors of a long table, that have held a number."""
        self._ignored = {"", "#", *map(feature_name, self.settings.ignore_columns)}
        self._offsets = {feature_name(name): offset for name, offset in self.own.offsets.items()}
        self._categories = categories_of(self.settings) - self._ignored
        self._written: dict[str, str] = {}
        """The name of each feature's column."""

    @property
    def feature_columns(self) -> list[str]:
        """Once the file is read: the columns that may be features, in its order."""
        return [role.removeprefix(FEATURE) for role in self._written]

    def layouts(self) -> LayoutSet:
        return replace(super().layouts(), features=self._features)

    def _features(self, names: Sequence[str]) -> dict[int, str]:
        features = {at: _feature(n) for at, n in enumerate(names) if feature_name(n) not in self._ignored}
        if "label" in features.values():
            raise self.source.refusal(
                "has a column named 'label', which must not become a feature. List it in `ignore_columns`."
            )
        if "TOA5" in self.source.title:  # whose RECORD only counts the rows
            features = {at: feature for at, feature in features.items() if feature != "record"}
        self._written = {FEATURE + feature: names[at] for at, feature in features.items()}
        self.source.assumed["features"] = f"{len(features):,} columns"
        return features

    def parse(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.DataFrame:
        categories = [cells[FEATURE + name] for name in sorted(self._categories) if FEATURE + name in cells]
        cells = cells.drop(column.name for column in categories)
        undecided = [role for role in cells.columns if role.startswith(FEATURE) and role not in self._numeric]
        numbers, words, times = contents(cells, undecided, self.settings.no_reading)
        self._numeric.update(numbers)
        if words or times or value_column(cells):
            self.source.weigh_whole_file()
        if times and "time" not in cells.columns:
            cells, times = self._with_time(cells, times, quarantine), []
        cells, long = self._long_roles(cells, quarantine)
        if long and "id" not in cells.columns and (device := device_column(cells)):
            quarantine.add(cells[device].alias("id"))
            cells, words = cells.rename({device: "id"}), [role for role in words if role != device]
        for role in sorted({*words, *times} - set(long)):
            self._leave_out(cells, role, quarantine, "times" if role in times else "words")
        ids = self._ids(cells, quarantine, is_long=bool(long))
        keys = self.times(cells, quarantine).with_columns(id=ids)
        if long:
            for column in categories:
                self.source.warn(
                    f"has one reading to a line, so the column {_shown(column.name)} is left out"
                )
            return keys.with_columns(**self._long_readings(cells, quarantine, *long))
        read = read_features(self.source, self.number_reader, cells.drop(*words, *times), quarantine, _REMEDY)
        coded = [read_words(self.source, column, quarantine, column.name) for column in categories]
        checked = [self._checked(quarantine.blanked(each), each.name.removeprefix(FEATURE)) for each in read]
        if self.source.is_bundle and _barely_vary(checked, self.source.places(cells["line"])[0]):
            self.source.weigh_whole_file()
        return keys.hstack([*checked, *coded])

    def _ids(self, cells: pl.DataFrame, quarantine: QuarantineFilter, *, is_long: bool) -> pl.Series:
        if "id" in cells.columns:
            ids = self.names(cells, quarantine, "id")
            self.reject_totals(cells, quarantine)
            return ids
        if is_long and "time" in cells.columns:
            self.source.warn("has no id column, so its rows get the id 'all' (see `columns.id`)")
            return pl.repeat("all", len(cells), dtype=pl.Categorical, eager=True)
        self.source.warn_of_columns(
            "has no id column, so each row is named after its line (see `columns.id`)"
        )
        files, lines = self.source.places(cells["line"])
        return (pl.Series(self.source.names).gather(files) + ":" + lines.cast(pl.String)).cast(pl.Categorical)

    def _with_time(self, cells: pl.DataFrame, roles: list[str], quarantine: QuarantineFilter) -> pl.DataFrame:
        """Takes the one column of times for the time, whatever its name."""
        listed = abbreviate(list(map(_shown, roles)))
        if len(roles) > 1 or not as_text(cells[roles[0]]).str.contains(LIKE_A_DATE).any():
            raise self.source.refusal(
                f"has no column named time, but times in {listed}. Name one with its date in `columns.time`, "
                "or list them in `ignore_columns`."
            )
        self.source.warn(f"has no column named time, so {listed} is taken for it (see `columns.time`)")
        self.source.columns["time"] = self._written[roles[0]]
        quarantine.add(times := cells[roles[0]].alias("time"))
        return cells.drop(roles[0]).with_columns(times)

    def _leave_out(self, cells: pl.DataFrame, role: str, quarantine: QuarantineFilter, content: str) -> None:
        if EVENT_COLUMN.match(self._written[role]):  # a logger's event has a line of its own, or shares one
            blanks = (quarantine.is_empty(each) for each in self._numeric.intersection(cells.columns))
            quarantine.skip(pl.select(pl.all_horizontal(~quarantine.is_empty(role), *blanks)).to_series())
        else:
            settings = f"`{'columns.time' if content == 'times' else 'categories'}` and `ignore_columns`"
            if content == "words" and len(self._numeric) == 1:
                settings += ", and `columns.sensor` if it names each line's sensor"
            self.source.warn(f"the column {_shown(role)} holds {content} and is left out (see {settings})")

    def _long_roles(
        self, cells: pl.DataFrame, quarantine: QuarantineFilter
    ) -> tuple[pl.DataFrame, list[str]]:
        """The roles of the sensor's name and of the reading, if the table has one reading to a line."""
        value = value_column(cells)
        sensor = value and sensor_column(cells, value, self._numeric)
        for key, name in partitions(self.source.file.name).items():
            if value and not sensor and folded(key) in SENSOR_NAMES and key not in self._ignored:
                quarantine.add(
                    names := pl.repeat(name, len(cells), dtype=pl.String, eager=True).alias("sensor")
                )
                cells, sensor = cells.with_columns(names), "sensor"
        if value and sensor:
            return cells, [sensor, value]
        if {"sensor", "value"} & set(cells.columns):
            raise self.source.refusal("needs both `columns.sensor` and `columns.value` to name a column.")
        return cells, []

    def _long_readings(
        self, cells: pl.DataFrame, quarantine: QuarantineFilter, sensor: str, value: str
    ) -> dict[str, pl.Series]:
        self.source.assumed["features"] = f"one to a line, named in {_shown(sensor)}"
        for role in sorted(self._numeric.intersection(cells.columns) - {sensor, value}):
            self.source.warn(f"has one reading to a line, so the column {_shown(role)} is left out")
        features = by_distinct(cells[sensor], _sensors)
        quarantine.reject(features.is_null(), "names no sensor", sensor)
        text = as_text(cells[value])
        is_word = features.cast(pl.String).is_in([*self._categories]).fill_null(False)
        codes = read_words(self.source, text.set(~is_word, None), quarantine, value)
        if is_word.any():
            cells = cells.with_columns(text := text.set(is_word, None))
        text = without_marks(text, self.settings.no_reading)
        self._numeric.update(features.filter(text.str.contains(A_NUMBER)).unique())
        worded = set(features.filter(text.is_not_null()).unique().drop_nulls()) - self._numeric
        for name in sorted(worded - self._ignored):
            self.source.warn(
                f"the sensor {quoted(name)} gives words and is left out "
                "(see `categories` and `ignore_columns`)"
            )
        quarantine.skip(features.cast(pl.String).is_in([*worded, *self._ignored]))
        quarantine.add(written := cells[value].alias(FEATURE + value.removeprefix(FEATURE)))
        only = pl.DataFrame([cells["line"], written])
        (values,) = read_features(self.source, self.number_reader, only, quarantine, _REMEDY)
        places = pl.DataFrame({"feature": features}).with_row_index().drop_nulls()
        groups = places.group_by("feature", maintain_order=True).agg("index")
        checked = [self._checked(values.gather(rows), name) for name, rows in zip(*groups, strict=True)]
        if checked:
            values = values.scatter(groups["index"].explode(), pl.concat(checked))
        return {"feature": features, "value": values.fill_null(codes)}

    def _checked(self, readings: pl.Series, feature: str) -> pl.Series:
        """Without overloads and less its offset. Models work in float32, which has seven digits."""
        readings = without_sentinels(self.source, readings, feature)
        if feature in self._offsets:
            readings = readings - self._offsets[feature]
        values = readings.drop_nulls().to_numpy()
        if len(values) and feature in map(feature_name, self.settings.label_names):
            raise self.source.refusal(
                f"has {quoted(feature)}, the column of the labels, which must not become a feature. List it "
                "in `ignore_columns` or, if it is a sensor, give the label files' column another name."
            )
        if (
            len(values)
            and 0 < np.ptp(values) < _TOO_FINE * abs(values[0])
            and (np.float32(values) != values).any()
        ):
            self.source.warn(
                f"the readings of {quoted(feature)} lie near {values[0]:.3g}, where float32 lacks the "
                "precision for their differences. Subtract a constant with "
                f"`offsets: {{{feature}: {values.min():.0f}}}`, or name the column in `columns.time` or "
                "`ignore_columns`"
            )
        return readings

    @classmethod
    def observations(cls, records: pl.DataFrame) -> pl.DataFrame:
        """A row without any reading is kept, as one observation that has neither feature nor value."""
        if "feature" in records.columns:
            long, wide = pl.col("feature").is_not_null(), records.drop("feature", "value")
            readings = records.filter(long).select(
                "id", "time", pl.when(pl.col("value").is_not_null()).then("feature"), "value"
            )
            rest = wide.filter(records["feature"].is_null())
            return pl.concat([readings, cls.observations(rest)], how="diagonal") if len(rest) else readings
        roles = sorted(role for role in records.columns if role.startswith(FEATURE))
        names = pl.Series([role.removeprefix(FEATURE) for role in roles], dtype=pl.Categorical)
        cells = pl.concat([pl.Series(dtype=pl.Float64), *(records[role] for role in roles)], rechunk=False)
        filled = cells.is_not_null().arg_true()
        row_of = filled % len(records)
        keys = pl.DataFrame([records["id"], records["time"]]).rechunk()
        readings = keys[row_of].with_columns(
            feature=names.gather(filled // len(records)), value=cells.drop_nulls()
        )
        is_silent = np.bincount(row_of.to_numpy(), minlength=len(keys)) == 0
        return pl.concat([readings, keys.filter(is_silent)], how="diagonal")
