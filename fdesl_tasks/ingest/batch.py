"""Gathers a day's files, and accounts for every row: accepted, quarantined or a duplicate."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.common import progress
from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest.names import LandedFile, is_data_file
from fdesl_tasks.ingest.quarantine import REJECTED
from fdesl_tasks.ingest.reader import FileReader
from fdesl_tasks.ingest.small_files import joined_where_small, read_bundled
from fdesl_tasks.ingest.source import SHOWN_CHARACTERS, InputFile

QUARANTINE = pl.Schema({"file": pl.String(), **REJECTED})
PLACE = ("file", "line")


@dataclass(frozen=True)
class ReadSummary:
    """What became of the rows of some files. `read` is `accepted + quarantined + duplicates`."""

    quarantine: pl.DataFrame
    """`file`, `line`, `reason` and `value`, for each row that was set aside."""
    read: int
    accepted: int
    quarantined: int
    duplicates: int
    warnings: tuple[str, ...]
    assumed: dict[str, dict[str, str]]
    """For each file, the format, units and zone that it was read with."""


@dataclass(frozen=True)
class Observations(ReadSummary):
    observations: pl.DataFrame
    """`id`, `time`, `feature`, `value`, and what the kind adds. Ids and features are categorical."""


class BatchReader:
    """The records of all files, in the order of their names. `file` is a record's place in `names`."""

    def __init__(
        self,
        reader: type[FileReader],
        files: Iterable[LandedFile],
        settings: InputSettings,
        day: date | None,
        divert: Callable[[pl.DataFrame], pl.DataFrame] = lambda records: records,
    ) -> None:
        """`divert` may take records away as they are read. It gives back the others, and only those count."""
        self.reader, self._settings, self._divert = reader, settings, divert
        data = sorted((f for f in files if is_data_file(f.name) and not f.is_manifest), key=lambda f: f.name)
        self.names = [file.name for file in data]
        self.sources: dict[int, InputFile] = {}
        self.warnings: list[str] = []
        self._quarantine = [QUARANTINE.to_frame()]
        self._duplicates = self._handed_over = 0
        chunks = self._read_files(joined_where_small(InputFile(file, settings, day) for file in data))
        self.records = pl.concat(chunks, how="diagonal", rechunk=False) if chunks else pl.DataFrame()
        self._read = len(self.records) + sum(map(len, self._quarantine))

    def _read_files(self, sources: Sequence[InputFile]) -> list[pl.DataFrame]:
        numbers = {name: number for number, name in enumerate(self.names)}
        self.sources = {numbers[name]: source for source in sources for name in source.names}
        chunks: dict[int, list[pl.DataFrame]] = {}
        """By the number of the first file in them."""
        with progress.task("reading files", len(self.names)) as task:
            for members, records in read_bundled(self.reader, sources):
                own = np.array([numbers[member.file.name] for member in members], np.uint32)
                chunks |= {number: [] for number in own.tolist()}
                chunks |= {number: list(map(self._divert, run)) for number, run in _runs(records, own)}
                task.done += len(members)
            for source in sources:
                if (first := numbers[source.file.name]) not in chunks:
                    chunks[first] = self._read_alone(source, [numbers[name] for name in source.names])
                    task.done += len(source.names)
        return [chunk for number in sorted(chunks) for chunk in chunks[number]]

    def _read_alone(self, source: InputFile, numbers: Sequence[int]) -> list[pl.DataFrame]:
        reader, files = self.reader(source), pl.Series(numbers, dtype=pl.UInt32)
        reader.hand_on = lambda chunk: self._divert(_placed(chunk, source, files))
        records, rejected = reader.read()
        if len(rejected):
            self._quarantine.append(_placed(rejected, source, pl.Series(source.names))[QUARANTINE.names()])
        # A reader with a `read` of its own may not have handed its records on.
        return [chunk if "file" in chunk.columns else _placed(chunk, source, files) for chunk in records]

    def absorb(
        self, names: Sequence[str], records: pl.DataFrame, quarantine: pl.DataFrame, warnings: Sequence[str]
    ) -> None:
        """Adds what another reader has read from files with later names."""
        if len(records):
            renumbered = records.with_columns(pl.col("file") + len(self.names))
            both = [self.records, renumbered] if len(self.records) else [renumbered]
            self.records = pl.concat(both, how="diagonal", rechunk=False)
        self.names += names
        self.warnings += warnings
        self._quarantine.append(quarantine)
        self._read += len(records) + len(quarantine)

    def observations(self, day: date | None) -> Iterator[pl.DataFrame]:
        """Gives up the records, without duplicates and contradictions."""
        reader, nothing = self.reader, self.reader.schema.to_frame()
        if self.records.is_empty():
            yield nothing
            return
        for part in reader.parts(self.records, self._settings, day):
            self.records = part
            self.drop_duplicates()
            if reader.key:
                self.reject_contradictions([name for name in reader.key if name in part.columns])
            records, self.records = self.records, self.records.clear()
            self._handed_over += len(records)
            yield reader.observations(records).select(nothing.columns) if len(records) else nothing

    def reject(self, failing: pl.Series, reason: str, value: pl.Expr) -> None:
        if not failing.any():
            return
        failing = failing.fill_null(False)
        names = pl.Series(self.names)
        self._quarantine.append(
            self.records.filter(failing).select(
                file=pl.lit(names).gather(pl.col("file")),
                line=pl.col("line").cast(pl.Int64),
                reason=pl.lit(reason),
                value=value.cast(pl.String).str.slice(0, SHOWN_CHARACTERS),
            )
        )
        self.records = self.records.filter(~failing)

    def drop_duplicates(self) -> None:
        """Keeps the first of the records that say exactly the same."""
        content = self.records.drop(PLACE)
        suspects = _sharing_a_hash(content)
        if len(suspects):
            is_first = content[suspects].select(pl.struct(pl.all()).is_first_distinct()).to_series()
            keep = np.ones(len(content), bool)
            keep[suspects] = is_first.to_numpy()
            self._duplicates += int((~is_first).sum())
            self.records = self.records.filter(keep)

    def reject_contradictions(self, key: Sequence[str]) -> None:
        """Records with one key may fill each other's gaps. If they disagree, none of them is trusted."""
        repeated = self.records[_sharing_a_hash(self.records.select(key))]
        others = [name for name in repeated.columns if name not in (*key, *PLACE, "time")]
        if len(repeated) and others:
            differ = pl.any_horizontal(pl.col(name).drop_nulls().n_unique() > 1 for name in others)
            disputed = repeated.group_by(key).agg(disputed=differ)
            marked = self.records.select(key).join(
                disputed, key, "left", nulls_equal=True, maintain_order="left"
            )
            self.reject(
                marked["disputed"],
                f"another row has the same {' and '.join(key)}, but other values",
                pl.col("id"),
            )

    def summary(self) -> ReadSummary:
        quarantine = pl.concat(self._quarantine).sort(*PLACE, maintain_order=True)
        sources = {source.file.name: source for source in self.sources.values()}.values()
        return ReadSummary(
            quarantine=quarantine,
            read=self._read,
            accepted=self._handed_over + len(self.records),
            quarantined=len(quarantine),
            duplicates=self._duplicates,
            warnings=(*(warning for source in sources for warning in source.warnings), *self.warnings),
            assumed={source.file.name: source.assumed for source in sources},
        )


def _placed(rows: pl.DataFrame, source: InputFile, files: pl.Series) -> pl.DataFrame:
    """Rows with their `file`, as one of `files` names it, and their `line` within it."""
    if not source.joined_names:
        return rows.with_columns(file=pl.lit(files[0], files.dtype))
    places, lines = source.places(rows["line"])
    return rows.with_columns(file=files.gather(places), line=lines)


def _runs(records: pl.DataFrame, numbers: NDArray[np.uint32]) -> Iterator[tuple[int, list[pl.DataFrame]]]:
    """Numbers the files of a bundle's records, and cuts the records wherever another file lies between."""
    files = numbers[records["file"].to_numpy()]
    records = records.with_columns(file=files)
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(files) > 1) + 1).tolist(), len(files)]):
        yield int(files[start]), [records[start:end]]


def _sharing_a_hash(frame: pl.DataFrame) -> NDArray[np.intp]:
    """The rows that may have a twin. Sorting hashes takes a fraction of the time and memory of `unique`."""
    if "time" in frame.columns and frame["time"].is_sorted():
        times = frame["time"].to_physical().to_numpy()
        repeats = np.flatnonzero(times[1:] == times[:-1])
        if len(repeats) < len(frame) // 8 and not frame["time"].has_nulls():  # twins have the same time
            alike = np.union1d(repeats, repeats + 1)
            return alike[_sharing_a_hash(frame[alike])] if len(alike) else alike
    hashes = frame.select(pl.exclude(pl.Categorical), pl.col(pl.Categorical).to_physical()).hash_rows()
    ordered = np.sort(hashes.to_numpy())
    shared = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    if shared.is_empty():
        return np.empty(0, np.intp)
    return np.flatnonzero(hashes.is_in(shared.implode()).to_numpy())
