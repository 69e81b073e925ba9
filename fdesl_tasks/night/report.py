"""Closes the night: looks back for late files, updates the pages, and says how the day went."""

import logging
from datetime import date, timedelta
from typing import NoReturn

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.ingest.landing import Fingerprints, Listing, fetch
from fdesl_tasks.integrations.syncing import sync_mirrors
from fdesl_tasks.labels.intake import is_unchanged
from fdesl_tasks.monitoring.docs import refresh_pages
from fdesl_tasks.night.labels import ask
from fdesl_tasks.registry.changed_files import is_expiring
from fdesl_tasks.registry.entries import Day
from fdesl_tasks.registry.failures import clear_failure
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.registry.publishing import publish, unpublished
from fdesl_tasks.registry.results import Delivery
from fdesl_tasks.registry.transitions import record_changed_files, record_rejection
from fdesl_tasks.scoring.alternatives import try_live_model
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)


def report(stream: Stream, day: date) -> Day:
    """Fails if the training was put off, or on the night that first met unusable labels: after the scores."""
    ledger = close_night(stream, day, try_live_model(stream, ask(stream, day), day))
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


Event = dict[str, str]


def new_model(stream: Stream) -> Event | None:
    """What consumers have not yet been told of. An announcement may be repeated, but is never lost."""
    ledger = read_ledger(stream.store)
    if ledger.live is None or ledger.live == ledger.announced:
        return None
    return {"version": ledger.live, "model": stream.store.url(keys.ModelFiles(ledger.live).onnx)}


def new_scores(stream: Stream, day: date) -> Event | None:
    entry = read_ledger(stream.store).days[day]
    if entry.scores is None or entry.scores.run == entry.announced:
        return None
    manifest = stream.store.url(keys.manifest(keys.SCORES, day))
    # A consumer that the event starts must find the day in the table, or be able to tell that it is not.
    in_table = any(result.ok for result in sync_mirrors(stream, ["delta"]))
    return {
        **({"delta": str(stream.delta_location)} if in_table else {}),
        "day": str(day),
        "manifest": manifest,
        "model_version": entry.scores.version,
        "run": entry.scores.run,
    }
