"""Makes the daily DAG of each configured stream."""

from collections.abc import Callable, Sequence
from datetime import datetime, time, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import pendulum
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.providers.standard.operators.python import BranchPythonOperator
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.sdk import (
    DAG,
    BaseOperator,
    CronDataIntervalTimetable,
    Param,
    TriggerRule,
    chain,
    get_parsing_context,
)
from airflow.sdk.definitions.mappedoperator import MappedOperator

from fdesl_tasks.config import Config, StreamSettings, load_config
from fdesl_tasks.kinds import if_pretrained
from fdesl_tasks.night.table import NIGHT, Step
from fdesl_tasks.orchestration import tasks
from fdesl_tasks.orchestration.addresses import run_link
from fdesl_tasks.orchestration.alerting import counting_failure, on_failure
from fdesl_tasks.orchestration.context import task_client
from fdesl_tasks.orchestration.dag_options import longest_wait, placed, runbook
from fdesl_tasks.orchestration.operators import StepOperator
from fdesl_tasks.orchestration.pools import has_own_pool, watch_pool
from fdesl_tasks.stream import Stream

_JOIN = TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS
MOST_RUNS = 16
"""A run that waits for an earlier day holds its place among them, and that day's run needs another."""


def dag_id(stream: str) -> str:
    return f"fdesl_{stream}"


def build_dags(config: Config | Path | str | None = None) -> list[DAG]:
    """One DAG for each stream of the settings. A worker that asks for one of them gets only that."""
    settings = config if isinstance(config, Config) else load_config(config)
    wanted = get_parsing_context().dag_id
    return [build_dag(settings, name) for name in settings.streams if wanted in {None, dag_id(name)}]


def build_dag(config: Config, name: str) -> DAG:
    """Each step follows the one before it in the table. Those that only Airflow needs lie around them."""
    wiring = _Wiring(config, name)
    with _empty_dag(config, name) as dag:
        for step in NIGHT:
            wiring.add(step)
    return dag


class _Wiring:
    def __init__(self, config: Config, name: str) -> None:
        self._config, self._name, self._stream = config, name, Stream(config, name)
        self._settings = settings = config.stream(name)
        self._queues = {
            "default": {},
            "training": placed(settings.training, needs_gpu=self._stream.training_device != "cpu"),
            "scoring": placed(settings.scoring, needs_gpu=self._stream.scoring_device == "cuda"),
        }
        self._last: list[BaseOperator] = []
        """The tasks that the next step follows."""
        self._made: dict[str, BaseOperator] = {}
        self._watchers: list[BaseOperator] = []
        """Those whose failure leaves the day without scores."""

    def add(self, step: Step) -> None:
        own: dict[str, Callable[[Step], object]] = {
            "ingest": self._ingest,
            "plan": partial(self._follow, kind=BranchPythonOperator),
            "train": self._train,
            "promote": self._promote,
            "score": self._score,
            "report": self._report,
        }
        own.get(step.name, self._follow)(step)

    def _follow(self, step: Step, **options: Any) -> BaseOperator:
        if len(self._last) > 1:  # they are alternatives
            options = {"trigger_rule": TriggerRule.ONE_SUCCESS, **options}
        chain(self._last, task := self._step(step, **options))
        if step.when == "candidate":
            self._watch(step, [task], self._last, trigger_rule=task.trigger_rule)
        self._last = [task]
        return task

    def _watch(
        self, step: Step, watched: Sequence[Any], after: Sequence[Any], **options: Any
    ) -> list[BaseOperator]:
        """The sensor that fails if these tasks get no slot, where they have a pool of their own."""
        place = self._settings.training if step.queue == "training" else self._settings.scoring
        if not has_own_pool(place) or watched[-1].pool != place.pool:
            return []
        if step.when == "candidate":
            options["on_failure_callback"] = counting_failure(self._name)
        chain(
            list(after), sensor := watch_pool(step.name, [task.task_id for task in watched], place, **options)
        )
        return [sensor]

    def _ingest(self, step: Step) -> None:
        """On a small day, `partition` is skipped with the mapped tasks around it."""
        wait = self._task(
            tasks.wait_for_files,
            PythonSensor,
            mode="reschedule",
            poke_interval=timedelta(minutes=self._settings.schedule.poll_minutes),
            timeout=MOST_RUNS * longest_wait(self._settings),  # it gives up sooner unless other days get on
        )
        chain(self._mapped(tasks.ingest_part, wait), partition := self._task(tasks.partition))
        self._last, queue = (
            [wait],
            self._queues["scoring" if if_pretrained(self._stream.kind) else step.queue],
        )
        parts = self._mapped(tasks.build_part, partition)
        chain(parts, ingest := self._follow(step, trigger_rule=_JOIN, **queue))
        self._watchers += self._watch(step, [ingest], [wait, parts], trigger_rule=_JOIN)

    def _train(self, step: Step) -> None:
        """The plan branches to one method, so that no other night waits for the GPU queue."""
        assert step.fallback
        training = [self._step(step, task_id=f"train_{each}") for each in ("edm", "supervised", "refine")]
        minutes = max(self._settings.training.timeout_minutes, self._settings.schedule.timeout_minutes)
        on_cpu = self._step(
            step.fallback,
            trigger_rule=TriggerRule.ONE_FAILED,
            execution_timeout=timedelta(minutes=minutes),
            on_failure_callback=counting_failure(self._name),
        )
        chain(self._made["plan"], training, on_cpu)
        for sensor in self._watch(step, training, [self._made["plan"]]):
            chain(sensor, on_cpu)
        self._last = [*training, on_cpu]

    def _promote(self, step: Step) -> None:
        """A night without a plan is not recorded, but one without a new model is."""
        approval = [_approval(self._name, self._settings)] if self._settings.gate.approval else []
        settled = EmptyOperator(task_id="training_over", trigger_rule=TriggerRule.ALL_DONE)
        chain(self._last, *approval, settled)
        chain(self._made["plan"], EmptyOperator(task_id="keep_model"), settled)
        self._last = [settled]
        chain(self._made["plan"], self._follow(step))

    def _score(self, step: Step) -> None:
        parts = self._mapped(tasks.score_part, self._made["promote"], **self._queues[step.queue])
        chain(parts, score := self._follow(step, trigger_rule=_JOIN))
        device = self._stream.scoring_device
        place, sensors = self._settings.scoring, self._watch(step, [parts, score], [self._made["promote"]])
        if (sensors and device != "cuda") or (place.queue != "default" and device == "auto"):
            on_cpu = self._task(tasks.score_on_cpu, trigger_rule=TriggerRule.ONE_FAILED)
            chain([score, *sensors], on_cpu)
            self._last.append(on_cpu)
        else:
            self._watchers += sensors
        outlets = [tasks.scores_asset(self._name)]
        scored = self._task(tasks.announce_scores, trigger_rule=TriggerRule.ONE_SUCCESS, outlets=outlets)
        chain(self._last, scored)
        self._last = [scored]

    def _report(self, step: Step) -> None:
        announce = self._task(tasks.announce_model, outlets=[tasks.model_asset(self._name)])
        chain(self._made["promote"], announce, report := self._follow(step))
        for sensor in self._watchers:
            chain(sensor, report)

    def _step(self, step: Step, **options: Any) -> BaseOperator:
        own: dict[str, Any] = {"task_id": step.name, "doc_md": step.does, **self._queues[step.queue]}
        if step.when == "candidate":  # the night outlives it, and `report` says what became of it
            own["on_failure_callback"] = counting_failure(self._name)
        elif step.when == "always":  # but never after a failure, which leaves the run red
            own["trigger_rule"] = TriggerRule.NONE_FAILED
        self._made[step.name] = self._task(tasks.body_of(step), **own | options)
        return self._made[step.name]

    def _task(
        self, body: Callable[[Stream], Any], kind: type[BaseOperator] = StepOperator, **options: Any
    ) -> BaseOperator:
        if "task_id" not in options:
            options |= {"task_id": body.__name__, "doc_md": body.__doc__}
        if kind is StepOperator:
            options["stream"] = partial(Stream, self._config, self._name, task_client)
        return kind(python_callable=tasks.bound(body, self._config, self._name), **options)

    def _mapped(self, body: Callable[..., Any], over: BaseOperator, **options: Any) -> MappedOperator:
        call = tasks.bound(body, self._config, self._name)
        each = StepOperator.partial(
            task_id=body.__name__, doc_md=body.__doc__, python_callable=call, **options
        )
        return each.expand(op_kwargs=over.output)


def _empty_dag(config: Config, name: str) -> DAG:
    settings = config.stream(name)
    timing = settings.schedule
    return DAG(
        dag_id(name),
        description=f"Validates, adapts and scores the {settings.kind} stream {name}.",
        doc_md=runbook(name, settings),
        schedule=CronDataIntervalTimetable("0 0 * * *", timezone=settings.timezone),
        start_date=pendulum.instance(datetime.combine(timing.start, time(), settings.zone))
        if timing.start
        else None,
        catchup=timing.start is not None,
        max_active_runs=MOST_RUNS,
        tags={"fdesl", settings.kind},
        params={
            "day": Param(
                None, type=["null", "string"], format="date", description="Default: the day that ended last."
            ),
            "force": Param(False, type="boolean", description="Wait neither for files nor for earlier days."),
        },
        default_args={
            "on_failure_callback": on_failure(config, name),
            "retries": timing.retries,
            "retry_delay": timedelta(minutes=timing.retry_minutes),
            "execution_timeout": timedelta(minutes=timing.timeout_minutes),
        },
    )


def _approval(name: str, settings: StreamSettings) -> BaseOperator:
    card = run_link(dag_id(name), "{{ run_id | urlencode }}", "model")
    return HITLOperator(
        task_id="approve",
        subject=f"Make {{{{ ti.xcom_pull(task_ids='gate') }}}} the live model of {name}?",
        body=(
            f"{{{{ ti.xcom_pull(task_ids='gate', key='question') }}}}\n\n"
            f"[Its card and the day's validation]({card})"
        ),
        options=[tasks.APPROVE, tasks.DECLINE, tasks.NO_ANSWER],
        defaults=tasks.NO_ANSWER,
        response_timeout=timedelta(hours=settings.gate.approval_hours),
        execution_timeout=None,
    )
