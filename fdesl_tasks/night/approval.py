"""Asks a person whether a candidate that passed the gate should go live."""

from datetime import UTC, datetime, timedelta

from fdesl_tasks.common.text import printable
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.registry.entries import Waiting
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.registry.promotion import Candidate
from fdesl_tasks.registry.results import Detection, GateDecision, Plan
from fdesl_tasks.registry.transitions import record_waiting
from fdesl_tasks.registry.versions import read_card
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream


def why_not_ask(stream: Stream, decision: GateDecision) -> str | None:
    if not decision.passed:
        return "The candidate is refused, so there is nothing to approve."
    if (ledger := read_ledger(stream.store)).pinned:
        return f"{ledger.live} is pinned, so an approval would have no effect. The candidate is held."
    return None


def begin_waiting(
    stream: Stream, run: keys.Run, detection: Detection, plan: Plan, decision: GateDecision
) -> str:
    """Puts the wait on record, and gives the question's figures as Markdown."""
    attempt = Candidate(plan, decision).attempt(detection.parent).replace(outcome="held")
    until = datetime.now(UTC) + timedelta(hours=stream.settings.gate.approval_hours)
    ledger = record_waiting(stream.store, Waiting(day=run.day, run=run.id, attempt=attempt, until=until))
    lines = [plan.cause, f"The candidate: {_told(read_card(stream.store, plan.version).metrics.quality)}."]
    for day in ledger.accepted(run.day):
        entry = ledger.days[day]
        if entry.scores and entry.quality and entry.scores.version == ledger.live:
            lines.append(f"The live model, on {day}: {_told(entry.quality)}.")
            break
    # Each item is a block of code, in which the names of classes and sensors stay text.
    evidence = "\n".join(f"-     {printable(line)}" for line in (*lines, *decision.reasons))
    otherwise = f"{ledger.live} scores the day" if ledger.live else "the day gets no scores"
    return (
        f"It passed the gate, on this evidence:\n\n{evidence}\n\n"
        f"{run.day} is not scored until you answer. "
        f"Without approval by {until:%Y-%m-%d %H:%M} UTC, {otherwise}."
    )


def _told(quality: Quality) -> str:
    return (
        f"{quality.measure} {quality.show_with_interval()}, {'by labels' if quality.labels else 'estimated'}"
    )
