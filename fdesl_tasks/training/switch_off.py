"""The answer to "can the old hardware be switched off yet?", for the model that will be live then.

A forecast only says what the overlap could teach. The answer is yes only once the model that learnt it is
live, and the first night without the old features would replace it by one of the new features alone.
"""

from dataclasses import dataclass
from datetime import date

from fdesl_tasks.common.text import sentence
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry.companions import pilot_attempts
from fdesl_tasks.registry.forecasts import Answer, Forecast, find_forecast
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.storage import Store
from fdesl_tasks.stream import Stream


@dataclass(frozen=True)
class Obstacle:
    reason: str
    command: str
    by_hand: bool = False
    """It comes of a pin, a rollback or an approval, so no night will clear it."""


def last_overlap_day(ledger: Ledger) -> date | None:
    """None unless the stream's last change is an overlap whose old features have not gone."""
    changing = {Verdict.EVOLVING, Verdict.EVOLVED}
    day = next((day for day, found in ledger.accepted().items() if found.change in changing), None)
    return day if day and ledger.accepted()[day].change == Verdict.EVOLVING else None


def closing_day(ledger: Ledger) -> date | None:
    """The day on which that overlap ended although its old features remained."""
    last = last_overlap_day(ledger) or date.max
    stable = (day for day, found in ledger.accepted().items() if found.change == Verdict.STABLE)
    return min((day for day in stable if day > last), default=None)


def obstacle_now(ledger: Ledger, stream: str) -> Obstacle | None:
    """What keeps the old hardware on, whatever the forecast says."""
    if (day := last_overlap_day(ledger)) is None:
        return None
    accepted, live = ledger.accepted()[day], ledger.live
    if (closed := closing_day(ledger)) and not (accepted.rollout and accepted.rollout.last_old_day):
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
    if attempt.fate == "refused" and not was_live:
        why = f"The gate refused {attempt.version}. {' '.join(map(sentence, attempt.reasons))}"
        if attempt.optional:  # the user's own model only gives way to a better one
            return Obstacle(f"{state}. {why} It must go live before the switch.", promote, by_hand=True)
        return Obstacle(f"{state}. {why}", f"fdesl history {stream}")
    fate = "is no longer live" if was_live else f"is {attempt.fate}"
    return Obstacle(f"{state}. {attempt.version} learnt the new features, and {fate}.", promote, by_hand=True)


def read_forecast(stream: Stream, ledger: Ledger, day: date | None = None) -> Answer | None:
    """By default the last accepted day's. None outside an overlap, and where features always turn over."""
    day = day or next(iter(ledger.accepted()), None)
    found = forecast_of(stream.store, ledger, day) if day and not stream.kind.turns_over else None
    if isinstance(found, Forecast) and last_overlap_day(ledger):
        return found.replace(needs_approval=stream.settings.gate.approval)
    return found


def forecast_of(store: Store, ledger: Ledger, day: date) -> Answer | None:
    """That of a day in an overlap. Until the old features have gone, it minds the model that is live now."""
    accepted = ledger.accepted()
    if day in accepted and accepted[day].is_pilot:
        return _pilots_forecast(store, ledger, day)
    if day not in accepted or accepted[day].verdict != Verdict.EVOLVING:
        return None
    attempt = accepted[day].attempt
    found = find_forecast(store, attempt.version) if attempt else None
    if last_overlap_day(ledger) and all(
        accepted[each].verdict != Verdict.EVOLVED for each in accepted if each > day
    ):
        if obstacle := obstacle_now(ledger, store.name):
            reasons = " ".join(filter(None, [obstacle.reason, found.obstacle if found else None]))
            return (found or Answer(day=day)).replace(obstacle=reasons, command=obstacle.command)
    elif found and attempt and attempt.version != ledger.days[day].live:
        return found.replace(obstacle=f"{attempt.version} did not go live that night.")
    return found


def _pilots_forecast(store: Store, ledger: Ledger, day: date) -> Answer:
    last = next(iter(pilot_attempts(ledger, day)), None)
    found = find_forecast(store, last.version) if last else None
    if last and last.outcome != "beside":
        return (found or Answer(day=day)).replace(
            obstacle=f"{last.version} is {last.outcome}. {last.reasons[0]}"
        )
    return found or Answer(day=day, obstacle="The pairs so far give no model of the new features.")
