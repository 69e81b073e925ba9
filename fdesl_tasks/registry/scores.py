"""Which version scores a day, and the ledger's change that publishes the scores."""

from datetime import date

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.errors import ConflictError
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.registry.companions import Companion, Companions
from fdesl_tasks.registry.entries import Day, Scores, StoredRows, Unscored
from fdesl_tasks.registry.ledger import Ledger, Regrade, update_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.storage import Store, keys, records


class ScoringJob(Frozen):
    """Which rows are to be scored, and by what."""

    day: date
    rows: StoredRows
    accepted_run: str
    version: str
    faults: tuple[SensorFault, ...] = ()
    companion: Companion | None = None


class ScoresCopy(records.Record):
    """Kept beside the ledger, for `fdesl repair`."""

    scores: Scores


def job_due(ledger: Ledger, day: date) -> ScoringJob | None:
    """None if the day has its scores, had them pruned, or has no model. An old day keeps its model."""
    entry = ledger.days[day]
    its_own = entry.scores.version if entry.scores else ledger.trusted_on(day)
    version = its_own if ledger.is_old(day) else ledger.live
    if entry.scored or version is None or version in ledger.retired or (entry.scores and entry.scores.pruned):
        return None
    return job_for(ledger, day, version)


def job_for(ledger: Ledger, day: date, version: str) -> ScoringJob:
    accepted = ledger.accepted()[day]
    return ScoringJob(
        day=day,
        rows=accepted.rows,
        accepted_run=accepted.run,
        version=version,
        faults=accepted.faults,
        companion=Companions(ledger).on(day, version),
    )


def publish_scores(
    store: Store, day: date, seen: Day, outcome: Scores | Unscored, regrade: Regrade
) -> Scores | None:
    """Records the scores, or why there are none. `seen` is the day's entry when scoring began."""

    def change(ledger: Ledger) -> Ledger:
        entry = ledger.days[day]
        if not entry.accepted or not seen.accepted or entry.accepted.rows != seen.accepted.rows:
            raise ConflictError(f"Another run replaced the rows of {day} while they were being scored.")
        if entry.scores != seen.scores:  # a racing run has scored the same rows
            return ledger
        scores, unscored = (outcome, None) if isinstance(outcome, Scores) else (entry.scores, outcome)
        live = entry.live if ledger.is_old(day) or entry.finished else ledger.live
        revision = None if entry.accepted.faults == seen.accepted.faults else entry.accepted.revision
        accepted = entry.accepted.replace(unscored=unscored, revision=revision)
        entry = entry.replace(accepted=accepted, scores=scores, live=live)
        return regrade(ledger.with_day(day, entry), [day])

    if isinstance(outcome, Scores):
        records.save(store, keys.Run(day, outcome.rows.run).figures(outcome.run), ScoresCopy(scores=outcome))
    update_ledger(store, change)
    return publish(store, [day]).days[day].scores
