"""Reads a day's files: into memory if they fit, and else into buckets by id, a shard of the files at a time.

A shard is named after the day's listing and the settings, so it is only ever used for the same files read in
the same way. If one is missing, `ingest` reads the files itself, and keeps the buckets on its own disk.
"""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.batch import QUARANTINE, BatchReader
from fdesl_tasks.ingest.landing import Fetched, Fingerprints, Listing, SourceFile, fetch
from fdesl_tasks.ingest.partitions import HELD_BYTES, Partition, Piece, Scatter, partitions_of
from fdesl_tasks.kinds.reading import partition_hashes, read_records
from fdesl_tasks.rows.files import read_table, write_table
from fdesl_tasks.storage import Store, keys, records
from fdesl_tasks.storage.local import LocalStore
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

_SUMMARY, _QUARANTINE = "shard.json", "quarantine.parquet"


class Shard(records.Record):
    """What one task read. Its quarantine lies beside this."""

    sources: dict[str, SourceFile]
    names: tuple[str, ...]
    """The files that its records' `file` counts."""
    pieces: tuple[Piece, ...]
    read: int
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class ScatteredDay:
    """A day's records, in the buckets that its shards have filled."""

    stream: Stream
    store: Store
    folder: keys.Run
    buckets: int
    shards: Sequence[Shard]

    @cached_property
    def partitions(self) -> list[Partition]:
        pieces = [piece for shard in self.shards for piece in shard.pieces]
        found = partitions_of(pieces, self.buckets) if self.stream.kind.can_be_partitioned else []
        return found or [Partition(0, self.buckets)]

    def reader(self, partition: Partition) -> BatchReader:
        """It has the partition's records. What the shards have set aside is not among them."""
        joined = read_records(self.stream.kind, [], self.folder.day)
        for shard in self.shards:
            joined.absorb(shard.names, partition.read(self.store, shard.pieces), QUARANTINE.to_frame(), ())
        return joined

    def quarantines(self) -> list[pl.DataFrame]:
        return [read_table(self.store, self.folder.shard(n, _QUARANTINE)) for n in range(len(self.shards))]


@dataclass(frozen=True)
class DayFiles:
    """A day's files, known by their content before they are parsed."""

    seen: Fingerprints
    sources: tuple[SourceFile, ...]
    read: Callable[[], BatchReader | ScatteredDay]


def ingest_part(stream: Stream, day: date, number: int) -> None:
    listing = Listing.of(stream.input, day)
    folder, shards = _folder(stream, day, listing), listing.shards(_shard_mb(stream, listing))
    if number >= len(shards) or _find_shard(stream.store, folder, number):
        return
    scatter = _scatter(stream, stream.store, folder, number, count_buckets(stream, listing))
    with fetch(shards[number]) as fetched:
        try:
            reader = _read(stream, day, fetched, scatter)
        except InputError as error:
            log.warning("The day will be rejected. %s", error)
            return
    _save_shard(stream.store, folder, number, fetched, reader, scatter)


def find_scattered(stream: Stream, day: date, listing: Listing) -> ScatteredDay | None:
    """None unless other tasks have read all the shards."""
    folder, count = _folder(stream, day, listing), count_shards(stream, listing)
    shards = [shard for number in range(count) if (shard := _find_shard(stream.store, folder, number))]
    if not count or len(shards) < count:
        return None
    return ScatteredDay(stream, stream.store, folder, count_buckets(stream, listing), shards)


@contextmanager
def open_day(stream: Stream, day: date, listing: Listing) -> Iterator[DayFiles]:
    if scattered := find_scattered(stream, day, listing):
        sources = {name: source for shard in scattered.shards for name, source in shard.sources.items()}
        yield DayFiles(listing.fingerprints(sources), tuple(sources.values()), lambda: scattered)
        return
    with fetch(listing) as fetched, TemporaryDirectory(prefix="fdesl-") as name:
        read = partial(_read_alone, stream, day, listing, fetched, LocalStore(Path(name)))
        yield DayFiles(fetched.seen, fetched.sources, read)


def _read_alone(
    stream: Stream, day: date, listing: Listing, fetched: Fetched, disk: Store
) -> BatchReader | ScatteredDay:
    folder, buckets = _folder(stream, day, listing), count_buckets(stream, listing)
    reader = _read(stream, day, fetched, scatter := _scatter(stream, disk, folder, 0, buckets))
    if not scatter.count:
        return reader
    return ScatteredDay(
        stream, disk, folder, buckets, [_save_shard(disk, folder, 0, fetched, reader, scatter)]
    )


def _scatter(stream: Stream, store: Store, folder: keys.Run, number: int, buckets: int) -> Scatter:
    hashing = partial(partition_hashes, stream.kind, folder.day) if stream.kind.can_be_partitioned else None
    return Scatter(store, folder.shard(number, "records-"), buckets, hashing)


def _read(stream: Stream, day: date, fetched: Fetched, scatter: Scatter) -> BatchReader:
    return read_records(stream.kind, fetched.files, day, scatter if stream.kind.can_be_partitioned else None)


def _save_shard(
    store: Store, folder: keys.Run, number: int, fetched: Fetched, reader: BatchReader, scatter: Scatter
) -> Shard:
    summary, taken = reader.summary(), scatter.count
    scatter.flush()
    later = len(scatter.pieces)
    for kept in reader.records.iter_slices(max(len(reader.records) // 4, HELD_BYTES // 1000)):
        scatter.add(kept)
    scatter.flush()
    shard = Shard(
        sources=dict(zip(fetched.paths, fetched.sources, strict=True)),
        names=tuple(reader.names),
        pieces=(*scatter.pieces[later:], *scatter.pieces[:later]),  # what the reader kept was read first
        read=summary.read + taken,
        warnings=summary.warnings,
    )
    write_table(store, folder.shard(number, _QUARANTINE), summary.quarantine)
    records.save(store, folder.shard(number, _SUMMARY), shard)
    return shard


def _find_shard(store: Store, folder: keys.Run, number: int) -> Shard | None:
    """One that `prune` has begun to remove is none."""
    if (shard := records.find(store, folder.shard(number, _SUMMARY), Shard)) is None:
        return None
    needed = [folder.shard(number, _QUARANTINE), *(piece.key for piece in shard.pieces)]
    return shard if {entry.key for entry in store.list(folder.shard(number, ""))}.issuperset(needed) else None


def _folder(stream: Stream, day: date, listing: Listing) -> keys.Run:
    settings = stream.settings
    grounds = [listing.stamp, settings.reading, _shard_mb(stream, listing), count_buckets(stream, listing)]
    return keys.Run(day, records.fingerprint(grounds))


MOST_TASKS = 256
"""Airflow maps at most 1,024 by default. Beyond this many, each task takes several parts."""


def _megabytes(listing: Listing) -> float:
    return sum(entry.size for entry in listing.files.values()) / 1e6


def _shard_mb(stream: Stream, listing: Listing) -> float:
    return max(stream.settings.split.ingest_mb, _megabytes(listing) / (MOST_TASKS - 1))


def count_buckets(stream: Stream, listing: Listing) -> int:
    """How many ways the records are divided by id as they are read."""
    megabytes = _megabytes(listing)
    count = math.ceil(megabytes / stream.settings.split.ingest_mb) if stream.kind.can_be_partitioned else 1
    return min(max(count, 1), MOST_TASKS)


def count_shards(stream: Stream, listing: Listing) -> int:
    """How many tasks read the files. A small day needs none, since `ingest` reads it."""
    count = len(listing.shards(_shard_mb(stream, listing)))
    return count if count > 1 or count_buckets(stream, listing) > 1 else 0


def tasks_for(parts: int) -> range:
    """One part needs no task of its own."""
    return range(min(parts, MOST_TASKS) if parts > 1 else 0)


def parts_of(task: int, parts: int) -> range:
    return range(task, parts, MOST_TASKS)
