"""Says how the day went, and what consumers have not yet been told of."""

import logging
from datetime import date

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.ingest.landing import Listing
from fdesl_tasks.integrations.syncing import sync_mirrors
from fdesl_tasks.labels.intake import is_unchanged
from fdesl_tasks.night.closing import close_night
from fdesl_tasks.night.labels import ask
from fdesl_tasks.registry.entries import Day
from fdesl_tasks.registry.ledger import read_ledger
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
