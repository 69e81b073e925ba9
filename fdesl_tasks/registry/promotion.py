"""The ledger's change for an accepted day: its verdict, feature state, labels and model, in one write."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from itertools import pairwise, takewhile

from fdesl_tasks.errors import ConflictError
from fdesl_tasks.registry.changed_files import spread_correction
from fdesl_tasks.registry.entries import Accepted, Approval, Attempt, Day
from fdesl_tasks.registry.ledger import Ledger, Regrade, update_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.registry.results import (
    Detection,
    GateDecision,
    IngestResult,
    Plan,
    Preconditions,
)
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream


@dataclass(frozen=True)
class Candidate:
    plan: Plan
    decision: GateDecision
    approval: Approval | None = None

    def attempt(self, parent: str | None) -> Attempt:
        """As if nothing kept it from going live."""
        plan, approval = self.plan, self.approval
        return Attempt(
            version=plan.version,
            method=plan.method,
            outcome="beside" if self.plan.for_pilot else "promoted",
            for_pilot=self.plan.for_pilot,
            reasons=(*([approval.words] if approval else []), *self.decision.reasons),
            parent=parent,
            current_rows=plan.current_rows,
            optional=plan.optional,
            approval=approval,
        )


def record_verdict(
    stream: Stream,
    run: keys.Run,
    batch: IngestResult,
    detection: Detection,
    candidate: Candidate | None,
    warnings: tuple[str, ...],
    postponed: str | None,
    check_order: Callable[[Ledger], None],
    regrade: Regrade,
) -> Ledger:
    """`check_order` raises if an earlier day has become due. `regrade` also brings in tonight's labels."""
    day, source = run.day, batch.rows.source

    def change(ledger: Ledger) -> Ledger:
        ledger = spread_correction(stream.kind, ledger.without_wait(day), day, batch.seen)
        entry = (ledger.days.get(day) or Day(verdict=detection.verdict)).replace(
            verdict=detection.verdict,
            reasons=detection.reasons,
            seen=batch.seen,
            counts=batch.counts,
            stale=False,
            faulty=(),
            outdated_by=None,
        )
        own = entry.accepted
        makes_up = bool(
            own and (own.revision or (own.postponed and not postponed)) and not ledger.is_old(day)
        )
        if own and (own.rows.source, own.verdict) == (source, detection.verdict) and not makes_up:
            # The work is done already: by an earlier run, by a racing one, or by this one's own lost write.
            same = own.replace(complete=not batch.missing, rows=batch.rows if entry.pruned else own.rows)
            kept = entry.warnings if entry.run == own.run and same == own else warnings
            return ledger.with_day(
                day, entry.replace(accepted=same, run=own.run, warnings=kept, pruned=False)
            )

        if own and own.run == run.id:  # its training task was cleared, so its scores are due again
            entry = entry.replace(scores=entry.scores and entry.scores.replace(accepted_run=""))
        elif Preconditions.of(ledger, day) != detection.basis:
            raise ConflictError(
                f"Another run changed the stream during this one. Run `{stream.command_for(day)}` again."
            )
        if not batch.forced:
            check_order(ledger)
        state_run, attempt = (own.state_run, own.attempt) if own else (None, None)
        if not detection.basis.old:
            earlier = attempt.version if attempt else None
            state_run, ledger = run.id, _recall(ledger, day, detection)
            attempt = _outcome(stream, ledger, candidate, detection, earlier) if candidate else None
            ledger = _move_live(ledger, day, candidate, attempt, detection.parent, earlier)
            ledger = _reopen_later_days(ledger, day)
        notes = warnings if own or not detection.basis.old else (*warnings, _why_old(ledger, day))
        accepted = Accepted(
            run=run.id,
            verdict=detection.verdict,
            rows=batch.rows,
            complete=not batch.missing,
            state_run=state_run,
            grounds=detection.grounds,
            drift=detection.drift,
            faults=detection.faults,
            attempt=attempt,
            postponed=postponed,
            rollout=detection.rollout,
        )
        live = detection.parent if detection.recalled else ledger.live_on(day)
        live = live if detection.basis.old else ledger.live
        entry = entry.replace(accepted=accepted, run=run.id, warnings=notes, live=live, pruned=False)
        return regrade(ledger.with_day(day, entry), [day])

    update_ledger(stream.store, change)
    return publish(stream.store)


def starting_version(ledger: Ledger, day: date) -> str | None:
    """A day that is done again starts from where it started before, not from its own model."""
    is_old, own = ledger.is_old(day), ledger.accepted().get(day)
    if not is_old and (displaced := displaced_on(ledger, day)):
        return displaced
    live = ledger.live_on(day) if is_old else ledger.live
    return own.attempt.parent if own and own.attempt and own.attempt.version == live else live


def displaced_on(ledger: Ledger, day: date) -> str | None:
    """The version in whose place the day recalled another, unless the live one has moved on since."""
    own = takewhile(lambda pair: pair[1].day == day, reversed(list(pairwise(ledger.history))))
    displaced = [before.version for before, move in own if move.action == "recall"]
    return displaced[-1] if displaced else None


def _recall(ledger: Ledger, day: date, detection: Detection) -> Ledger:
    """Makes the model live that the day starts from. A corrected day may so undo its own recall."""
    if ledger.pinned or detection.parent == ledger.live:
        return ledger
    if detection.recalled:
        return ledger.moved("recall", detection.parent, " ".join(detection.reasons), day)
    if detection.parent and detection.parent == displaced_on(ledger, day):
        return ledger.moved("recall", detection.parent, "The day's input has been corrected.", day)
    return ledger


def _why_old(ledger: Ledger, day: date) -> str:
    later = min(other for other, found in ledger.accepted().items() if other > day and found.state_run)
    return (
        f"{day} counts as an old day, since {later} has been run: it takes in no labels and trains nothing."
    )


def _outcome(
    stream: Stream, ledger: Ledger, candidate: Candidate, detection: Detection, earlier: str | None
) -> Attempt:
    """What becomes of the candidate. `earlier` is that of an earlier run of the same day."""
    plan, attempt = candidate.plan, candidate.attempt(detection.parent).replace(moves=len(ledger.history))
    if not candidate.decision.passed or attempt.fate == "declined":
        return attempt.replace(outcome="refused")
    if plan.version == ledger.live:
        return attempt
    if ledger.pinned:
        why = f"{ledger.live} was pinned."
    elif plan.version == earlier and any(
        before.version == earlier and move.action == "rollback" for before, move in pairwise(ledger.history)
    ):
        why = "This very version has been rolled back."
    elif ledger.live not in {detection.parent, earlier}:
        why = "The live model was changed during the run."
    elif stream.settings.gate.approval and not candidate.approval:
        why = "Nobody has approved it."
    else:
        return attempt
    return attempt.replace(outcome="held", reasons=(why, *attempt.reasons))


def _move_live(
    ledger: Ledger,
    day: date,
    candidate: Candidate | None,
    attempt: Attempt | None,
    parent: str | None,
    earlier: str | None,
) -> Ledger:
    if candidate and attempt and attempt.outcome == "promoted":
        if attempt.version == ledger.live:
            return ledger
        return ledger.moved(
            "promote", attempt.version, " ".join((candidate.plan.cause, *attempt.reasons)), day
        )
    if parent and not ledger.pinned and ledger.live == earlier:
        return ledger.moved("revert", parent, "The input that it was trained on has been corrected.", day)
    return ledger


def _reopen_later_days(ledger: Ledger, day: date) -> Ledger:
    """After a day that came late: later ones follow its model, and degraded ones want a new verdict."""
    later = {
        other: entry.replace(
            live=ledger.live,
            accepted=entry.accepted and entry.accepted.replace(state_run=None),
            stale=entry.stale or bool(entry.accepted),
        )
        for other, entry in ledger.days.items()
        if other > day
    }
    return ledger.replace(days={**ledger.days, **later})
