"""Notices files that landed, or were rewritten, after their day was read."""

import logging
from datetime import date, timedelta

from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry.ledger import Day, Ledger, Seen, read_ledger, update_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.steps.landing import Listing, fetch
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)


def watch_earlier_days(stream: Stream, day: date) -> Ledger:
    """Marks the days whose files have changed as stale, and mends any pointer that a crash left behind."""
    ledger = read_ledger(stream.store)
    earlier = (day - timedelta(days=back) for back in range(1, stream.settings.complete.watch_days + 1))
    watched = [past for past in earlier if past >= (ledger.first_day or day)]
    found = {past: now for past in watched if (now := _looks(stream, past, ledger.days.get(past)))}

    def change(newest: Ledger) -> Ledger:
        for past, now in found.items():
            entry = newest.days.get(past) or Day(verdict=Verdict.NO_DATA, live=newest.live_on(past))
            read = ledger.days[past].seen if past in ledger.days else None
            if entry.seen == read:  # else a rerun has read the day since
                same = read is not None and read.content == now.content
                newest = newest.with_day(
                    past, entry.replace(seen=now, stale=False) if same else entry.replace(stale=True)
                )
        return newest

    if found:
        update_ledger(stream.store, change)
    accepted = ledger.accepted(day)
    ledger = publish(stream.store, {*(past for past in watched if past in accepted), *list(accepted)[:1]})
    for past in found:
        if ledger.days[past].stale:
            log.warning("The files of %s have changed. Run `%s`.", past, stream.command_for(past))
    return ledger


def _looks(stream: Stream, day: date, entry: Day | None) -> Seen | None:
    """How a day's files look now, or None if nothing suggests a change."""
    listing = Listing.of(stream.input, day)
    read = entry.seen if entry else None
    if not listing.files or (read and read.listing == listing.stamp):
        return None
    if read is None:
        return Seen(listing=listing.stamp, content="")
    with fetch(listing) as fetched:
        return fetched.seen
