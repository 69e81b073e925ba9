"""The version that scores, beside the live one, the rows whose features the live one lacks."""

from bisect import bisect, bisect_left
from datetime import date
from functools import cache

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


class Companions:
    """Goes through the ledger once, however many days are asked about."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._accepted = ledger, ledger.accepted()
        self._trusted_on = cache(ledger.trusted_on)
        days = sorted(self._accepted.items())
        self._changes = [day for day, found in days if found.change in _CHANGES]
        self._settled = [day for day, found in days if found.change != Verdict.EVOLVING]
        attempts = ((day, found.attempt) for day, found in days if found.attempt)
        self._pilots = {day: each.version for day, each in attempts if each.outcome == "beside"}

    def on(self, day: date, live: str) -> Companion | None:
        """`live` may be any version, since a day can be scored again."""
        found, old = self._accepted[day], None
        if (rollout := found.rollout) and (last_old_day := day if rollout.is_pilot else rollout.last_old_day):
            if bisect(self._changes, day_of(live)) <= bisect(self._changes, last_old_day):  # it reads the old
                served = (
                    self._pilots[past] for past in reversed(self._pilots) if rollout.since <= past <= day
                )
                return self._usable(next(served, None), live, is_new=True)
            old = self._trusted_on(last_old_day)
        if old is None and found.change in _CHANGES and (before := bisect_left(self._settled, day)):
            old = self._trusted_on(self._settled[before - 1])
        return self._usable(old, live, is_new=False)

    def _usable(self, version: str | None, live: str, *, is_new: bool) -> Companion | None:
        if version is None or version in {live, *self._ledger.retired} or is_swept(self._ledger, version):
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
