"""Makes a day's records into rows: at once, or one partition at a time, in as many tasks.

The partitions' rows are merged into one order, so what is stored does not show how the day was divided.
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

import polars as pl

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.common.progress import track
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.batch import PLACE, BatchReader
from fdesl_tasks.ingest.landing import Listing
from fdesl_tasks.kinds import Kind, Vocabulary
from fdesl_tasks.kinds.reading import make_rows
from fdesl_tasks.night.shards import ScatteredDay, find_scattered, parts_of, tasks_for
from fdesl_tasks.rows.files import read_table, write_table
from fdesl_tasks.rows.merging import SortedRun, merged, write_stretches
from fdesl_tasks.rows.tables import Rows, Shape, stack
from fdesl_tasks.storage import records
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

_SUMMARY, _QUARANTINE = "partition.json", "quarantine.parquet"


class Tally(Frozen):
    """What became of some records."""

    shape: Shape
    read: int
    accepted: int
    duplicates: int
    warnings: tuple[str, ...]
    vocabulary: Vocabulary


class PartitionSummary(records.Record):
    account: Tally
    stretches: tuple[SortedRun, ...]


@dataclass(frozen=True)
class Built:
    tables: Iterable[Rows]
    """The rows in order. They may be read from the store as they are taken."""
    account: Tally
    quarantine: pl.DataFrame


Build = Callable[[BatchReader], Built]


def build_rows(
    kind: Kind,
    day: date,
    history: Sequence[pl.DataFrame],
    vocabulary: Vocabulary,
    reader: BatchReader,
    keep: Callable[[pl.DataFrame], None] | None = None,
) -> Built:
    """`keep` is given the observations, for kinds that look back."""
    tables, chosen = [], vocabulary
    for observations in reader.observations(day):
        table, chosen = make_rows(kind, observations, day, history, vocabulary)
        tables.append(table)
        if keep:
            keep(observations)
    shape, summary = Shape.stacked([Shape.of(table) for table in tables]), reader.summary()
    account = Tally(
        shape=shape.sorted() if kind.can_be_partitioned else shape,
        read=summary.read,
        accepted=summary.accepted,
        duplicates=summary.duplicates,
        warnings=summary.warnings,
        vocabulary=chosen,
    )
    return Built(tables, account, summary.quarantine)


def partition_tasks(stream: Stream, day: date) -> range:
    """The argument of `build_part` for each task, once all shards are read."""
    scattered = find_scattered(stream, day, Listing.of(stream.input, day))
    return tasks_for(len(scattered.partitions) if scattered else 0)


def build_part(stream: Stream, day: date, task: int) -> None:
    if scattered := find_scattered(stream, day, Listing.of(stream.input, day)):
        try:
            for number in parts_of(task, len(scattered.partitions)):
                _partition(scattered, number, partial(build_rows, stream.kind, day, [], {}))
        except InputError as error:
            log.warning("The day will be rejected. %s", error)


def join(scattered: ScatteredDay, build: Build) -> Built:
    """Builds, in turn, the partitions that no other task has built."""
    store, numbers = scattered.store, range(len(scattered.partitions))
    if len(numbers) == 1:
        whole = build(scattered.reader(scattered.partitions[0]))
        return _joined(scattered, whole.tables, [whole.account], [whole.quarantine])
    found = [_partition(scattered, number, build) for number in track(numbers, "making rows")]
    accounts = [summary.account for summary in found]
    is_sparse = Shape.stacked([account.shape for account in accounts]).is_mostly_empty
    tables = merged(store, [summary.stretches for summary in found], sparse=is_sparse)
    quarantines = [read_table(store, _key(scattered, number, _QUARANTINE)) for number in numbers]
    return _joined(scattered, tables, accounts, quarantines)


def _joined(
    scattered: ScatteredDay, tables: Iterable[Rows], parts: list[Tally], quarantines: list[pl.DataFrame]
) -> Built:
    warned = [shard.warnings for shard in scattered.shards] + [part.warnings for part in parts]
    account = Tally(
        shape=Shape.stacked([part.shape for part in parts]),
        read=sum(shard.read for shard in scattered.shards),
        accepted=sum(part.accepted for part in parts),
        duplicates=sum(part.duplicates for part in parts),
        warnings=tuple(dict.fromkeys(warning for own in warned for warning in own)),
        vocabulary=parts[0].vocabulary,
    )
    quarantine = pl.concat([*scattered.quarantines(), *quarantines]).sort(*PLACE, maintain_order=True)
    return Built(tables, account, quarantine)


def _partition(scattered: ScatteredDay, number: int, build: Build) -> PartitionSummary:
    store, key = scattered.store, _key(scattered, number, _SUMMARY)
    if found := records.find(store, key, PartitionSummary):
        stored = {entry.key for entry in store.list(_key(scattered, number, ""))}
        if stored.issuperset([_key(scattered, number, _QUARANTINE), *(each.key for each in found.stretches)]):
            return found
    built = build(scattered.reader(scattered.partitions[number]))
    rows, prefix = stack(list(built.tables)), _key(scattered, number, "rows-")
    stretches = write_stretches(store, prefix, rows, len(scattered.partitions))
    write_table(store, _key(scattered, number, _QUARANTINE), built.quarantine)
    records.save(store, key, summary := PartitionSummary(account=built.account, stretches=tuple(stretches)))
    return summary


def _key(scattered: ScatteredDay, number: int, name: str) -> str:
    return scattered.folder.partition(number, len(scattered.partitions), name)
