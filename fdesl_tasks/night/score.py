"""Gives a day its scores, and publishes them."""

import logging
from datetime import date
from functools import partial

from fdesl_tasks.errors import ConflictError, DayFailedError, FdeslError, ModelError
from fdesl_tasks.labels.requests import publish_request, request_due
from fdesl_tasks.labels.stored import regraded
from fdesl_tasks.night.closing import close_night
from fdesl_tasks.night.shards import parts_of, tasks_for
from fdesl_tasks.registry.controls import live_version, refuse_retired
from fdesl_tasks.registry.entries import Accepted, Day, Scores, Unscored
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.registry.revisions import drop_revision, version_after_revision
from fdesl_tasks.registry.scores import job_due, job_for, publish_scores
from fdesl_tasks.scoring.alternatives import try_old_model
from fdesl_tasks.scoring.day import ScoreWriter
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

# With this share of the rows blank to the model, nothing of its features has survived.
_NO_SURVIVORS = 0.95


def scoring_shards(stream: Stream, day: date) -> list[tuple[str, int]]:
    """The arguments of `score_part` for each task of a big day. A day of one part needs none."""
    job, run_id = job_due(read_ledger(stream.store), day), keys.new_id()
    return [(run_id, number) for number in tasks_for(job.rows.parts)] if job else []


def score_part(stream: Stream, day: date, run_id: str, number: int) -> None:
    ledger = read_ledger(stream.store)
    job = job_due(ledger, day)
    if job and not _is_published(ledger.days[day], run_id):
        writer = ScoreWriter(stream, job, run_id)
        for part in parts_of(number, job.rows.parts):
            writer.write_shard(part)


def score(stream: Stream, day: date, sharded_as: str | None = None) -> Scores | None:
    """The day's scores, made now or before. None while the stream has no model.

    Days whose sensor faults have been revised are scored again too.
    """
    ledger = read_ledger(stream.store)
    revised = [
        past for past, found in ledger.stored().items() if found.revision and ledger.days[past].finished
    ]
    for other in revised:
        _score_revised(stream, ledger, other)
    return _score(stream, read_ledger(stream.store) if revised else ledger, day, sharded_as)


def _score_revised(stream: Stream, ledger: Ledger, day: date) -> None:
    """A day that no model can score keeps what it has. One that fails stays stale, for the next night."""
    entry = ledger.days[day]
    wants_scores = not entry.scores.pruned if entry.scores else ledger.accepted()[day].unscored != "no_model"
    share = stream.settings.features.change_share
    version = version_after_revision(stream.store, ledger, day, share) if wants_scores else None
    try:
        if version and (scores := _scored_again(stream, ledger, day, version)):
            _replace(stream, ledger, day, scores)
        else:
            drop_revision(stream.store, day)
    except (ModelError, ConflictError) as error:
        log.warning("%s is not scored again: %s", day, error)


def _score(stream: Stream, ledger: Ledger, day: date, sharded_as: str | None) -> Scores | None:
    store = stream.store
    rows, entry = _accepted(stream, ledger, day).rows, ledger.days[day]
    if entry.scored:
        return publish(store, [day]).days[day].scores
    job = job_due(ledger, day)
    if job is None:
        log.info("There is no model for %s, so it gets no scores.", day)
        _publish(store, day, entry, "no_model")
        return None

    run_id = sharded_as if sharded_as and not _is_published(entry, sharded_as) else keys.new_id()
    scores = ScoreWriter(stream, job, run_id).finish(ledger, sharded=run_id == sharded_as)
    if _has_no_survivors(scores):
        _publish(store, day, entry, "no_survivors")
        if cause := request_due(stream, read_ledger(store), day):
            publish_request(stream, day, cause, stream.settings.labelling.rows)
        close_night(stream, day, read_ledger(store))
        raise DayFailedError(
            f"{day} gets no scores: none of the features of {job.version} is left. Restore the old "
            "features, or land labels for the new ones."
        )
    log.info("Scored %d rows of %s with %s on %s.", rows.count, day, job.version, scores.device)
    published = _publish(store, day, entry, scores)
    try_old_model(stream, day)
    return published


def rescore(stream: Stream, day: date, version: str | None = None) -> Scores:
    """Scores a day again, by default with the live version. One that saw the day's labels is flagged."""
    ledger = read_ledger(stream.store)
    _accepted(stream, ledger, day)
    chosen = version or live_version(ledger)
    refuse_retired(ledger, chosen)
    if (scores := _scored_again(stream, ledger, day, chosen)) is None:
        raise FdeslError(f"{chosen} reads none of the features of {day}. The day's scores are unchanged.")
    had = ledger.days[day].scores
    if not version and scores.impaired and had and not had.impaired and had.version in ledger.lineage:
        raise FdeslError(
            f"{chosen} relies on features that {day} lacks, and {had.version}, which scored it, does "
            "not. The day's scores are unchanged. Choose one of them with --version."
        )
    return _replace(stream, ledger, day, scores)


def _scored_again(stream: Stream, ledger: Ledger, day: date, version: str) -> Scores | None:
    """None if the version cannot read the day."""
    scores = ScoreWriter(stream, job_for(ledger, day, version), keys.new_id()).finish(ledger)
    return None if _has_no_survivors(scores) else scores


def _has_no_survivors(scores: Scores) -> bool:
    return scores.blind_rows >= _NO_SURVIVORS * scores.rows.count


def _replace(stream: Stream, ledger: Ledger, day: date, scores: Scores) -> Scores:
    if _publish(stream.store, day, ledger.days[day], scores) != scores:
        raise ConflictError(f"Another run scored {day} at the same time. Try again.")
    log.info("Scored %s again, with %s.", day, scores.version)
    return scores


def _publish(store: Store, day: date, seen: Day, outcome: Scores | Unscored) -> Scores | None:
    return publish_scores(store, day, seen, outcome, partial(regraded, store))


def _is_published(entry: Day, run_id: str) -> bool:
    """A task that is cleared long after its run must not write into what consumers read."""
    return entry.scores is not None and entry.scores.run == run_id


def _accepted(stream: Stream, ledger: Ledger, day: date) -> Accepted:
    if (accepted := ledger.stored().get(day)) is None:
        raise FdeslError(f"{day} has no stored rows. Run `{stream.command_for(day)}` first.")
    return accepted
