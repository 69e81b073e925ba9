"""What the readers of all kinds share: the way through a file, and the handling of its times."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from typing import ClassVar

import polars as pl

from fdesl_tasks.common.spreadsheets import unguarded
from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest.formats import read_chunks
from fdesl_tasks.ingest.layouts import Layout, LayoutSet
from fdesl_tasks.ingest.names import partitions
from fdesl_tasks.ingest.quarantine import REJECTED, QuarantineFilter
from fdesl_tasks.ingest.source import MAX_COLUMNS, InputFile
from fdesl_tasks.ingest.time_parts import whole_times, with_date
from fdesl_tasks.ingest.values.dates import split_zone
from fdesl_tasks.ingest.values.numbers import NumberReader
from fdesl_tasks.ingest.values.text import NAME_FAULT, as_text, by_distinct, distinct, names
from fdesl_tasks.ingest.values.times import TIME, TIME_FAULT, TimeReader

OBSERVATIONS = pl.Schema(
    {"id": pl.Categorical(), "time": TIME, "feature": pl.Categorical(), "value": pl.Float64()}
)
TIME_NAMES = ("time", "timestamp", "datetime", "date", "ts")

_TOTALS = r"(?i)^\s*(grand )?(totals?|sum):?\s*$"
_GUARDED = ("id", "label", "feature", "row_key")


def _unguarded(cells: pl.DataFrame) -> pl.DataFrame:
    """Without the apostrophe that keeps a name in one of fdesl's own CSV files from running as a formula."""
    text = (cells[role] for role in _GUARDED if role in cells.columns)
    return cells.with_columns(
        by_distinct(column, unguarded) if column.dtype == pl.Categorical else unguarded(column)
        for column in text
        if column.dtype in (pl.String, pl.Categorical)
    )


class FileReader(ABC):
    """Turns one file into records: one for each accepted row, with its `line`."""

    known_layouts: ClassVar[Sequence[Layout]]
    """Tried in order. The last is the most general one."""
    schema: ClassVar[pl.Schema] = OBSERVATIONS
    """The columns of the observations."""
    key: ClassVar[tuple[str, ...]] = ()
    """Records that agree in these columns must not contradict each other in the rest."""
    id_names: ClassVar[Sequence[str]] = ()
    """What label files may call the id, besides `id`."""
    one_row_a_day: ClassVar[bool] = False
    """Whether all of an id's records of a day make one row, so that a label's time only names the day."""
    earliest: ClassVar[datetime | None] = None
    """Times before this come from a clock that was never set."""
    reads_bundles: ClassVar[bool] = False
    """Whether small files may come as one. `parse` must then call `weigh_whole_file` where it applies."""

    def __init__(self, source: InputFile) -> None:
        self.source, self.settings = source, source.settings
        self.own = source.settings.kind_settings
        self.hand_on: Callable[[pl.DataFrame], pl.DataFrame] = lambda records: records
        """Is given each chunk's records, and gives back those that are to stay in memory."""
        self._times, self.number_reader = TimeReader(source), NumberReader(source)
        self._features_named = pl.Series(dtype=pl.String)

    def layouts(self) -> LayoutSet:
        own_names = self.settings.columns.model_dump(exclude_none=True)
        return LayoutSet(
            self.known_layouts,
            own_names,
            headerless=self.headerless,
            partitions=partitions(self.source.file.name),
        )

    @abstractmethod
    def parse(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.DataFrame:
        """One record for each row of cells. The rows that are no good are told to the quarantine."""

    @classmethod
    def observations(cls, records: pl.DataFrame) -> pl.DataFrame:
        """The observations in records that are free of duplicates and contradictions."""
        return records

    @classmethod
    def parts(
        cls, records: pl.DataFrame, settings: InputSettings, day: date | None
    ) -> Iterator[pl.DataFrame]:
        """Cuts a day's records into parts that share no row, so that each can be worked on alone."""
        yield records

    @classmethod
    def origins(cls, records: pl.DataFrame) -> list[str]:
        """The devices that some records came from, for a warning. By default the files are named."""
        return []

    @classmethod
    def ids(cls, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.Series:
        """The ids, as both input files and label files spell them."""
        return cls.names(cells, quarantine, "id")

    def prepare(self, cells: pl.DataFrame) -> pl.DataFrame:
        """The cells as `parse` is to see them."""
        return cells

    def read(self) -> tuple[list[pl.DataFrame], pl.DataFrame]:
        """The records, chunk by chunk, and the rejected rows."""
        records, rejected = [], [REJECTED.to_frame()]
        for chunk in read_chunks(self.source, self.layouts()):
            rejected.append(chunk.malformed)
            if len(chunk.cells):
                may_be_guarded = self.source.delimiter and chunk.may_hold_apostrophes
                cells = _unguarded(chunk.cells) if may_be_guarded else chunk.cells
                constants = {role: pl.lit(value, pl.String) for role, value in self.source.constants.items()}
                cells = cells.with_columns(**constants) if constants else cells
                cells = self.prepare(with_date(cells))
                quarantine = QuarantineFilter(cells)
                records.append(self.hand_on(quarantine.accepted(self.parse(cells, quarantine))))
                rejected.append(quarantine.rejected())
        if not records and not any(map(len, rejected)):
            self.source.warn("holds no rows" if "format" in self.source.assumed else "is empty")
        return records, pl.concat(rejected)

    def headerless(self, rows: Sequence[Sequence[str]]) -> Sequence[str]:
        """Names the columns of a file without a header, from its first rows."""
        return self.settings.header

    @staticmethod
    def names(cells: pl.DataFrame, quarantine: QuarantineFilter, role: str) -> pl.Series:
        return quarantine.require(by_distinct(cells[role], names), role, NAME_FAULT)

    def numbers(self, cells: pl.DataFrame, quarantine: QuarantineFilter, role: str) -> pl.Series:
        values = self.number_reader.read(as_text(cells[role]), cells["line"])
        return quarantine.require(values, role, "is not a number")

    def count_features(self, features: pl.Series, noun: str, role: str) -> pl.Series:
        """Hands on the features that a chunk's lines name, unless the file has named too many."""
        self._features_named = pl.concat([self._features_named, distinct(features)]).unique()
        if len(self._features_named) > MAX_COLUMNS:
            raise self.source.refusal(
                f"names more than the limit of {MAX_COLUMNS:,} different {noun}s. Check that the column of "
                f"{noun}s holds no ids (see `columns.{role}`)."
            )
        return features

    def reject_totals(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> None:
        if as_text(cells["id"] if self.source.is_bundle else cells["id"].tail(1)).str.contains(_TOTALS).any():
            self.source.weigh_whole_file()
            quarantine.reject(cells["line"] == cells["line"][-1], "is a row of totals", "id")

    def times(
        self, cells: pl.DataFrame, quarantine: QuarantineFilter, role: str = "time", *, needed: bool = True
    ) -> pl.DataFrame:
        """`time`, and `second_time` where clocks showed it twice. Without such a column, the day's start."""
        if role not in cells.columns:
            self.source.assumed["times"] = "none; each row takes the start of its day"
            start = self.settings.day_span(self.source.day)[0] if self.source.day else None
            return pl.select(time=pl.repeat(start, len(cells), dtype=TIME))
        written = whole_times(cells, role)
        columns = [self.source.columns.get(each, "") for each in (role, "date", "hour")]
        zones = (
            split_zone(text)[1] for name in columns for text in (name, f" {self.source.units.get(name, '')}")
        )
        times = self._times.read(written, cells["line"], next(filter(None, zones), ""))
        if "skipped" in times.columns:
            reason = f"{role} does not exist in {self.settings.timezone}, where the clocks went forward"
            quarantine.reject(times.drop_in_place("skipped"), reason, role)
            if times["second_time"].null_count() == len(times):
                times = times.drop("second_time")
        if needed:
            quarantine.require(times["time"], role, TIME_FAULT)
        else:
            is_unread = times["time"].is_null() & ~quarantine.is_empty(role)
            quarantine.reject(is_unread, f"{role} {TIME_FAULT}", role)
        return times
