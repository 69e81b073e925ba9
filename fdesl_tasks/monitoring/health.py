"""Whether a stream is fine just now. Unlike its status, this depends on the clock."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from fdesl_tasks.common.text import counted
from fdesl_tasks.monitoring.status import AttentionItem, DayStatus, attention_items, night_status, nights
from fdesl_tasks.registry.failures import killed_runs
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.stream import Stream

# A night has this long after its deadline in which to finish.
_RUN_TIME = timedelta(hours=3)


@dataclass(frozen=True)
class Health:
    stream: str
    live_model: str | None
    pinned: bool
    last: DayStatus | None
    last_scored: date | None
    last_data: date | None
    """The last day that was accepted."""
    days_behind: int
    """The days since `last_data` that should have come by now."""
    days_not_run: int
    """The days since `last` that should have been run by now."""
    attention: tuple[AttentionItem, ...]
    """The latest first."""
    running: date | None = None
    """The earliest day that is being run: by `fdesl run`, or by Airflow if that was asked."""

    @property
    def severity(self) -> Literal["good", "late", "bad"]:
        return "bad" if self.attention else "late" if self.days_behind or not self.last_data else "good"

    @property
    def headline(self) -> str:
        if self.attention:
            own = next((item.headline for item in self.attention if item.headline), None)
            count = len(self.attention) - bool(own)
            things = f"{counted(count, 'more thing' if own else 'thing')} {'needs' if count == 1 else 'need'}"
            return " ".join(filter(None, [own, f"{things} attention." if count else None]))
        if self.running and (self.last is None or self.running >= self.last.day) and not self.days_behind:
            return f"The run of {self.running} is under way."
        if self.last is None:
            return "It has not run yet."
        if self.last.day != self.last_data:
            return f"No data has come since {self.last_data}." if self.last_data else "No data has come yet."
        if self.days_not_run:
            return f"{self.last.day} was fine, but no later day has been run."
        return "Last night was fine."

    @property
    def next_day(self) -> date | None:
        return self.last.day + timedelta(days=1) if self.last else None

    @property
    def freshness(self) -> str:
        if self.last is None:
            return "never run"
        if self.last_data is None:
            return "no data yet"
        return f"{counted(self.days_behind, 'day')} behind" if self.days_behind else "up to date"


def health(
    stream: Stream, ledger: Ledger, now: datetime | None = None, running: Collection[date] = ()
) -> Health:
    settings, last = stream.settings, max(nights(ledger), default=None)
    patience = timedelta(hours=settings.complete.deadline_hours) + _RUN_TIME
    due = settings.last_ended_day((now or datetime.now(UTC)) - patience)
    today = (now or datetime.now(UTC)).astimezone(settings.zone).date()
    last_data = next(iter(ledger.accepted(today + timedelta(days=1))), None)
    return Health(
        stream=stream.name,
        live_model=ledger.live,
        pinned=ledger.pinned,
        last=night_status(ledger, last) if last else None,
        last_scored=ledger.last_scored,
        last_data=last_data,
        days_behind=max((due - last_data).days, 0) if last_data else 0,
        days_not_run=max((due - last).days, 0) if last else 0,
        attention=tuple(
            sorted(
                attention_items(stream, ledger, running), key=lambda item: item.day or date.min, reverse=True
            )
        ),
        running=min({*running, *(ledger.running.keys() - killed_runs(stream, ledger))}, default=None),
    )
