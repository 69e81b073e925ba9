"""The version that scores, beside the live one, the rows whose features the live one lacks."""

from datetime import date

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry.entries import Accepted, Attempt
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.versions import day_of, is_swept

_CHANGES = {Verdict.EVOLVING, Verdict.EVOLVED}


class Companion(Frozen):
    version: str
    is_new: bool
    """It is a pilot's. Else it is the version from before the change."""


def companion_on(ledger: Ledger, day: date, live: str) -> Companion | None:
    accepted, version = ledger.accepted()[day], None
    later = (found for past, found in ledger.accepted().items() if day < past <= day_of(live))
    is_new = accepted.is_pilot and not any(found.change in _CHANGES for found in later)
    if accepted.is_pilot and not is_new:  # the day is scored again, by a version that has followed the pilot
        version = ledger.trusted_on(day)
    elif is_new:
        served = (found.version for found in pilot_attempts(ledger, day) if found.outcome == "beside")
        version = next(served, None)
    elif accepted.verdict == Verdict.EVOLVED or _is_changing(accepted):
        before = (past for past, found in ledger.accepted(day).items() if not _is_changing(found))
        version = next(map(ledger.trusted_on, before), None)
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


def _is_changing(day: Accepted) -> bool:
    return day.change == Verdict.EVOLVING or bool(day.rollout and day.rollout.uneven)
