"""What follows when a day's landed files change: they expire, or a correction outdates other days."""

from collections.abc import Sequence
from datetime import date, timedelta

from fdesl_tasks.ingest.landing import Fingerprints, Listing, SourceFile
from fdesl_tasks.kinds import Kind
from fdesl_tasks.registry.entries import DERIVED
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.results import IngestResult
from fdesl_tasks.storage import Store, keys


def spread_correction(kind: Kind, ledger: Ledger, day: date, files: Fingerprints) -> Ledger:
    """To be called as a day is accepted with these files, before its entry changes."""
    entry = ledger.days.get(day)
    same = entry and entry.accepted and entry.seen and entry.seen.content == files.content
    return ledger if same else mark_dependants(kind, ledger, day)


def mark_dependants(kind: Kind, ledger: Ledger, day: date) -> Ledger:
    """Later rows whose window holds the day want a rerun. Labels derived from it are derived again."""
    back, ahead = (timedelta(days=n or 0) for n in (kind.history_days, kind.label_delay_days))
    days = {
        later: ledger.days[later].replace(outdated_by=ledger.days[later].outdated_by or day)
        for later in ledger.stored()
        if day < later <= day + back
    }
    labels = {
        own: found.replace(reading="")
        for own, found in ledger.labels.items()
        if found.seen.listing == DERIVED and own - back <= day < own + ahead
    }
    return ledger.replace(days=ledger.days | days, labels=ledger.labels | labels)


def is_expiring(store: Store, ledger: Ledger, day: date, listing: Listing) -> bool:
    """Whether files have only gone since the day was read, as have all those of the day before it.

    A lifecycle rule takes the oldest files first, one by one. What it has left is no correction.
    """
    entry, before = ledger.days.get(day), next(iter(ledger.accepted(day)), None)
    if not (before and entry and entry.accepted) or (entry.seen and entry.seen.listing == listing.stamp):
        return False
    read = IngestResult.find(store, keys.Run(day, entry.accepted.run))
    return bool(
        read and has_only_lost(listing, read.sources) and not Listing.of(listing.landing, before).files
    )


def has_only_lost(listing: Listing, read: Sequence[SourceFile]) -> bool:
    left = {(listing.landing.store.url(file.key), file.size) for file in listing.files.values()}
    return left < {(file.url, file.size) for file in read}
