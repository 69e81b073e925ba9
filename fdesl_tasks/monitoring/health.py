"""Whether a stream is fine just now. Unlike its status, this depends on the clock."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from fdesl_tasks.monitoring.status import Concern, DayStatus, concerns, day_status
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.stream import Stream
from fdesl_tasks.text import counted

# A night has this long after its deadline in which to finish.
_RUN_TIME = timedelta(hours=3)


@dataclass(frozen=True)
class Health:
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
    def severity(self) -> Literal["good", "late", "bad"]:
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


def health(stream: Stream, ledger: Ledger, now: datetime | None = None) -> Health:
    days, settings, last = ledger.days, stream.settings, max(ledger.days, default=None)
    patience = timedelta(hours=settings.complete.deadline_hours) + _RUN_TIME
    due = settings.last_ended_day((now or datetime.now(UTC)) - patience)
    return Health(
        stream=stream.name,
        live_model=ledger.live,
        pinned=ledger.pinned,
        last=day_status(last, days[last]) if last else None,
        last_scored=next((day for day in reversed(days) if days[day].scores), None),
        days_behind=max((due - last).days, 0) if last else 0,
        attention=tuple(
            sorted(concerns(stream, ledger), key=lambda concern: concern.day or date.min, reverse=True)
        ),
    )
