"""The answer to "can the old hardware be switched off yet?", for the model that will be live then.

A forecast only says what the overlap could teach. The answer is yes only once the model that learnt it is
live, and the first night without the old features would replace it by one of the new features alone.
"""

from dataclasses import dataclass
from datetime import date

from pydantic import ConfigDict, Field, computed_field

from fdesl_tasks.common.text import abbreviate, counted, sentence
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.model.quality import ErrorFigures, Quality, Units
from fdesl_tasks.registry.companions import pilot_attempts
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.storage.records import Record, find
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


# A class or a feature needs this many rows of the overlap in order to count as covered.
COVERING_ROWS = 20
# The overlap is still helping if its second half brought this much.
HELPFUL_GAIN = 0.02
# Uncovered features matter from this share of the new readings.
_REAL_SHARE = 0.1


class Answer(Record):
    """On its own, that of an overlap day without a forecast."""

    model_config = ConfigDict(extra="ignore")  # what is computed is stored too

    day: date
    obstacle: str | None = None
    """What forbids the switch, however long the overlap is."""
    command: str | None = None
    """What to run about it."""

    @property
    def answer(self) -> str:
        return "Not yet."

    @property
    def reasons(self) -> list[str]:
        return [self.obstacle] if self.obstacle else []


class Forecast(Answer):
    """How a model of the new features alone would do, from the overlap so far."""

    paired_rows: int
    accuracy: float
    interval: tuple[float, float]
    accuracy_before: float | None = None
    """The estimate for the model that was live before the overlap."""
    gain: float | None
    """What the overlap's later half added to `accuracy`. None if the earlier half alone gives no model."""
    uncovered_classes: dict[str, int]
    """With their rows in the overlap."""
    uncovered_features: tuple[str, ...]
    """The weightiest first."""
    uncovered_share: float
    """Their share of the new features' readings."""
    needs_approval: bool = False
    """The model of the new features alone will not go live until a person approves it."""
    units: Units | None = Field(default=None, exclude_if=lambda value: value is None)
    """Of a number. The accuracies are then skills, and `uncovered_classes` ranges of its values."""

    @property
    def quality(self) -> Quality:
        return Quality(self.accuracy, self.interval, units=self.units)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def error(self) -> ErrorFigures | None:
        return self.quality.errors

    @computed_field  # type: ignore[prop-decorator]
    @property
    def still_helping(self) -> bool:
        return self.gain is None or self.gain >= HELPFUL_GAIN

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ready(self) -> bool:
        """Whether the overlap has given what it can."""
        return not (
            self.obstacle
            or self.still_helping
            or self.uncovered_classes
            or self.uncovered_share >= _REAL_SHARE
        )

    @property
    def answer(self) -> str:
        if not self.ready:
            return "Not yet."
        terms = ["Yes"]
        if self.accuracy_before is not None and self.interval[1] < self.accuracy_before:
            terms.append(
                f"at a cost of about {self.quality.show_step(self.accuracy_before - self.accuracy, 0)}"
            )
        if self.needs_approval:
            terms.append("if you approve the model of the first night without it")
        return f"{', '.join(terms)}."

    @property
    def reasons(self) -> list[str]:
        return [*super().reasons, self._expectation(), self._classes(), self._features(), self._trend()]

    def _expectation(self) -> str:
        quality, what = self.quality, "an error of " if self.units else ""
        before = (
            ""
            if self.accuracy_before is None
            else f" The old ones gave {quality.show(self.accuracy_before)}."
        )
        return (
            f"Expect {what}{quality.show()} ({quality.show_interval()}) from the new features alone.{before}"
        )

    def _classes(self) -> str:
        if not self.uncovered_classes:
            return f"The overlap has covered {'low and high values' if self.units else 'every class'}."
        names = [f"{name} ({counted(rows, 'row')})" for name, rows in self.uncovered_classes.items()]
        what = "Ranges" if self.units else "Classes"
        return f"{what} that the overlap has not covered: {abbreviate(names, 10)}."

    def _features(self) -> str:
        if not self.uncovered_features:
            return "It has covered every new feature."
        share = f"{self.uncovered_share:.0%}" if self.uncovered_share >= 0.01 else "under 1%"
        return (
            f"New features that it has not covered, with {share} of the new readings: "
            f"{abbreviate(self.uncovered_features)}."
        )

    def _trend(self) -> str:
        if self.gain is None:
            return (
                f"More overlap is still helping: half of its {self.paired_rows:,} rows would give no model."
            )
        sign = "-" if (self.gain < 0) != bool(self.units) else "+"
        return (
            f"More overlap {'is still helping' if self.still_helping else 'has stopped helping'}: the later "
            f"half of its {self.paired_rows:,} rows moved the forecast by "
            f"{sign}{self.quality.show_step(self.gain)}."
        )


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
    found = find(store, keys.forecast(attempt.version), Forecast) if attempt else None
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
    found = find(store, keys.forecast(last.version), Forecast) if last else None
    if last and last.outcome != "beside":
        return (found or Answer(day=day)).replace(
            obstacle=f"{last.version} is {last.outcome}. {last.reasons[0]}"
        )
    return found or Answer(day=day, obstacle="The pairs so far give no model of the new features.")
