"""Makes the night count: one write records the verdict, the feature state, the labels and the live model."""

import logging
from datetime import date
from typing import Literal

from fdesl_tasks.errors import ConflictError
from fdesl_tasks.registry.labels import regraded, with_labels
from fdesl_tasks.registry.ledger import Accepted, Attempt, Day, Ledger, update_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.steps.notes import Basis, Cautions, Decision
from fdesl_tasks.steps.tonight import Tonight
from fdesl_tasks.steps.wait import check_order
from fdesl_tasks.storage import keys, records
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

Approval = Literal["approved", "declined", "unanswered"]


def promote(stream: Stream, run: keys.Run, approval: Approval = "unanswered") -> None:
    tonight = Tonight(stream, run)
    decision = records.find(stream.store, run.decision, Decision)
    warnings = [*tonight.batch.warnings, *records.load(stream.store, run.cautions, Cautions).warnings]
    if tonight.batch.missing:
        warnings.append(f"The day is incomplete: {'; '.join(tonight.batch.missing)}.")
    if decision and decision.version is None:
        warnings += decision.reasons

    update_ledger(stream.store, lambda ledger: _commit(tonight, ledger, decision, approval, tuple(warnings)))
    if attempt := publish(stream.store).accepted()[run.day].attempt:
        log.info("%s is %s. %s", attempt.version, attempt.outcome, " ".join(attempt.reasons))


def _commit(
    tonight: Tonight, ledger: Ledger, decision: Decision | None, approval: Approval, warnings: tuple[str, ...]
) -> Ledger:
    day, judgement, batch = tonight.day, tonight.judgement, tonight.batch
    entry = ledger.days.get(day) or Day(verdict=judgement.verdict)
    own = entry.accepted
    entry = entry.replace(
        verdict=judgement.verdict,
        reasons=judgement.reasons,
        seen=batch.seen,
        counts=batch.counts,
        stale=False,
    )
    if own and (own.rows.source, own.verdict) == (tonight.rows.source, judgement.verdict):
        # The work is done already: by an earlier run, by a racing one, or by this one's own lost write.
        same = own.replace(complete=not batch.missing, rows=tonight.rows if entry.pruned else own.rows)
        kept = entry.warnings if entry.run == own.run and same == own else warnings
        return ledger.with_day(day, entry.replace(accepted=same, run=own.run, warnings=kept, pruned=False))

    if Basis.of(ledger, day) != judgement.basis:
        raise ConflictError(
            f"Another run changed the stream during this one. Run `{tonight.stream.command_for(day)}` again."
        )
    if not batch.forced:
        check_order(tonight.stream, ledger, day)
    accepted = Accepted(
        run=tonight.run.id,
        verdict=judgement.verdict,
        rows=tonight.rows,
        complete=not batch.missing,
        state_run=tonight.run.id,
        grounds=judgement.grounds,
        drift=judgement.drift,
    )
    if judgement.basis.old:
        accepted = accepted.replace(
            state_run=own.state_run if own else None, attempt=own.attempt if own else None
        )
    else:
        attempt = _attempt(tonight, ledger, decision, approval)
        accepted, ledger = accepted.replace(attempt=attempt), _move_live(tonight, ledger, attempt)
        ledger = _reopen_later_days(ledger, day)
    entry = entry.replace(
        accepted=accepted,
        run=tonight.run.id,
        warnings=warnings,
        live=ledger.live_on(day) if judgement.basis.old else ledger.live,
        pruned=False,
    )
    ledger = with_labels(tonight.store, ledger.with_day(day, entry), tonight.intake.labels)
    return regraded(tonight.store, ledger, [day])


def _reopen_later_days(ledger: Ledger, day: date) -> Ledger:
    """After a day that came late: later ones follow its model, and degraded ones want judging again."""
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


def _attempt(
    tonight: Tonight, ledger: Ledger, decision: Decision | None, approval: Approval
) -> Attempt | None:
    if decision is None or decision.version is None:
        return None
    attempt = Attempt(
        version=decision.version,
        method=tonight.plan.method,
        outcome="promoted",
        reasons=decision.reasons,
        parent=tonight.judgement.parent,
        current_rows=tonight.plan.current_rows,
    )
    if not decision.passed:
        return attempt.replace(outcome="refused")
    if approval == "declined":
        return attempt.replace(outcome="refused", reasons=("Approval was declined.",))
    if decision.version == ledger.live:
        return attempt
    command = f"`fdesl promote {tonight.stream.name} {decision.version}`"
    if ledger.pinned:
        why = f"{ledger.live} is pinned."
    elif ledger.live not in {tonight.judgement.parent, _own_version(tonight, ledger)}:
        why = "The live model was changed during the run."
    elif tonight.settings.gate.approval and approval != "approved":
        why = f"It awaits approval: {command}."
    else:
        return attempt
    return attempt.replace(outcome="held", reasons=(why, *decision.reasons))


def _move_live(tonight: Tonight, ledger: Ledger, attempt: Attempt | None) -> Ledger:
    if attempt and attempt.outcome == "promoted":
        if attempt.version == ledger.live:
            return ledger
        return ledger.moved(
            "promote", attempt.version, " ".join((tonight.plan.cause, *attempt.reasons)), tonight.day
        )
    parent = tonight.judgement.parent
    if parent and not ledger.pinned and ledger.live == _own_version(tonight, ledger):
        return ledger.moved(
            "revert", parent, "The input that it was trained on has been corrected.", tonight.day
        )
    return ledger


def _own_version(tonight: Tonight, ledger: Ledger) -> str | None:
    """The candidate of an earlier run of this day."""
    own = ledger.accepted().get(tonight.day)
    return own.attempt.version if own and own.attempt else None
