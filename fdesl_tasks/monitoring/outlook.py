"""Whether a stream is fine just now. Unlike its status, this depends on the settings and on the clock."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import takewhile
from typing import Literal

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.monitoring.falls import standing_fall
from fdesl_tasks.monitoring.status import Concern, DayStatus, concerns, day_status
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.text import counted

# A night has this long after its deadline in which to finish.
_RUN_TIME = timedelta(hours=3)


@dataclass(frozen=True)
class Outlook:
    stream: str
    live_model: str | None
    pinned: bool
    last: DayStatus | None
    last_scored: date | None
    days_behind: int
    """The days that should have been run by now, and have not."""
    attention: tuple[Concern, ...]
    """The latest first."""

    @property
    def mood(self) -> Literal["good", "late", "bad"]:
        return "bad" if self.attention else "late" if self.days_behind or not self.last else "good"

    @property
    def headline(self) -> str:
        if self.last is None:
            return "It has not run yet."
        if self.attention:
            count = len(self.attention)
            return f"{counted(count, 'thing')} {'needs' if count == 1 else 'need'} attention."
        if self.days_behind:
            return f"{self.last.day} was fine, but no later day has been run."
        return "Last night was fine."

    @property
    def next_day(self) -> date | None:
        return self.last.day + timedelta(days=1) if self.last else None

    @property
    def freshness(self) -> str:
        if self.last is None:
            return "never run"
        return f"{counted(self.days_behind, 'day')} behind" if self.days_behind else "up to date"


def outlook(stream: str, settings: StreamSettings, ledger: Ledger, now: datetime | None = None) -> Outlook:
    days, found = ledger.days, concerns(stream, ledger)
    last = max(days, default=None)
    empty = list(takewhile(lambda day: days[day].verdict == Verdict.NO_DATA, reversed(days)))
    if len(empty) >= settings.alerts.missing_days:
        problem = f"No data for {counted(len(empty), 'day')}. {' '.join(days[empty[0]].reasons)}"
        found.append(Concern(day=last, problem=problem, command=f"fdesl check {stream} --day {last}"))
    if fall := standing_fall(ledger, settings):
        found.append(Concern(day=fall.first.day, problem=fall.words, command=f"fdesl history {stream}"))

    patience = timedelta(hours=settings.complete.deadline_hours) + _RUN_TIME
    due = settings.last_ended_day((now or datetime.now(UTC)) - patience)
    return Outlook(
        stream=stream,
        live_model=ledger.live,
        pinned=ledger.pinned,
        last=day_status(last, days[last]) if last else None,
        last_scored=next((day for day in reversed(days) if days[day].scores), None),
        days_behind=max((due - last).days, 0) if last else 0,
        attention=tuple(sorted(found, key=lambda concern: concern.day or date.min, reverse=True)),
    )
