"""Says whether a day may run: the days before it have finished, and its own files are all there."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.errors import NotReadyError
from fdesl_tasks.registry.ledger import Ledger, update_ledger
from fdesl_tasks.steps.landing import Listing
from fdesl_tasks.stream import Stream
from fdesl_tasks.text import abbreviate

ONE_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Arrival:
    ledger: Ledger
    listing: Listing
    missing: tuple[str, ...]
    """What the day's contract still asks for. The deadline, or `force`, lets the day run all the same."""


def check_ready(stream: Stream, day: date, *, force: bool = False, now: datetime | None = None) -> Arrival:
    """Raises `NotReadyError`, with what the day is waiting for, unless it may run."""
    settings, now = stream.settings, now or datetime.now(UTC)
    listing = Listing.of(stream.input, day)
    # The first day is recorded at once, so that a later one which starts beside it knows to wait.
    ledger = update_ledger(
        stream.store, lambda known: known.replace(first_day=min(day, known.first_day or day))
    )
    missing = _missing(settings, day, listing, now)
    if not force:
        check_order(stream, ledger, day, now)
        if now < deadline(settings, day) and (awaited := [*missing, *_unsettled(settings, listing, now)]):
            raise NotReadyError(
                f"{day} is not complete in {stream.input.location.show(day)}: {'; '.join(awaited)}. "
                f"It can run once it is, or from {deadline(settings, day):%Y-%m-%d %H:%M %Z}, "
                "or now with --force."
            )
    return Arrival(ledger, listing, missing)


def deadline(settings: StreamSettings, day: date) -> datetime:
    hours = timedelta(hours=settings.complete.deadline_hours)
    return (settings.end_of(day).astimezone(UTC) + hours).astimezone(settings.zone)


def check_order(stream: Stream, ledger: Ledger, day: date, now: datetime | None = None) -> None:
    """Days that were never run hold nothing up if they are past their deadline and have no files."""
    if ledger.is_old(day):
        return
    now = now or datetime.now(UTC)
    waiting = next(iter(ledger.accepted(day)), None)
    if waiting is None or ledger.days[waiting].finished:
        last = max((known for known in ledger.days if known < day), default=None)
        first = (
            last + ONE_DAY if last else min(ledger.first_day or day, stream.settings.schedule.start or day)
        )
        gap = (first + ONE_DAY * step for step in range((day - first).days))
        waiting = next(
            (d for d in gap if now < deadline(stream.settings, d) or Listing.of(stream.input, d).files), None
        )
    if waiting:
        raise NotReadyError(
            f"{waiting} has not finished, and {day} builds on it. Run `fdesl run {stream.name} "
            f"--from {waiting} --to {day}`, or pass it over with --force."
        )


def _missing(settings: StreamSettings, day: date, listing: Listing, now: datetime) -> tuple[str, ...]:
    rule, missing = settings.complete, []
    if rule.marker and not any(name.endswith(rule.marker) for name in listing.objects):
        missing.append(f"there is no {rule.marker}")
    if not rule.marker and now < settings.end_of(day):
        missing.append("the day has not ended")
    if absent := [
        reader for reader in rule.readers if not any(_names(reader, name) for name in listing.files)
    ]:
        missing.append(f"nothing has come from {abbreviate(absent)}")
    return tuple(missing)


def _unsettled(settings: StreamSettings, listing: Listing, now: datetime) -> list[str]:
    if not listing.files:
        return [] if settings.complete.marker else ["no file has landed"]
    quiet = timedelta(minutes=settings.complete.quiet_minutes)
    if quiet and now - max(entry.modified for entry in listing.files.values()) < quiet:
        return [f"a file landed in the last {settings.complete.quiet_minutes:g} minutes"]
    return []


def _names(reader: str, path: str) -> bool:
    """`dock-1` is named by `dock-1/a.csv`, and not by `dock-10.csv`."""
    return re.search(rf"(?<![^\W_]){re.escape(reader)}(?![^\W_])", path, re.IGNORECASE) is not None
