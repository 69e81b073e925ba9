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
from fdesl_tasks.ingest.time_parts import PARTS
from fdesl_tasks.ingest.values.text import as_text, by_distinct, distinct, whole_names
from fdesl_tasks.kinds.table import counters
from fdesl_tasks.kinds.table.columns import (
    A_NUMBER,
    categories_of,
    contents,
    read_features,
    read_words,
    without_marks,
)
from fdesl_tasks.kinds.table.sentinels import ONE_RUN, TOO_FINE, Starts, needs_care, without_sentinels
from fdesl_tasks.kinds.table.shapes import SENSOR_NAMES, device_column, long_roles, unit_column, value_column
from fdesl_tasks.kinds.table.time_columns import clock_roles, counted_times, time_roles
from fdesl_tasks.kinds.table.worded import WITH_A_UNIT, without_words

_ROLES = {"id": ["id"], "time": TIME_NAMES[:4], "date": ["date"], "sensor": [], "value": []}
_REMEDY = " (see `no_reading` and `ignore_columns`)"


def _feature(column: str) -> str:
    name = feature_name(column)
    return f"column:{name}" if name in ("id", "time") else name


def _sensors(cells: pl.Series) -> pl.Series:
    return pl.Series([name and _feature(name) for name in whole_names(cells)], dtype=pl.String)


def _shown(role: str) -> str:
    return quoted(role.removeprefix(FEATURE))


def _starts(runs: pl.Series) -> Starts:
    return np.flatnonzero(np.diff(runs.to_numpy().astype(np.int64), prepend=-1))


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
        self._kept = set(map(feature_name, self.settings.keep_columns))
        self._long: list[str] = []
        self._unnamed = 1
        """The number of the next row that neither an id nor its line tells from the others."""
        self._is_counter: dict[str, bool] = {}
        """The first chunk decides for the whole file."""

    @property
    def feature_columns(self) -> list[str]:
        """Once the file is read: the columns that may be features, in its order."""
        return [role.removeprefix(FEATURE) for role in self._written]

    def layouts(self) -> LayoutSet:
        return replace(super().layouts(), features=self._features, melts=True)

    def _features(self, names: Sequence[str]) -> dict[int, str]:
        features = {at: _feature(n) for at, n in enumerate(names) if feature_name(n) not in self._ignored}
        if "label" in features.values():
            raise self.source.refusal(
                "has a column named 'label', which must not become a feature. List it in `ignore_columns`."
            )
        parts = {feature_name(self.source.columns[part]) for part in PARTS if part in self.source.columns}
        if "TOA5" in self.source.title:  # whose RECORD only counts the rows
            parts.add("record")
        features = {at: feature for at, feature in features.items() if feature not in parts - self._kept}
        self._written = {FEATURE + feature: names[at] for at, feature in features.items()}
        self.source.assumed["features"] = f"{len(features):,} columns"
        return features

    def parse(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.DataFrame:
        categories = [cells[FEATURE + name] for name in sorted(self._categories) if FEATURE + name in cells]
        cells = cells.drop(column.name for column in categories)
        undecided = [role for role in cells.columns if role.startswith(FEATURE) and role not in self._numeric]
        numbers, words, times = contents(cells, undecided, self.settings.no_reading)
        times = times or counted_times(cells, numbers, self.source.day)
        self._numeric.update(set(numbers) - set(times))
        if words or times or value_column(cells):
            self.source.weigh_whole_file()
        cells, long = self._long_roles(self._with_time(cells, times, quarantine), words, quarantine)
        if long and "id" not in cells.columns and (device := device_column(cells.drop(long))):
            quarantine.add(cells[device].alias("id"))
            cells, words = cells.rename({device: "id"}), [role for role in words if role != device]
        for role in sorted({*words, *times} - set(long)):
            self._leave_out(cells, role, quarantine, "times" if role in times else "words")
        ids = self._ids(cells, quarantine, is_long=bool(long) and not self.source.is_melted)
        keys = self.times(cells, quarantine).with_columns(id=ids)
        if long:
            for column in categories:
                self.source.warn(
                    f"has one reading to a line, so the column {_shown(column.name)} is left out"
                )
            return keys.with_columns(**self._long_readings(cells, quarantine, *long))
        read = read_features(self.source, self.number_reader, cells.drop(*words, *times), quarantine, _REMEDY)
        coded = [read_words(self.source, column, quarantine, column.name) for column in categories]
        starts = _starts(self.source.places(cells["line"])[0]) if self.source.is_bundle else ONE_RUN
        read = [quarantine.blanked(each) for each in read if not self._counts_rows(each, ids, starts)]
        if self.source.is_bundle and any(needs_care(each.to_numpy(), starts).any() for each in read):
            self.source.weigh_whole_file()
        checked = [self._checked(each, each.name.removeprefix(FEATURE)) for each in read]
        return keys.hstack([*checked, *coded])

    def _counts_rows(self, readings: pl.Series, ids: pl.Series, starts: Starts) -> bool:
        role, name = readings.name, self._written.get(readings.name, "")
        if role in self._is_counter or role.removeprefix(FEATURE) in self._kept:
            return self._is_counter.get(role, False)
        self._is_counter[role] = counters.is_surely_a_counter(name)
        if not self._is_counter[role] and counters.may_be_a_counter(name):
            self.source.weigh_whole_file()
            self._is_counter[role] = counters.counts_rows(readings, ids)
        if self._is_counter[role]:
            self.source.warn_of_columns(
                f"the column {quoted(name.strip())} only counts the rows and is left out "
                "(see `ignore_columns` and `keep_columns`)"
            )
        elif counters.rises_by_one(readings.to_numpy(), starts):
            self._doubt_counter(role)
        return self._is_counter[role]

    def _doubt_counter(self, role: str) -> None:
        self.source.warn(
            f"the column {_shown(role)} goes on by one with each row, and is kept as a feature. If it only "
            "counts the rows, list it in `ignore_columns`, and otherwise in `keep_columns`"
        )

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
        names = pl.Series(self.source.names).gather(files) + ":" + lines.cast(pl.String)
        shares_lines = not self.source.is_melted and (cells["line"].diff() == 0).any()
        if shares_lines and cells.select(pl.col("^(line|time)$")).is_duplicated().any():  # JSON on one line
            self.source.weigh_whole_file()
            names += "#" + pl.int_range(self._unnamed, self._unnamed + len(cells), eager=True).cast(pl.String)
            self._unnamed += len(cells)
        return names.cast(pl.Categorical)

    def _with_time(self, cells: pl.DataFrame, times: list[str], quarantine: QuarantineFilter) -> pl.DataFrame:
        """Gives the columns that make the time their roles, and takes them out of `times`."""
        taken = time_roles(self.source, cells, times)
        for column, role in taken.items():
            self.source.columns[role] = self._written.get(column) or self.source.columns.get(column, "")
            quarantine.add(cells[column].alias(role))
            if column in times:
                times.remove(column)
                self.source.warn(f"{_shown(column)} is taken for the {role} (see `columns.time`)")
        cells = cells.rename(taken) if taken else cells
        if not (parts := clock_roles(self.source, cells)):
            return cells
        self.source.assumed["clock"] = f"in {', '.join(map(_shown, parts))}"
        cells = cells.with_columns(cells[column].alias(part) for column, part in parts.items())
        return cells.drop(column for column in parts if column.removeprefix(FEATURE) not in self._kept)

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
        self, cells: pl.DataFrame, words: Sequence[str], quarantine: QuarantineFilter
    ) -> tuple[pl.DataFrame, list[str]]:
        """The roles of the sensor's name and of the reading, if the table has one reading to a line."""
        if not self._long or not set(self._long) <= set(cells.columns):
            self._long = long_roles(cells, self._numeric, words)
        sensor, value = self._long or (None, value_column(cells))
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
        features = self.count_features(by_distinct(cells[sensor], _sensors), "sensor", "sensor")
        quarantine.reject(features.is_null(), "names no sensor", sensor)
        names, text = features.cast(pl.String), as_text(cells[value])
        codes = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
        if self._categories:
            is_word = names.is_in([*self._categories]).fill_null(False)
            codes = read_words(self.source, text.set(~is_word, None), quarantine, value)
            text = text.set(is_word, None)
        text = without_marks(text, self.settings.no_reading)
        self._numeric.update(distinct(features.filter(text.cast(pl.Float64, strict=False).is_finite())))
        worded = set(distinct(features.filter(text.is_not_null()))) - self._numeric
        if worded:
            self._numeric.update(distinct(features.filter(text.str.contains(f"{A_NUMBER}|{WITH_A_UNIT}"))))
            worded -= self._numeric
        if left_out := [quoted(name) for name in sorted(worded - self._ignored)]:
            self.source.warn(
                f"the sensor {abbreviate(left_out, 12)} gives words and is left out "
                "(see `categories` and `ignore_columns`)"
            )
        if self.source.is_melted:
            worded |= set(filter(counters.is_surely_a_counter, distinct(features))) - self._kept
        is_out = names.is_in([*worded, *self._ignored]).fill_null(False)
        if not self.source.is_melted:  # where the line also stands for its row
            quarantine.skip(is_out)
        self._check_units(cells, names.set(is_out, None))
        text = without_words(
            self.source, text.set(is_out | names.is_null(), None), cells["line"], lambda: names
        )
        quarantine.add(cells[value].alias(role := FEATURE + value.removeprefix(FEATURE)))
        only = pl.DataFrame([cells["line"], text.alias(role)])
        (values,) = read_features(self.source, self.number_reader, only, quarantine, _REMEDY)
        return {"feature": features, "value": self._checked_by_sensor(values, features).fill_null(codes)}

    def _check_units(self, cells: pl.DataFrame, sensors: pl.Series) -> None:
        if role := unit_column(cells):
            units = pl.DataFrame({"sensor": sensors, "unit": as_text(cells[role]).str.strip_chars()})
            units = units.drop_nulls().filter(pl.col("unit") != "").unique(maintain_order=True)
            if len(twice := units.filter(pl.col("sensor").is_duplicated())):
                one, other, *_ = twice.filter(sensor=twice["sensor"][0])["unit"]
                raise self.source.refusal(
                    f"the readings of {quoted(twice['sensor'][0])} have different units: {quoted(one)} and "
                    f"{quoted(other)}. Export them in one unit, or list {_shown(role)} in `ignore_columns`."
                )

    def _checked_by_sensor(self, values: pl.Series, features: pl.Series) -> pl.Series:
        """Only the few sensors that need it are looked at one by one."""
        places = features.to_frame("feature").with_row_index().drop_nulls()
        names, rows = places.group_by("feature", maintain_order=True).agg("index")
        if names.is_empty():
            return values
        starts = (rows.list.len().cum_sum() - rows.list.len()).to_numpy().astype(np.intp)
        is_named = names.cast(pl.String).is_in(
            [*self._offsets, *map(feature_name, self.settings.label_names)]
        )
        is_odd = needs_care(values.gather(rows.explode()).to_numpy(), starts)
        for at in np.flatnonzero(is_odd | is_named.to_numpy()).tolist():
            values = values.scatter(rows[at], self._checked(values.gather(rows[at]), names[at]))
        return values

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
            and 0 < np.ptp(values) < TOO_FINE * abs(values[0])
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
