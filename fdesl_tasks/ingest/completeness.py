"""Whether all of a day's files have landed."""

import re
from datetime import UTC, date, datetime, timedelta

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.config import StreamSettings
from fdesl_tasks.errors import FdeslError
from fdesl_tasks.ingest.landing import Landing, Listing
from fdesl_tasks.ingest.names import FIREHOSE_NAME

FIRST_DAY = date(1970, 1, 1)
_FIREHOSE_GRACE_MINUTES = 20
"""Its longest buffer interval is 15 minutes, and delivery takes a little more."""
_MARGIN_MINUTES = 10


def day_fault(settings: StreamSettings, day: date, now: datetime) -> str | None:
    """Why a day cannot be meant."""
    if day > (today := now.astimezone(settings.zone).date()):
        return f"the day has not ended, or even begun. Today is {today} in {settings.timezone}"
    return f"it lies before {FIRST_DAY.year}. Check its year" if day < FIRST_DAY else None


def check_day(settings: StreamSettings, day: date, now: datetime) -> None:
    if fault := day_fault(settings, day, now):
        raise FdeslError(f"{day} cannot run, with or without --force: {fault}.")


def deadline(settings: StreamSettings, day: date) -> datetime:
    hours = timedelta(hours=settings.complete.deadline_hours)
    return (settings.end_of(day).astimezone(UTC) + hours).astimezone(settings.zone)


def missing_parts(settings: StreamSettings, day: date, listing: Listing, now: datetime) -> tuple[str, ...]:
    """What the day's contract still asks for. A day that runs without it is incomplete."""
    rule, missing = settings.complete, []
    if rule.marker and not any(name.endswith(rule.marker) for name in listing.objects):
        missing.append(f"there is no {rule.marker}")
    if not rule.marker and now < settings.end_of(day):
        missing.append("the day has not ended")
    if absent := [name for name in rule.readers if not any(_names(name, path) for path in listing.files)]:
        missing.append(f"nothing has come from {abbreviate(absent)}")
    return tuple(missing)


def reasons_to_wait(
    settings: StreamSettings, day: date, listing: Listing, now: datetime, before: date | None
) -> list[str]:
    """Signs that more may land, which count only until the deadline. `before` is the last day with data."""
    if not listing.files:
        return [] if settings.complete.marker else ["no file has landed"]
    grace = settings.complete.grace_minutes
    if grace is None and not settings.complete.marker:
        buffered = _FIREHOSE_GRACE_MINUTES if any(map(FIREHOSE_NAME.search, listing.files)) else 0
        grace = max(buffered, _minutes_late(settings, listing.landing, before) if before else 0)
    if grace and now < settings.end_of(day).astimezone(UTC) + timedelta(minutes=grace):
        return [f"the last files may land up to {grace:g} minutes after midnight"]
    quiet = timedelta(minutes=settings.complete.quiet_minutes)
    if quiet and now - max(entry.modified for entry in listing.files.values()) < quiet:
        return [f"a file landed in the last {settings.complete.quiet_minutes:g} minutes"]
    return []


def _minutes_late(settings: StreamSettings, landing: Landing, day: date) -> int:
    """How long after midnight a day's files went on landing, with a margin. Corrections do not count."""
    end, last = settings.end_of(day).astimezone(UTC), deadline(settings, day)
    times = [entry.modified for entry in Listing.of(landing, day).files.values() if entry.modified < last]
    if not (times and min(times) <= end < max(times)):
        return 0
    return (max(times) - end) // timedelta(minutes=1) + _MARGIN_MINUTES


def _names(reader: str, path: str) -> bool:
    """`dock-1` is named by `dock-1/a.csv`, and not by `dock-10.csv`."""
    return re.search(rf"(?<![^\W_]){re.escape(reader)}(?![^\W_])", path, re.IGNORECASE) is not None
