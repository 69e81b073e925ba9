"""Tells a day whose landed files are expiring from one that has been corrected."""

from datetime import date

from fdesl_tasks.ingest.landing import Listing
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
    left = {(stream.input.store.url(file.key), file.size) for file in listing.files.values()}
    has_only_lost = read is not None and left < {(file.url, file.size) for file in read.sources}
    return has_only_lost and not Listing.of(stream.input, before).files
