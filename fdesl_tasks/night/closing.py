"""What every night does last: looks back for late files, and updates the pointers, pages and mirrors."""

import logging
from datetime import date, timedelta
from typing import NoReturn

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.ingest.landing import Fingerprints, Listing, fetch
from fdesl_tasks.integrations.syncing import sync_mirrors
from fdesl_tasks.monitoring.docs import refresh_pages
from fdesl_tasks.registry.changed_files import is_expiring
from fdesl_tasks.registry.failures import clear_failure
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.publishing import publish, unpublished
from fdesl_tasks.registry.results import Delivery
from fdesl_tasks.registry.transitions import record_changed_files, record_rejection
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)


def close_night(stream: Stream, day: date, ledger: Ledger) -> Ledger:
    """What every night does last, a failed one too. It also mends the pointers and mirrors after a crash."""
    if day in ledger.failures or day in ledger.running:
        ledger = clear_failure(stream.store, day)
    earlier = (day - timedelta(days=back) for back in range(1, stream.settings.complete.watch_days + 1))
    watched = [past for past in earlier if past >= (ledger.first_day or day) and past not in ledger.forgotten]
    if changed := {past: now for past in watched if (now := _if_changed(stream, ledger, past))}:
        ledger = record_changed_files(stream.store, ledger, changed)
    accepted = ledger.accepted(day)
    recent = {*(past for past in watched if past in accepted), *list(accepted)[:1]}
    spans = [labels.covers for labels in ledger.labels.values() if labels.counts_from in {day, *recent}]
    recent |= {
        past for past in accepted if any(first <= past <= last for first, last in spans)
    }  # for their flags
    ledger = publish(stream.store, unpublished(stream.store, ledger, recent))
    for past in changed:
        if ledger.days[past].stale:
            log.warning("The files of %s have changed. Run `%s`.", past, stream.command_for(past))
    refresh_pages(stream, ledger, day)
    sync_mirrors(stream)
    return ledger


def _if_changed(stream: Stream, ledger: Ledger, day: date) -> Fingerprints | None:
    """The fingerprints of a day's files, or None if their listing suggests no change."""
    listing, read = Listing.of(stream.input, day), ledger.days[day].seen if day in ledger.days else None
    if (
        not listing.files
        or (read and read.listing == listing.stamp)
        or is_expiring(stream.store, ledger, day, listing)
    ):
        return None
    if read is None:
        return Fingerprints(listing=listing.stamp, content="")
    with fetch(listing) as fetched:
        return fetched.seen


def reject(stream: Stream, run: keys.Run, files: Delivery, reasons: tuple[str, ...]) -> NoReturn:
    close_night(stream, run.day, record_rejection(stream.store, run, files, reasons))
    raise DayFailedError(
        f"{run.day} is rejected. {' '.join(reasons)} Mend the files or the suite, then run "
        f"`{stream.command_for(run.day)}`."
    )
