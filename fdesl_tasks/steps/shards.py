"""Divides the reading of a big day's files between tasks.

A shard is named after the day's listing and the settings, so it is only ever used for the same files read in
the same way. If one is missing, `ingest` reads the files itself.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest import BatchReader
from fdesl_tasks.ingest.landing import Fingerprints, Listing, SourceFile, fetch
from fdesl_tasks.storage import keys, records
from fdesl_tasks.storage.tables import read_table, write_table
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

_SUMMARY, _RECORDS, _QUARANTINE = "share.json", "records.parquet", "quarantine.parquet"


class Shard(records.Record):
    """What one task read. Its records and its quarantine lie beside this."""

    sources: dict[str, SourceFile]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class DayFiles:
    """A day's files, known by their content before they are parsed."""

    seen: Fingerprints
    sources: tuple[SourceFile, ...]
    read: Callable[[], BatchReader]


def ingest_part(stream: Stream, day: date, number: int) -> None:
    listing = Listing.of(stream.input, day)
    run, shards = _folder(stream, day, listing), listing.shards(stream.settings.split.ingest_mb)
    if number >= len(shards) or stream.store.get(run.shard(number, _SUMMARY)):
        return
    with fetch(shards[number]) as fetched:
        try:
            reader = stream.kind.read_records(fetched.files, day)
        except InputError as error:
            log.warning("The day will be rejected. %s", error)
            return
    summary, sources = reader.summary(), dict(zip(fetched.paths, fetched.sources, strict=True))
    write_table(stream.store, run.shard(number, _RECORDS), reader.records)
    write_table(stream.store, run.shard(number, _QUARANTINE), summary.quarantine)
    records.save(stream.store, run.shard(number, _SUMMARY), Shard(sources=sources, warnings=summary.warnings))


@contextmanager
def open_day(stream: Stream, day: date, listing: Listing) -> Iterator[DayFiles]:
    """From the shards, if other tasks have read them all, else from the files."""
    store, run = stream.store, _folder(stream, day, listing)
    count = len(listing.shards(stream.settings.split.ingest_mb))
    found = (records.find(store, run.shard(number, _SUMMARY), Shard) for number in range(count) if count > 1)
    shards = list(filter(None, found))

    def join() -> BatchReader:
        joined = stream.kind.read_records([], day)
        for number, shard in enumerate(shards):
            read, quarantine = (
                read_table(store, run.shard(number, name)) for name in (_RECORDS, _QUARANTINE)
            )
            joined.absorb(list(shard.sources), read, quarantine, shard.warnings)
        return joined

    if len(shards) == count:
        sources = {name: source for shard in shards for name, source in shard.sources.items()}
        yield DayFiles(listing.fingerprints(sources), tuple(sources.values()), join)
    else:
        with fetch(listing) as fetched:
            yield DayFiles(
                fetched.seen, fetched.sources, lambda: stream.kind.read_records(fetched.files, day)
            )


def _folder(stream: Stream, day: date, listing: Listing) -> keys.Run:
    settings = stream.settings
    return keys.Run(day, records.fingerprint([listing.stamp, settings.reading, settings.split.ingest_mb]))
