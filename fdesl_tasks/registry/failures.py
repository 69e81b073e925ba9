"""What broke, on record until it is mended: a run, the making of its candidate, or a mirror."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, timedelta

import psutil

from fdesl_tasks.errors import (
    ConflictError,
    DayFailedError,
    FdeslError,
    NotReadyError,
    SettingsChangedError,
    StoreError,
)
from fdesl_tasks.ingest.completeness import day_fault
from fdesl_tasks.registry.entries import Failure, MirrorFailure, Process
from fdesl_tasks.registry.ledger import Ledger, read_ledger, update_ledger
from fdesl_tasks.registry.results import UnfinishedTraining
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

_MOST_CHARACTERS = 1500
_KILLED = "Its process ended without a word, as when it is killed for want of memory."
_NOT_STARTED = "A task did not start. No worker may serve its queue, or all were busy for too long."
TITLES = {"delta": "The Delta table", "mlflow": "MLflow"}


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
        failures = dict(sorted({**ledger.failures, day: failure}.items()))
        return ledger.without_wait(day).replace(failures=failures)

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
            failures={other: found for other, found in ledger.failures.items() if other != day},
            running={other: found for other, found in ledger.running.items() if other != day},
        )

    return update_ledger(store, change)


@contextmanager
def noting_process(store: Store, day: date) -> Iterator[None]:
    """Has this process on record while it runs a day, and beyond that if it is killed or interrupted."""
    own = Process(host=socket.gethostname(), pid=os.getpid(), since=datetime.now(UTC))

    def without(ledger: Ledger) -> Ledger:
        return ledger.replace(
            running={other: found for other, found in ledger.running.items() if found != own}
        )

    update_ledger(store, lambda ledger: ledger.replace(running=ledger.running | {day: own}))
    try:
        yield
    except Exception:
        with suppress(StoreError):
            update_ledger(store, without)
        raise
    update_ledger(store, without)


def killed_runs(stream: Stream, ledger: Ledger) -> dict[date, Failure]:
    """A process on another machine counts as killed once it has outlasted the time-outs of a night."""
    settings, killed = stream.settings, {}
    limit = timedelta(minutes=settings.training.timeout_minutes + settings.scoring.timeout_minutes)
    for day, process in ledger.running.items():
        is_here = process.host == socket.gethostname()
        is_gone = not psutil.pid_exists(process.pid) if is_here else process.since + limit < datetime.now(UTC)
        if is_gone and day not in ledger.forgotten:
            cause = f"It began on {process.host} at {process.since:%Y-%m-%d %H:%M} UTC. {_KILLED}"
            killed[day] = Failure(
                step="fdesl run", cause=cause, command=stream.command_for(day), at=process.since
            )
    return killed


@contextmanager
def noting_unfinished(store: Store, run: keys.Run, *, may_be_killed: bool = False) -> Iterator[None]:
    """Leaves the cause with the run unless the block comes to its end.

    A task that `may_be_killed` while the night goes on could not say so, and so says it beforehand.
    """
    if may_be_killed:
        UnfinishedTraining(cause=_KILLED).save(store, run)
    try:
        yield
    except StoreError:
        raise
    except BaseException as error:  # Airflow's time-out is no `Exception`
        UnfinishedTraining(cause=cause_of(error)).save(store, run)
        raise
    if may_be_killed:
        UnfinishedTraining(cause="").save(store, run)  # a worker need not be allowed to delete


def why_unfinished(store: Store, run: keys.Run) -> str:
    """In words, for a run that planned a candidate and has none."""
    found = UnfinishedTraining.find(store, run)
    return f"The training did not finish. {found.cause if found and found.cause else _NOT_STARTED}"


def record_mirror_failure(store: Store, mirror: str, cause: str | None) -> None:
    """Without a `cause`, the mirror has caught up."""
    now = datetime.now(UTC).replace(microsecond=0)

    def change(ledger: Ledger) -> Ledger:
        outages = dict(ledger.outages)
        earlier = outages.pop(mirror, None)
        if cause:
            outages[mirror] = MirrorFailure(since=earlier.since if earlier else now, cause=cause)
        return ledger.replace(outages=outages)

    if cause or mirror in read_ledger(store).outages:
        update_ledger(store, change)
