"""Shares the reading of a big day's files between tasks.

A share is named after the day's listing and the settings, so it is only ever used for the same files read in
the same way. If one is missing, `ingest` reads the files itself.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest import BatchReader
from fdesl_tasks.registry.cards import Source
from fdesl_tasks.registry.ledger import Seen
from fdesl_tasks.steps.landing import Listing, fetch
from fdesl_tasks.steps.notes import Share
from fdesl_tasks.storage import keys, records
from fdesl_tasks.storage.tables import read_table, write_table
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

_NOTE, _RECORDS, _QUARANTINE = "share.json", "records.parquet", "quarantine.parquet"


@dataclass(frozen=True)
class Delivery:
    """A day's files, known by their content before they are parsed."""

    seen: Seen
    sources: tuple[Source, ...]
    read: Callable[[], BatchReader]


def ingest_part(stream: Stream, day: date, number: int) -> None:
    listing = Listing.of(stream.input, day)
    run, shares = _place(stream, day, listing), listing.shares(stream.settings.split.ingest_mb)
    if number >= len(shares) or stream.store.get(run.shard(number, _NOTE)):
        return
    with fetch(shares[number]) as fetched:
        try:
            read = stream.kind.read_records(fetched.files, day)
        except InputError as error:
            log.warning("The day will be rejected. %s", error)
            return
    account = read.summary()
    write_table(stream.store, run.shard(number, _RECORDS), read.records)
    write_table(stream.store, run.shard(number, _QUARANTINE), account.quarantine)
    sources = dict(zip(fetched.paths, fetched.sources, strict=True))
    records.save(stream.store, run.shard(number, _NOTE), Share(sources=sources, warnings=account.warnings))


@contextmanager
def delivery(stream: Stream, day: date, listing: Listing) -> Iterator[Delivery]:
    """From the shares, if other tasks have read them all, else from the files."""
    store, run = stream.store, _place(stream, day, listing)
    count = len(listing.shares(stream.settings.split.ingest_mb))
    shares = [
        found
        for number in range(count)
        if count > 1 and (found := records.find(store, run.shard(number, _NOTE), Share))
    ]

    def join() -> BatchReader:
        joined = stream.kind.read_records([], day)
        for number, share in enumerate(shares):
            read, quarantine = (
                read_table(store, run.shard(number, name)) for name in (_RECORDS, _QUARANTINE)
            )
            joined.absorb(list(share.sources), read, quarantine, share.warnings)
        return joined

    if len(shares) == count:
        sources = {name: source for share in shares for name, source in share.sources.items()}
        yield Delivery(listing.seen(sources), tuple(sources.values()), join)
    else:
        with fetch(listing) as fetched:
            yield Delivery(
                fetched.seen, fetched.sources, lambda: stream.kind.read_records(fetched.files, day)
            )


def _place(stream: Stream, day: date, listing: Listing) -> keys.Run:
    settings = stream.settings
    return keys.Run(day, records.fingerprint([listing.stamp, settings.reading, settings.split.ingest_mb]))
