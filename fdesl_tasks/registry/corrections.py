"""What else a day's corrected files put out of date, for the kinds that look back or derive their labels."""

from datetime import date, timedelta

from fdesl_tasks.ingest.landing import Fingerprints
from fdesl_tasks.registry.label_intake import DERIVED
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.stream import Stream


def spread_correction(stream: Stream, ledger: Ledger, day: date, files: Fingerprints) -> Ledger:
    """To be called as a day is accepted with these files, before its entry changes."""
    entry = ledger.days.get(day)
    same = entry and entry.accepted and entry.seen and entry.seen.content == files.content
    return ledger if same else mark_dependants(stream, ledger, day)


def mark_dependants(stream: Stream, ledger: Ledger, day: date) -> Ledger:
    """Later rows whose window holds the day want a rerun. Labels derived from it are derived again."""
    back, ahead = (timedelta(days=n or 0) for n in (stream.kind.history_days, stream.kind.label_delay_days))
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
