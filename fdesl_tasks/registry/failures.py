"""The ledger's record of runs that broke. It stands until a run of that day comes to its end."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime

from fdesl_tasks.errors import (
    ConflictError,
    DayFailedError,
    FdeslError,
    NotReadyError,
    SettingsChangedError,
    StoreError,
)
from fdesl_tasks.ingest.completeness import day_fault
from fdesl_tasks.registry.ledger import Failure, Ledger, update_ledger
from fdesl_tasks.storage import Store
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

_MOST_CHARACTERS = 1500


def cause_of(error: BaseException | None) -> str:
    """fdesl's own errors name their remedy. Any other is shown by its type."""
    if isinstance(error, FdeslError):
        return str(error)
    cause = f"{type(error).__name__}: {error}" if error else "The task ended without a word"
    return f"{cause[:_MOST_CHARACTERS].rstrip('.')}. The run's log has the details."


def failure_of(stream: Stream, day: date, step: str, error: BaseException | None) -> Failure:
    is_settings = isinstance(error, SettingsChangedError)
    command = f"fdesl rebuild {stream.name}" if is_settings else stream.command_for(day)
    return Failure(step=step, cause=cause_of(error), command=command, at=datetime.now(UTC))


def record_failure(stream: Stream, day: date, step: str, error: BaseException | None) -> None:
    """It raises nothing, since the store may be the very cause."""
    failure = failure_of(stream, day, step, error)
    if day_fault(stream.settings, day, failure.at):
        return

    def change(ledger: Ledger) -> Ledger:
        overtaken = isinstance(error, ConflictError) and day in ledger.days and ledger.days[day].finished
        if ledger.first_day is None or overtaken:
            return ledger
        return ledger.replace(failures=dict(sorted({**ledger.failures, day: failure}.items())))

    try:
        update_ledger(stream.store, change)
    except StoreError as unrecorded:
        log.info("The failure could not be recorded. %s", unrecorded)


@contextmanager
def recording_failure(stream: Stream, day: date, step: str) -> Iterator[None]:
    """A verdict or a wait is no failure."""
    try:
        yield
    except (DayFailedError, NotReadyError):
        raise
    except Exception as error:
        record_failure(stream, day, step, error)
        raise


def clear_failure(store: Store, day: date) -> Ledger:
    def change(ledger: Ledger) -> Ledger:
        return ledger.replace(
            failures={other: found for other, found in ledger.failures.items() if other != day}
        )

    return update_ledger(store, change)
