"""Makes the daily DAG of each configured stream."""

from collections.abc import Callable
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
from fdesl_tasks.orchestration import tasks
from fdesl_tasks.orchestration.alerting import counting_failure, on_failure
from fdesl_tasks.orchestration.connections import task_client
from fdesl_tasks.orchestration.operators import StepOperator
from fdesl_tasks.orchestration.placement import placed
from fdesl_tasks.orchestration.runbook import runbook
from fdesl_tasks.stream import Stream

_JOIN = TriggerRule.NONE_FAILED_MIN_ONE_SUCCESS
# How long past the deadline a run waits for the days before it.
_PATIENCE = timedelta(hours=12)


def dag_id(stream: str) -> str:
    return f"fdesl_{stream}"


def build_dags(config: Config | Path | str | None = None) -> list[DAG]:
    """One DAG for each stream of the settings. A worker that asks for one of them gets only that."""
    settings = config if isinstance(config, Config) else load_config(config)
    wanted = get_parsing_context().dag_id
    return [build_dag(settings, name) for name in settings.streams if wanted in {None, dag_id(name)}]


def build_dag(config: Config, name: str) -> DAG:
    settings = config.stream(name)
    timing = settings.schedule

    def task(
        body: Callable[[Stream], Any], kind: type[BaseOperator] = StepOperator, **options: Any
    ) -> BaseOperator:
        options = {"task_id": body.__name__, "doc_md": body.__doc__, **options}
        if kind is StepOperator:
            options["stream"] = partial(Stream, config, name, task_client)
        return kind(python_callable=tasks.bound(body, config, name), **options)

    def mapped(body: Callable[..., Any], over: BaseOperator, **options: Any) -> MappedOperator:
        call = tasks.bound(body, config, name)
        each = StepOperator.partial(
            task_id=body.__name__, doc_md=body.__doc__, python_callable=call, **options
        )
        return each.expand(op_kwargs=over.output)

    with _empty_dag(config, name) as dag:
        wait = task(
            tasks.wait_for_files,
            PythonSensor,
            mode="reschedule",
            poke_interval=timedelta(minutes=timing.poll_minutes),
            timeout=timedelta(hours=settings.complete.deadline_hours) + _PATIENCE,
        )
        stream = Stream(config, name)
        on_gpu = placed(settings.training, needs_gpu=stream.training_device != "cpu")
        at_scoring = placed(settings.scoring, needs_gpu=stream.scoring_device == "cuda")
        detect, plan = task(tasks.detect), task(tasks.plan, BranchPythonOperator)
        ingest = task(tasks.ingest, trigger_rule=_JOIN, **(at_scoring if stream.kind.pretrained else {}))
        partition = task(tasks.partition)  # on a small day, it is skipped with the mapped tasks around it
        chain(mapped(tasks.ingest_part, wait), partition)
        chain(
            [wait, mapped(tasks.build_part, partition)],
            ingest,
            task(tasks.validate),
            task(tasks.take_labels),
            detect,
            plan,
        )

        # The night outlives these tasks, and `report` says what became of them.
        spared: dict[str, Any] = {"on_failure_callback": counting_failure(name)}
        training = [
            task(tasks.train, task_id=f"train_{method}", **on_gpu, **spared)
            for method in ("edm", "supervised", "refine")
        ]
        on_cpu = task(
            tasks.train_on_cpu,
            trigger_rule=TriggerRule.ONE_FAILED,
            execution_timeout=timedelta(
                minutes=max(settings.training.timeout_minutes, timing.timeout_minutes)
            ),
            **spared,
        )
        export = task(tasks.export, trigger_rule=TriggerRule.ONE_SUCCESS, **at_scoring, **spared)
        vetting = [export, task(tasks.gate, **at_scoring, **spared)]
        if settings.gate.approval:
            vetting.append(_approval(name, settings))
        settled = EmptyOperator(task_id="training_over", trigger_rule=TriggerRule.ALL_DONE)
        promote = task(tasks.promote)
        chain(plan, training, *vetting, settled, promote)
        chain(training, on_cpu, export)
        chain(plan, EmptyOperator(task_id="keep_model"), settled)
        chain(plan, promote)  # a night without a plan is not recorded, but one without a new model is

        # `report` also runs after skips, but never after a failure, so a failed step leaves the run red.
        report = task(tasks.report, trigger_rule=TriggerRule.NONE_FAILED)
        scored = task(
            tasks.announce_scores, trigger_rule=TriggerRule.ONE_SUCCESS, outlets=[tasks.scores_asset(name)]
        )
        score = task(tasks.score, trigger_rule=_JOIN, **at_scoring)
        chain([promote, mapped(tasks.score_part, promote, **at_scoring)], score, scored, report)
        if settings.scoring.queue != "default" and stream.scoring_device == "auto":
            chain(score, task(tasks.score_on_cpu, trigger_rule=TriggerRule.ONE_FAILED), scored)
        chain(promote, task(tasks.announce_model, outlets=[tasks.model_asset(name)]), report)
    return dag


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
        max_active_runs=2,  # so that the repair of a day can run beside the next one, which waits for it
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
    return HITLOperator(
        task_id="approve",
        subject=f"Make {{{{ ti.xcom_pull(task_ids='gate') }}}} the live model of {name}?",
        body=(
            "It passed the gate, whose log has the evidence. Without approval, the live model scores the day."
        ),
        options=[tasks.APPROVE, tasks.DECLINE, tasks.NO_ANSWER],
        defaults=tasks.NO_ANSWER,
        response_timeout=timedelta(hours=settings.gate.approval_hours),
        execution_timeout=None,
    )
