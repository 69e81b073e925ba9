"""The version that scores, beside the live one, the rows whose features the live one lacks."""

from datetime import date

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry.entries import Attempt
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.versions import day_of, is_swept

_CHANGES = {Verdict.EVOLVING, Verdict.EVOLVED}


class Companion(Frozen):
    version: str
    is_new: bool
    """It is a pilot's. Else it is the version from before the change."""


def companion_on(ledger: Ledger, day: date, live: str) -> Companion | None:
    """`live` may be any version, since a day can be scored again."""
    accepted, old = ledger.accepted(), None
    if rollout := accepted[day].rollout:
        last_old_day = day if rollout.is_pilot else rollout.last_old_day
        if last_old_day:
            changes = (past for past, found in accepted.items() if found.change in _CHANGES)
            if not any(last_old_day < past <= day_of(live) for past in changes):  # it reads the old features
                served = (found.version for found in pilot_attempts(ledger, day) if found.outcome == "beside")
                return _usable(ledger, next(served, None), live, is_new=True)
            old = ledger.trusted_on(last_old_day)
    if old is None and accepted[day].change in _CHANGES:
        before = (past for past, found in accepted.items() if past < day and found.change != Verdict.EVOLVING)
        old = next(map(ledger.trusted_on, before), None)
    return _usable(ledger, old, live, is_new=False)


def _usable(ledger: Ledger, version: str | None, live: str, *, is_new: bool) -> Companion | None:
    if version is None or version in {live, *ledger.retired} or is_swept(ledger, version):
        return None
    return Companion(version=version, is_new=is_new)


def pilot_attempts(ledger: Ledger, until: date, since: date | None = None) -> list[Attempt]:
    """Those for the pilot that began on `since`, by default for that of the day. The latest first."""
    accepted = ledger.accepted()
    if since is None and (rollout := accepted[until].rollout):
        since = rollout.since
    attempts = (found.attempt for day, found in accepted.items() if (since or until) <= day <= until)
    return [attempt for attempt in attempts if attempt and attempt.for_pilot]


def pilot_days(ledger: Ledger) -> dict[str, date]:
    """The day of each version that was trained for a pilot."""
    attempts = ((day, found.attempt) for day, found in ledger.accepted().items())
    return {attempt.version: day for day, attempt in attempts if attempt and attempt.for_pilot}
