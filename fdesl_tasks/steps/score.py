"""Gives a day its scores, and publishes them."""

import logging
from datetime import date

from fdesl_tasks.errors import ConflictError, DayFailedError, FdeslError
from fdesl_tasks.registry.controls import live_version
from fdesl_tasks.registry.labels import regraded
from fdesl_tasks.registry.ledger import Accepted, Day, Ledger, Scores, Unscored, read_ledger, update_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.steps.pages import refresh_pages
from fdesl_tasks.steps.scoring import Job, PartScorer
from fdesl_tasks.steps.watch import watch_earlier_days
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

# With this share of the rows blank to the model, nothing of its features has survived.
_NO_SURVIVORS = 0.95


def share_scoring(stream: Stream, day: date) -> list[tuple[str, int]]:
    """The arguments of `score_part` for each task of a big day. A day of one part needs none."""
    job, run_id = Job.due(read_ledger(stream.store), day), keys.new_id()
    return [(run_id, number) for number in range(job.rows.parts)] if job and job.rows.parts > 1 else []


def score_part(stream: Stream, day: date, run_id: str, number: int) -> None:
    ledger = read_ledger(stream.store)
    job = Job.due(ledger, day)
    if job and number < job.rows.parts and not _is_published(ledger.days[day], run_id):
        PartScorer(stream, job, run_id).leave_part(number)


def score(stream: Stream, day: date, shared_as: str | None = None) -> Scores | None:
    """The day's scores, made now or before. None while the stream has no model."""
    ledger = read_ledger(stream.store)
    rows, entry = _accepted(stream, ledger, day).rows, ledger.days[day]
    if entry.scored:
        return publish(stream.store, [day]).days[day].scores
    job = Job.due(ledger, day)
    if job is None:
        log.info("There is no model for %s, so it gets no scores.", day)
        _record(stream, day, entry, "no_model")
        return None

    run_id = shared_as if shared_as and not _is_published(entry, shared_as) else keys.new_id()
    scores = PartScorer(stream, job, run_id).finish(shared=run_id == shared_as)
    if scores.blind_rows >= _NO_SURVIVORS * rows.count:
        _record(stream, day, entry, "no_survivors")
        refresh_pages(stream, day, watch_earlier_days(stream, day))
        raise DayFailedError(
            f"{day} gets no scores: none of the features of {job.version} is left. Restore the old "
            "features, or land labels for the new ones."
        )
    log.info("Scored %d rows of %s with %s on %s.", rows.count, day, job.version, scores.device)
    return _record(stream, day, entry, scores)


def rescore(stream: Stream, day: date, version: str | None = None) -> Scores:
    """Scores a day again, by default with the live version. One that saw the day's labels is flagged."""
    ledger = read_ledger(stream.store)
    accepted = _accepted(stream, ledger, day)
    job = Job(day=day, rows=accepted.rows, accepted_run=accepted.run, version=version or live_version(ledger))
    scores = PartScorer(stream, job, keys.new_id()).finish()
    if scores.blind_rows >= _NO_SURVIVORS * job.rows.count:
        raise FdeslError(
            f"{job.version} reads none of the features of {day}. The day's scores are unchanged."
        )
    if _record(stream, day, ledger.days[day], scores) != scores:
        raise ConflictError(f"Another run scored {day} at the same time. Try again.")
    return scores


def _is_published(entry: Day, run_id: str) -> bool:
    """A task that is cleared long after its run must not write into what consumers read."""
    return entry.scores is not None and entry.scores.run == run_id


def _accepted(stream: Stream, ledger: Ledger, day: date) -> Accepted:
    accepted = ledger.accepted().get(day)
    if accepted is None or ledger.days[day].pruned:
        raise FdeslError(f"{day} has no stored rows. Run `{stream.command_for(day)}` first.")
    return accepted


def _record(stream: Stream, day: date, seen: Day, outcome: Scores | Unscored) -> Scores | None:
    def change(ledger: Ledger) -> Ledger:
        entry = ledger.days[day]
        if not entry.accepted or not seen.accepted or entry.accepted.rows != seen.accepted.rows:
            raise ConflictError(f"Another run replaced the rows of {day} while they were being scored.")
        if entry.scores != seen.scores:  # a racing run has scored the same rows
            return ledger
        scores, unscored = (outcome, None) if isinstance(outcome, Scores) else (entry.scores, outcome)
        live = entry.live if ledger.is_old(day) or entry.finished else ledger.live
        entry = entry.replace(accepted=entry.accepted.replace(unscored=unscored), scores=scores, live=live)
        return regraded(stream.store, ledger.with_day(day, entry), [day])

    update_ledger(stream.store, change)
    return publish(stream.store, [day]).days[day].scores
