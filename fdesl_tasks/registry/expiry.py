"""Tells a day whose landed files are expiring from one that has been corrected."""

from collections.abc import Sequence
from datetime import date

from fdesl_tasks.ingest.landing import Listing, SourceFile
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.results import IngestResult
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream


def is_expiring(stream: Stream, ledger: Ledger, day: date, listing: Listing) -> bool:
    """Whether files have only gone since the day was read, as have all those of the day before it.

    A lifecycle rule takes the oldest files first, one by one. What it has left is no correction.
    """
    entry, before = ledger.days.get(day), next(iter(ledger.accepted(day)), None)
    if not (before and entry and entry.accepted) or (entry.seen and entry.seen.listing == listing.stamp):
        return False
    read = IngestResult.find(stream.store, keys.Run(day, entry.accepted.run))
    return bool(read and has_only_lost(listing, read.sources) and not Listing.of(stream.input, before).files)


def has_only_lost(listing: Listing, read: Sequence[SourceFile]) -> bool:
    left = {(listing.landing.store.url(file.key), file.size) for file in listing.files.values()}
    return left < {(file.url, file.size) for file in read}
