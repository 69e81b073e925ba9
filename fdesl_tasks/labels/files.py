"""A day's label files to one table of labels."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.common.text import abbreviate, printable
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.batch import BatchReader, ReadSummary
from fdesl_tasks.ingest.clocks import settle_repeated_hour
from fdesl_tasks.ingest.layouts import FEATURE, Layout, LayoutSet, feature_name
from fdesl_tasks.ingest.names import LandedFile, partitions
from fdesl_tasks.ingest.quarantine import QuarantineFilter
from fdesl_tasks.ingest.reader import TIME_NAMES, FileReader
from fdesl_tasks.ingest.source import MAX_CLASSES, quoted
from fdesl_tasks.ingest.values.dates import read_date
from fdesl_tasks.ingest.values.numbers import is_no_reading
from fdesl_tasks.ingest.values.text import as_text, whole_names, without_placeholders
from fdesl_tasks.ingest.values.times import TIME
from fdesl_tasks.kinds import Kind
from fdesl_tasks.labels.annotations import is_annotation, with_annotations
from fdesl_tasks.labels.numbers import averaged, common_unit, read_numbers, warn_of_few_numbers
from fdesl_tasks.labels.targets import target_of
from fdesl_tasks.model.target import TargetName

LABELS = pl.Schema({"id": pl.String(), "label": pl.String(), "start": TIME, "end": TIME})
INSTANT = timedelta(microseconds=1)
"""The length of an interval that labels just the row at its start."""

ROW_KEY = "row_key"

_FORMAT = "%Y-%m-%dT%H:%M:%S%.6fZ"
_CLOCK_ALONE = r"(?i)^\s*(\d\d?:\d\d[\d:.,]* ?([ap]\.?m\.?)?)\s*$"
_MOST_SPARE = 100
_TRUTH = {"true": "1", "false": "0"}
_ALWAYS = (datetime(2, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC))


@dataclass(frozen=True)
class LabelReading(ReadSummary):
    table: pl.DataFrame
    """`id`, `label`, `start` and `end`. A label holds from `start` until just before `end`, or all day."""
    class_columns: frozenset[str] = frozenset()
    """What the files call their column of labels."""
    other_times: tuple[str, ...] = ()
    """The columns that hold times under an unknown name, in files that have no others."""
    unit: str | None = None
    """Of a number, which is a float in the `table`. None for classes."""


class _LabelReader(FileReader):
    inputs: type[FileReader]
    """The reader of the stream's input files, which knows its ids."""
    other_times: set[str]
    reads_numbers: bool

    def layouts(self) -> LayoutSet:
        own_id = [self.settings.columns.id] if self.settings.columns.id else []
        own_names = self.settings.label_columns.model_dump(exclude_none=True)
        may_have: dict[str, Sequence[str]] = {
            "start": ["start", "start_time", "from"],
            "end": ["end", "end_time", "to", "until"],
            ROW_KEY: [ROW_KEY],
        }
        if own_names.get("time") is False:
            del own_names["time"]
        else:
            may_have |= {"time": self._time_names(), "date": ["date"]}
        needs = {"id": ["id", *own_id, *self.inputs.id_names], "label": ["label", "class"]}
        return LayoutSet(
            [Layout("labels", needs, may_have)],
            own_names,
            "label_columns",
            features=self._spare if "time" in may_have and not self.inputs.one_row_a_day else None,
            partitions=partitions(self.source.file.name),
        )

    def _time_names(self) -> list[str]:
        """Those of a request for labels and of the stream's input files too."""
        known = getattr(self.inputs, "known_layouts", ())
        inputs = [name for each in known for name in {**each.may_have, **each.needs}.get("time", ())]
        names = (self.settings.columns.time, *TIME_NAMES, "seen", *inputs)
        return [name for name in names if name and name != "date"]

    def _spare(self, names: Sequence[str]) -> dict[int, str]:
        """The columns that may hold the labels' times, if none is known to."""
        if self.source.columns.keys() & {"time", "year", "start", "end", ROW_KEY}:
            return {}
        counts, first = Counter(map(feature_name, names)), enumerate(names[:_MOST_SPARE])
        return {at: name for at, name in first if name.strip() and counts[feature_name(name)] == 1}

    def prepare(self, cells: pl.DataFrame) -> pl.DataFrame:
        cells = with_annotations(self.source, cells)
        spare = [role for role in cells.columns if role.startswith(FEATURE)]
        self.other_times.update(role.removeprefix(FEATURE) for role in spare if _holds_times(cells[role]))
        if self.source.day and "date" not in cells.columns:  # a clock time alone is of the file's day
            written = [role for role in ("time", "start", "end") if cells.schema.get(role) == pl.String]
            cells = cells.with_columns(pl.col(written).str.replace(_CLOCK_ALONE, f"{self.source.day} $1"))
        return by_row_keys(cells) if ROW_KEY in cells.columns else cells

    def parse(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.DataFrame:
        quarantine.skip(quarantine.is_empty("label"))  # not filled in yet
        quarantine.reject(
            is_annotation(cells["label"]), "label is JSON that does not give one class", "label"
        )
        ids = self.inputs.ids(cells, quarantine)
        self.reject_totals(cells, quarantine)
        records = pl.DataFrame({"id": as_text(ids), "label": self._labels(cells, quarantine)})
        records = records.with_columns(
            **self._bound(cells, quarantine, "start"), **self._bound(cells, quarantine, "end")
        )
        start, end = pl.col("start"), pl.col("end")
        # 02:50 to 02:10 can only end in the second pass of an hour that the clocks repeat.
        records = records.with_columns(
            end=pl.when(end <= start).then(pl.coalesce("second_end", end)).otherwise(end)
        )
        if self.source.day:
            first, last = self.settings.day_span(self.source.day)
            is_interval = start.is_not_null() | end.is_not_null()
            records = records.with_columns(
                pl.when(is_interval).then(start.fill_null(first)),
                pl.when(is_interval).then(end.fill_null(last)),
            )
        quarantine.reject(
            records["end"] <= records["start"], "the interval does not end after its start", "id"
        )
        return self._with_times(records.select(LABELS.names()), cells, quarantine)

    def _labels(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.Series:
        if self.reads_numbers:
            return read_numbers(self, cells, quarantine)
        labels = as_text(self.names(cells, quarantine, "label"))
        return quarantine.require(without_placeholders(labels), "label", "stands for a missing value")

    def _with_times(
        self, records: pl.DataFrame, cells: pl.DataFrame, quarantine: QuarantineFilter
    ) -> pl.DataFrame:
        """Adds the `time` of the labels that have no interval. A time that only names a day becomes one."""
        roles = [role for role in ("time", "date") if role in cells and role not in self.source.constants]
        if not roles:
            return records
        role = roles[0]
        is_wanted = records["start"].is_null() & records["end"].is_null() & ~quarantine.is_empty("label")
        cells = cells.with_columns(pl.when(is_wanted).then(role))
        quarantine.add(cells[role])
        times = self.times(cells, quarantine, role, needed=False)
        is_stray = ~times["time"].is_between(*_ALWAYS).fill_null(True)
        quarantine.reject(is_stray, f"{role} is out of range", role)
        local = times["time"].set(is_stray, None).dt.convert_time_zone(self.settings.timezone)
        written = as_text(cells[role]).filter(local.is_not_null()).unique()
        names_days = (
            self.inputs.one_row_a_day
            or (role == "date" and (local.dt.time() == time.min).all())  # as pandas and Excel write dates
            or all(any(read_date(text.lower())) for text in written)
        )
        if not names_days:
            return records.hstack(times)
        days = local.dt.date()
        spans = {day: self.settings.day_span(day) for day in days.drop_nulls().unique()}
        spans.pop(self.source.day, None)  # which a label holds for anyway
        return records.with_columns(
            pl.col(bound).fill_null(
                days.replace_strict({day: spans[day][at] for day in spans}, default=None, return_dtype=TIME)
            )
            for at, bound in enumerate(("start", "end") if spans else ())
        )

    def _bound(self, cells: pl.DataFrame, quarantine: QuarantineFilter, role: str) -> dict[str, pl.Series]:
        nothing = pl.repeat(None, len(cells), dtype=TIME, eager=True)
        times = self.times(cells, quarantine, role, needed=False) if role in cells.columns else pl.DataFrame()
        if "second_time" in times.columns:
            self.source.warn(
                f"has times in the hour that {self.settings.timezone} repeats; give them an offset"
            )
        return {
            role: times.get_column("time", default=nothing),
            f"second_{role}": times.get_column("second_time", default=nothing),
        }


def _holds_times(cells: pl.Series) -> bool:
    written = as_text(cells.drop_nulls().head(100))
    return bool(2 * written.str.contains(r"\d:\d\d").sum() > len(written))


def read_labels(
    kind: Kind,
    files: Sequence[LandedFile],
    day: date | None,
    target: TargetName | None = None,
    earlier: Iterable[str] = (),
) -> LabelReading:
    """Reads label files by the rules of input files. Labels that contradict each other are quarantined.

    Without a `target` here or in the settings, it follows from these labels and the `earlier` ones.
    """
    settings, other_times = kind.settings, set[str]()

    def read(*, numbers: bool) -> BatchReader:
        own = {"inputs": kind.reader(), "other_times": other_times, "reads_numbers": numbers}
        return BatchReader(type("Reader", (_LabelReader,), own), files, settings, day)

    target = target or settings.target
    batch = read(numbers=target == "number")
    if target is None and len(batch.records):
        written = pl.concat([batch.records["label"], pl.Series(list(earlier), dtype=pl.String)])
        if (target := target_of(written.filter(~is_no_reading(written, settings.no_reading)))) == "number":
            batch = read(numbers=True)
            warn_of_few_numbers(batch)
    unit = common_unit(batch) if target == "number" else None
    if batch.records.is_empty():
        return LabelReading(table=LABELS.to_frame(), unit=unit, **vars(batch.summary()))
    if "time" in batch.records.columns:
        settle_repeated_hour(batch, settings, one_row_a_time=True)
        timed = _at_rows(batch.records, settings.timezone, kind.row_times)
        batch.records = (timed if unit is None else averaged(timed, "time")).drop("time")
    if unit is None:
        batch.records = batch.records.with_columns(one_spelling(batch.records["label"]))
        _check_classes(batch)
    batch.drop_duplicates()
    reason = "another row gives this id another label for the same time"
    batch.reject(_contradicted(batch.records), reason, pl.format("{}: {}", "id", "label"))
    return LabelReading(
        table=batch.records.select(LABELS.names()).sort("id", "start", "end"),
        class_columns=frozenset(
            each.columns["label"] for each in batch.sources.values() if "label" in each.columns
        ),
        other_times=tuple(sorted(other_times)),
        unit=unit,
        **vars(batch.summary()),
    )


def _at_rows(
    records: pl.DataFrame, timezone: str, row_times: Callable[[pl.Series, date], pl.Series]
) -> pl.DataFrame:
    """Turns each `time` into an interval that covers only the row which holds it."""
    times = records["time"]
    days = times.dt.convert_time_zone(timezone).dt.date().to_frame("day").with_row_index().drop_nulls()
    for day, lines in zip(*days.group_by("day").agg("index"), strict=True):
        times = times.scatter(lines, row_times(times.gather(lines), day))
    return records.with_columns(pl.col("start").fill_null(times), pl.col("end").fill_null(times + INSTANT))


def one_spelling(labels: pl.Series, known: Iterable[str] = ()) -> pl.Series:
    """Makes one class of `1`, `1.0`, `true` and `TRUE`. A known spelling wins, and else the most frequent."""
    if labels.n_unique() > 3 * MAX_CLASSES:
        return labels
    counts = labels.value_counts(name="count").sort("count", labels.name, descending=[True, False])
    spelled = pl.concat([pl.Series(list(known), dtype=pl.String), counts[labels.name]])
    whole = whole_names(spelled).replace({"TRUE": "true", "FALSE": "false"})  # a spreadsheet's capitals
    keys = [_TRUTH.get(name.lower(), name) for name in whole]
    has_fractions = whole.str.contains(r"^-?\d*[.,]\d+$").any()
    chosen: dict[str, str] = {}
    for at, key in enumerate(keys):
        chosen.setdefault(key, spelled[at] if has_fractions or at < len(keys) - len(counts) else whole[at])
    return labels.replace({name: chosen[key] for name, key in zip(spelled, keys, strict=True)})


def matching_ids(ids: pl.Series, present: pl.Series) -> pl.Series:
    """Spells an id as the rows do, where a spreadsheet has turned `11` into `11.0` or `007` into `7`."""
    present = present.cast(pl.String).unique()
    absent = ids.filter(~ids.is_in(present.implode())).unique()
    if absent.is_empty():
        return ids
    rows, labels = (
        pl.DataFrame({"id": each, "number": whole_names(each).str.extract(r"^0*(\d+)$")})
        for each in (present, absent)
    )
    pairs = labels.join(rows.unique("number", keep="none"), "number")
    return ids.replace(pairs["id"], pairs["id_right"])


def _check_classes(batch: BatchReader) -> None:
    classes = batch.records["label"].unique().sort()
    if len(classes) > MAX_CLASSES:
        files = abbreviate(batch.names)
        raise InputError(
            printable(
                f"{files}: {len(classes):,} different labels are more than the limit of {MAX_CLASSES:,} "
                "classes. Check that `label_columns.label` names the column of classes or, for a quantity, "
                "set `target: number`."
            )
        )
    if len(
        alike := classes.filter(
            classes.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".").is_duplicated()
        )
    ):
        listed = abbreviate([quoted(label) for label in alike])
        batch.warnings.append(printable(f"the labels {listed} look alike, but are separate classes"))


def _contradicted(records: pl.DataFrame) -> pl.Series:
    """Marks the labels that overlap a different one. An interval is an exception to a whole day's label."""
    start, end = pl.col("start"), pl.col("end")
    spans = records.with_columns(
        start.fill_null(_ALWAYS[0]), end.fill_null(_ALWAYS[1]), all_day=start.is_null() & end.is_null()
    )
    ranks = pl.concat([spans["start"], spans["end"]]).rank("dense").to_numpy().reshape(2, -1)

    def overlaps(*alike: str) -> NDArray[np.intp]:
        """The spans of its group that start before a span ends, less those that end before it starts."""
        group = spans.with_row_index().select(pl.col("index").first().over(alike)).to_series().to_numpy()
        starts, ends = group * np.int64(ranks.size + 1) + ranks
        return np.asarray(np.sort(starts).searchsorted(ends) - np.sort(ends).searchsorted(starts, "right"))

    return pl.Series(overlaps("id", "all_day") > overlaps("id", "all_day", "label"))


def row_keys(rows: pl.DataFrame) -> pl.Series:
    """Names each row of a request in a form that a spreadsheet leaves alone.

    Excel turns the id `007` into 7, a long EPC into 3.008E+23, and drops the seconds of a time.
    """
    return rows["time"].dt.to_string(_FORMAT) + "/" + rows["id"].cast(pl.String)


def by_row_keys(cells: pl.DataFrame) -> pl.DataFrame:
    """A label file's cells. Where a row has a key, that gives its `id`, `start` and `end`."""
    parts = as_text(cells[ROW_KEY]).str.strip_chars().str.splitn("/", 2).struct.unnest()
    start = parts[:, 0].str.to_uppercase().str.to_datetime(_FORMAT, strict=False)
    end = start.dt.offset_by("1us")
    keyed = {"id": parts[:, 1], "start": start.dt.to_string(_FORMAT), "end": end.dt.to_string(_FORMAT)}
    return cells.with_columns(
        pl.when(start.is_not_null())
        .then(found)
        .otherwise(as_text(cells[role]) if role in cells.columns else None)
        .alias(role)
        for role, found in keyed.items()
    )
