"""What a health rule finds, and how it tells since when that has held."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from itertools import takewhile

from fdesl_tasks.common.text import sentence
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry.entries import Day
from fdesl_tasks.registry.ledger import Ledger


@dataclass(frozen=True)
class Problem:
    """Something that a person should know."""

    cause: str
    """Its kind and the day on which it began, so that every night of one outage gives the same cause."""
    day: date | None
    title: str
    """For an alert's subject, so it holds none of a user's text."""
    reasons: tuple[str, ...]
    command: str | None = None
    lead: str = ""
    """What a list shows before the reasons, where there is no title."""
    alert_on: date | None = None
    """The night that sends it as an alert. None if it is only listed."""
    is_notice: bool = False
    """It calls for no action, so it is sent and not listed."""
    headline: str | None = None
    """What to say above the list, if this is the latest problem that has one."""

    @property
    def detail(self) -> str:
        return " ".join(map(sentence, self.reasons))


def is_accepted(entry: Day) -> bool:
    return entry.verdict not in {Verdict.NO_DATA, Verdict.REJECTED}


def streak(
    ledger: Ledger, last: date, holds: Callable[[Day], bool], among: Callable[[Day], bool] = is_accepted
) -> list[date]:
    """The days, from `last` backwards, for which something has held. Only those `among` count."""
    days = (day for day in reversed(ledger.days) if day <= last and among(ledger.days[day]))
    return list(takewhile(lambda day: holds(ledger.days[day]), days))


def has_files(entry: Day) -> bool:
    return entry.verdict != Verdict.NO_DATA
