"""Tells people, and Airflow's metrics, how a night went.

The reports are imported where they are used, since parsing a DAG must not pay for them.
"""

import logging
from collections.abc import Callable, Collection, Sequence
from datetime import date
from typing import TYPE_CHECKING

from airflow.sdk import Context, get_current_context
from airflow.sdk.exceptions import AirflowSensorTimeout
from airflow.sdk.observability import stats

from fdesl_tasks.config import Config
from fdesl_tasks.errors import DayFailedError, FdeslError
from fdesl_tasks.orchestration.addresses import page_url
from fdesl_tasks.orchestration.context import day_of, task_client
from fdesl_tasks.orchestration.pools import watcher_id
from fdesl_tasks.stream import Stream

if TYPE_CHECKING:
    from fdesl_tasks.monitoring.alerts import Alert
    from fdesl_tasks.registry.ledger import Ledger

log = logging.getLogger(__name__)


def after_night(stream: Stream, day: date) -> None:
    """Called by the last task of a night that did not fail."""
    from fdesl_tasks.monitoring.alerts import FAILURE, alerts_of
    from fdesl_tasks.registry.ledger import read_ledger

    ledger = read_ledger(stream.store)
    _measure(stream, ledger, day)
    alerts = alerts_of(stream, ledger, day)
    _tell(stream, alerts, get_current_context(), over={FAILURE})


def counting_failure(name: str) -> Callable[[Context], None]:
    """The callback of a task whose failure the night outlives."""
    return lambda _: stats.incr(f"fdesl.{name}.failures")


def on_failure(config: Config, name: str) -> Callable[[Context], None]:
    """The callback of a task that has failed for good."""

    def callback(context: Context) -> None:
        stream, run = Stream(config, name, task_client), context["dag_run"]
        day = day_of(stream.settings, context["params"]["day"], run.logical_date, run.run_after)
        stats.incr(f"fdesl.{name}.failures")
        try:
            _after_failure(stream, day, context)
        except Exception as error:
            log.error("The store cannot be reached, so it cannot say what was sent before: %s", error)
            _without_store(stream, day, context)

    return callback


def _after_failure(stream: Stream, day: date, context: Context) -> None:
    """A verdict that fails the run speaks for itself. Any other failure gets an alert of its own."""
    from fdesl_tasks.monitoring.alerts import alerts_of
    from fdesl_tasks.registry.failures import record_failure
    from fdesl_tasks.registry.ledger import read_ledger

    error = _error(context)
    if not isinstance(error, DayFailedError):
        record_failure(stream, day, context["ti"].task_id, error)
    ledger = read_ledger(stream.store)
    _measure(stream, ledger, day)
    alerts = alerts_of(stream, ledger, day)
    if not (alerts and isinstance(error, DayFailedError)):
        alerts.append(_failure(stream, day, context, ledger.live))
    _tell(stream, alerts, context)


def _without_store(stream: Stream, day: date, context: Context) -> None:
    """Airflow's own record stands in: if the task failed the night before too, that night has told."""
    from fdesl_tasks.monitoring.outbox import send
    from fdesl_tasks.orchestration.notifiers import senders

    before = context["ti"].get_previous_ti()
    if before is None or before.state != "failed":
        alert = _failure(stream, day, context, "unknown")
        for destination, sender in senders(stream.settings.alerts, page_url(context["ti"].dag_id)).items():
            send(alert, destination, sender)


def _failure(stream: Stream, day: date, context: Context, live: str | None) -> "Alert":
    from fdesl_tasks.monitoring.alerts import failure
    from fdesl_tasks.registry.failures import failure_of

    found = failure_of(stream, day, context["ti"].task_id, _error(context))
    return failure(stream.name, day, found.step, found.cause, live)


def _error(context: Context) -> BaseException | None:
    """Ours, where a task has wrapped it in order not to be tried again."""
    error = context.get("exception")
    if not isinstance(error, BaseException):
        return RuntimeError(error) if error else None
    if context["ti"].task_id.endswith(watcher_id("")) and isinstance(error, AirflowSensorTimeout):
        return FdeslError(
            "Its pool had no free slot within `scoring.timeout_minutes`. Give the pool more slots."
        )
    wrapped = error.__context__
    return wrapped if isinstance(wrapped, FdeslError) and not isinstance(error, FdeslError) else error


def _tell(stream: Stream, alerts: Sequence["Alert"], context: Context, over: Collection[str] = ()) -> None:
    from fdesl_tasks.monitoring.outbox import deliver
    from fdesl_tasks.orchestration.notifiers import senders

    for alert in alerts:
        log.log(logging.WARNING if alert.level == "alert" else logging.INFO, "%s", alert.text)
    if destinations := senders(stream.settings.alerts, page_url(context["ti"].dag_id)):
        deliver(stream.store, alerts, destinations, over=over)


def _measure(stream: Stream, ledger: "Ledger", day: date) -> None:
    """Gauges tell of the present, so the rerun of an old day leaves them alone."""
    from fdesl_tasks.monitoring.status import gauges

    if day == max(ledger.days, default=None):
        for name, figure in gauges(ledger, day).items():
            stats.gauge(f"fdesl.{stream.name}.{name}", figure)
