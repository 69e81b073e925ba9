"""The days before, during and after each change of a stream's features."""

from dataclasses import dataclass
from datetime import date
from itertools import takewhile

from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry.ledger import Ledger

_DAYS_AFTER = 7


@dataclass(frozen=True)
class ChangeDays:
    before: date | None
    """The last whole day with only the old features."""
    overlap: tuple[date, ...]
    after: tuple[date, ...]
    """From the day on which the old features were gone: a week with data, or until the next change."""


def change_days(ledger: Ledger) -> list[ChangeDays]:
    """Of the changes that have ended, the latest first."""
    verdicts = {day: found.verdict for day, found in sorted(ledger.accepted().items())}
    days, changes, before, overlap = list(verdicts), [], None, list[date]()
    for place, (day, verdict) in enumerate(verdicts.items()):
        if verdict == Verdict.EVOLVING:
            overlap.append(day)
        elif verdict != Verdict.DEGRADED:
            if verdict == Verdict.EVOLVED:
                later = days[place + 1 : place + _DAYS_AFTER]
                calm = takewhile(lambda each: verdicts[each] in {Verdict.STABLE, Verdict.DEGRADED}, later)
                changes.append(ChangeDays(before, tuple(overlap), (day, *calm)))
            before, overlap = day, []
    return changes[::-1]


def old_version(ledger: Ledger, change: ChangeDays) -> str | None:
    """What would still be live, had nothing been done. A stream's first model may come from the overlap."""
    days = (day for day in (change.before, *change.overlap) if day)
    return next(filter(None, map(ledger.trusted_on, days)), None)
