"""The answer to "can the old hardware be switched off yet?", for the model that will be live then.

A forecast only says what the overlap could teach. The answer is yes only once the model that learnt it is
live, and the first night without the old features would replace it by one of the new features alone.
"""

from dataclasses import dataclass
from datetime import date

from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.text import sentence


@dataclass(frozen=True)
class Obstacle:
    reason: str
    command: str
    by_hand: bool = False
    """It comes of a pin, a rollback or an approval, so no night will clear it."""


def last_overlap_day(ledger: Ledger) -> date | None:
    """None unless the stream's last change is an overlap whose old features have not gone."""
    changing = {Verdict.EVOLVING, Verdict.EVOLVED}
    day = next((day for day, found in ledger.accepted().items() if found.verdict in changing), None)
    return day if day and ledger.accepted()[day].verdict == Verdict.EVOLVING else None


def closing_day(ledger: Ledger) -> date | None:
    """The day on which that overlap ended although its old features remained."""
    last = last_overlap_day(ledger) or date.max
    stable = (day for day, found in ledger.accepted().items() if found.verdict == Verdict.STABLE)
    return min((day for day in stable if day > last), default=None)


def obstacle_now(ledger: Ledger, stream: str) -> Obstacle | None:
    """What keeps the old hardware on, whatever the forecast says."""
    if (day := last_overlap_day(ledger)) is None:
        return None
    accepted, live = ledger.accepted()[day], ledger.live
    if closed := closing_day(ledger):
        reason = (
            f"The overlap closed on {closed}. A night would now take the loss of the old features for an "
            "outage, and keep a model that needs them. To reopen it, raise `features.window_days` first."
        )
        return Obstacle(reason, f"fdesl rebuild {stream} --from {closed}")
    attempt, unpin = accepted.attempt, f"fdesl unpin {stream}"
    if attempt and attempt.version == live:
        reason = f"{live} is pinned, so a model of the new features alone could not go live."
        return Obstacle(reason, unpin, by_hand=True) if ledger.pinned else None

    state = "There is no live model"
    if live:
        state = f"The live model, {live}, {'is pinned, and ' * ledger.pinned}may still need the old hardware"
    if attempt is None:
        command = f"fdesl run {stream} --day {day}" if accepted.postponed else f"fdesl history {stream}"
        why = (
            accepted.postponed
            or "No model was trained on the overlap. Land labels for it or the days before."
        )
        return Obstacle(f"{state}. {why}", unpin if ledger.pinned else command, by_hand=ledger.pinned)

    promote = f"fdesl promote {stream} {attempt.version}" + f" && {unpin}" * ledger.pinned
    was_live = any(move.version == attempt.version for move in ledger.history)
    if attempt.outcome == "refused" and not was_live:
        why = f"The gate refused {attempt.version}. {' '.join(map(sentence, attempt.reasons))}"
        if attempt.optional:  # the user's own model only gives way to a better one
            return Obstacle(f"{state}. {why} It must go live before the switch.", promote, by_hand=True)
        return Obstacle(f"{state}. {why}", f"fdesl history {stream}")
    fate = "is no longer live" if was_live else "is held"
    return Obstacle(f"{state}. {attempt.version} learnt the new features, and {fate}.", promote, by_hand=True)
