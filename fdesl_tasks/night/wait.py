"""Says whether a day may run: the days before it have finished, and its own files are all there."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from fdesl_tasks.errors import NotReadyError
from fdesl_tasks.ingest.completeness import FIRST_DAY, check_day, deadline, missing_parts, reasons_to_wait
from fdesl_tasks.ingest.landing import Listing
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.registry.transitions import record_first_day
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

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
    check_day(settings, day, now)
    listing = Listing.of(stream.input, day)
    ledger = record_first_day(stream.store, day)
    missing = missing_parts(settings, day, listing, now)
    if not force:
        check_order(stream, day, ledger, now)
        before = next(iter(ledger.accepted(day)), None)
        if now < deadline(settings, day) and (
            awaited := [*missing, *reasons_to_wait(settings, day, listing, now, before)]
        ):
            raise NotReadyError(
                f"{day} is not complete in {stream.input.location.show(day)}: {'; '.join(awaited)}. "
                f"It can run once it is, or from {deadline(settings, day):%Y-%m-%d %H:%M %Z}, "
                "or now with --force."
            )
    return Arrival(ledger, listing, missing)


def has_stalled(stream: Stream, since: datetime, limit: timedelta) -> bool:
    """Whether a wait has lasted too long. While the days before it get on, as in catching up, it has not."""
    earliest = datetime.now(UTC) - limit
    return since < earliest and (
        bool(read_ledger(stream.store).failures)
        or all(entry.modified < earliest for entry in stream.store.list(keys.LEDGER))
    )


def check_order(stream: Stream, day: date, ledger: Ledger, now: datetime | None = None) -> None:
    """Days that were never run hold nothing up if they are past their deadline and have no files."""
    if ledger.is_old(day):
        return
    settings, now = stream.settings, now or datetime.now(UTC)
    waiting = next(iter(ledger.accepted(day)), None)
    if waiting is None or ledger.days[waiting].finished:
        last = max((known for known in ledger.days if known < day), default=None)
        first = last + ONE_DAY if last else min(ledger.first_day or day, settings.schedule.start or day)
        between = (first + ONE_DAY * step for step in range((day - first).days))
        gap = (d for d in between if d not in ledger.forgotten and d >= FIRST_DAY)
        waiting = next(
            (d for d in gap if now < deadline(settings, d) or Listing.of(stream.input, d).files), None
        )
    if waiting:
        raise NotReadyError(
            f"{waiting} has not finished, and {day} builds on it. Run `fdesl run {stream.name} "
            f"--from {waiting} --to {day}`, or pass it over with --force."
        )
