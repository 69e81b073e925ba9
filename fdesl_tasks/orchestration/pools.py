"""A limit on the wait for a pool. Airflow has none: a task's time-outs only start once it has a slot.

A sensor outside the pool fails if the tasks do not start in time. Another task then skips them, since no
task can fail another, and the sensor's failure stands for theirs.
"""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.sdk import BaseOperator, TriggerRule, chain, get_current_context
from airflow.sdk.exceptions import DownstreamTasksSkipped

from fdesl_tasks.config.stream import Placement

_WAITING = (None, "scheduled")
_POKE = timedelta(seconds=20)


def has_own_pool(place: Placement) -> bool:
    """If the default pool is full, nothing runs that could watch it."""
    return place.pool != "default_pool"


def watcher_id(step: str) -> str:
    return f"{step}_gets_a_slot"


def watch_pool(step: str, task_ids: Sequence[str], place: Placement, **options: Any) -> BaseOperator:
    """The sensor, which is to follow the tasks that the watched ones follow."""
    limit = timedelta(minutes=place.timeout_minutes)
    sensor = PythonSensor(
        task_id=watcher_id(step),
        doc_md=f"Fails if `{step}` has had no slot in the pool `{place.pool}` within `timeout_minutes`.",
        python_callable=partial(_have_started, task_ids),
        mode="reschedule",
        poke_interval=min(_POKE, limit),
        exponential_backoff=True,
        max_wait=15 * _POKE,
        timeout=limit,
        **options,
    )
    withdraw = PythonOperator(
        task_id=f"withdraw_{step}",
        doc_md=f"Takes `{step}` out of the wait for its pool.",
        python_callable=partial(_skip_waiting, sensor.task_id, task_ids),
        trigger_rule=TriggerRule.ONE_FAILED,
    )
    chain(sensor, withdraw)
    return sensor


def _waiting(task_ids: Sequence[str]) -> list[tuple[str, int]]:
    """Each with its place among mapped tasks, or -1."""
    own = get_current_context()["ti"]
    states = own.get_task_states(own.dag_id, task_ids=list(task_ids), run_ids=[own.run_id])[own.run_id]
    names = (name for name, state in states.items() if state in _WAITING)
    places = ((name, "-1") if name in task_ids else name.rsplit("_", 1) for name in names)
    return [(task_id, int(place)) for task_id, place in places]


def _have_started(task_ids: Sequence[str]) -> bool:
    return not _waiting(task_ids)


def _skip_waiting(sensor: str, task_ids: Sequence[str]) -> None:
    own = get_current_context()["ti"]
    has_failed = own.get_ti_count(own.dag_id, task_ids=[sensor], run_ids=[own.run_id], states=["failed"])
    if has_failed and (waiting := _waiting(task_ids)):  # an earlier task's failure also leads here
        raise DownstreamTasksSkipped(tasks=waiting)  # type: ignore[no-untyped-call]
