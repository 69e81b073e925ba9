"""Closes the night: looks back for late files, updates the pages, and says how the day went."""

import logging
from datetime import date, timedelta

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.ingest.landing import Fingerprints, Listing, fetch
from fdesl_tasks.integrations.syncing import sync_mirrors
from fdesl_tasks.monitoring.docs import refresh_pages
from fdesl_tasks.registry.expiry import is_expiring
from fdesl_tasks.registry.failures import clear_failure
from fdesl_tasks.registry.label_intake import is_unchanged
from fdesl_tasks.registry.ledger import Day, Ledger, read_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.registry.transitions import record_changed_files
from fdesl_tasks.steps.ask import ask
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)


def report(stream: Stream, day: date) -> Day:
    """Fails if the training was put off, or on the night that first met unusable labels: after the scores."""
    ask(stream, day)
    ledger = close_night(stream, day)
    entry = ledger.days[day]
    log.info("%s: %s. The live model is %s.", day, entry.verdict, ledger.live or "still to come")
    for warning in entry.warnings:
        log.warning("%s", warning)
    for own_day, labels in ledger.labels.items():
        is_news = labels.problem_since == day
        if is_news and stream.labels and is_unchanged(stream, Listing.of(stream.labels, own_day), labels):
            raise DayFailedError(
                f"{labels.problem} {day} itself is done. The next night reads the labels again once "
                "they change."
            )
    if entry.accepted and entry.accepted.postponed and not ledger.is_old(day):
        raise DayFailedError(
            f"{entry.accepted.postponed} The live model has scored {day}. The next night trains again, "
            f"and so does `{stream.command_for(day)}`."
        )
    return entry


def close_night(stream: Stream, day: date) -> Ledger:
    """What every night does last, a failed one too. It also mends the pointers and mirrors after a crash."""
    ledger = read_ledger(stream.store)
    if day in ledger.failures:
        ledger = clear_failure(stream.store, day)
    earlier = (day - timedelta(days=back) for back in range(1, stream.settings.complete.watch_days + 1))
    watched = [past for past in earlier if past >= (ledger.first_day or day) and past not in ledger.forgotten]
    if changed := {past: now for past in watched if (now := _if_changed(stream, ledger, past))}:
        record_changed_files(stream.store, ledger, changed)
    accepted = ledger.accepted(day)
    ledger = publish(stream.store, {*(past for past in watched if past in accepted), *list(accepted)[:1]})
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
        or is_expiring(stream, ledger, day, listing)
    ):
        return None
    if read is None:
        return Fingerprints(listing=listing.stamp, content="")
    with fetch(listing) as fetched:
        return fetched.seen
