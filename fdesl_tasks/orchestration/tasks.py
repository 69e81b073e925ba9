"""The body of each task: it finds its run, calls one step, and hands on only keys.

Steps are imported where they are called, since parsing a DAG must not pay for them.
"""

import logging
from collections.abc import Callable, Sequence
from datetime import UTC, date
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from airflow.sdk import Asset, PokeReturnValue, get_current_context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException, AirflowTaskTimeout

from fdesl_tasks.common.packages import large_imports
from fdesl_tasks.config import Config
from fdesl_tasks.errors import FdeslError, NotReadyError, StoreError
from fdesl_tasks.night.table import STEPS, Step
from fdesl_tasks.orchestration.alerting import after_night
from fdesl_tasks.orchestration.context import day_of, task_client
from fdesl_tasks.orchestration.dag_options import longest_wait
from fdesl_tasks.orchestration.operators import warn_of_missing_provider
from fdesl_tasks.orchestration.pools import has_own_pool, watcher_id
from fdesl_tasks.storage.keys import Run
from fdesl_tasks.stream import Stream

if TYPE_CHECKING:
    from fdesl_tasks.night.running import Night

log = logging.getLogger(__name__)

T = TypeVar("T")
Shards = list[dict[str, Sequence[Any]]]

APPROVE, DECLINE, NO_ANSWER = "Approve", "Decline", "Decide later"


def bound(body: Callable[..., T], config: Config, name: str) -> Callable[..., T]:
    """A task's callable. An error that another try cannot mend fails the task at once.

    `shard` holds the further arguments of a mapped task.
    """

    def call(shard: Sequence[Any] = ()) -> T:
        try:
            return body(Stream(config, name, task_client), *shard)
        except (StoreError, NotReadyError):
            raise
        except FdeslError as error:
            raise AirflowFailException(str(error)) from None

    return call


def _pull(task_id: str) -> Any:
    return get_current_context()["ti"].xcom_pull(task_ids=task_id)


def _day(stream: Stream) -> date:
    context = get_current_context()
    run = context["dag_run"]
    return day_of(stream.settings, context["params"]["day"], run.logical_date, run.run_after)


def _forced() -> bool:
    return bool(get_current_context()["params"]["force"])


def _night(stream: Stream, **options: Any) -> "Night":
    """Of the run that `ingest` began, if it has."""
    with large_imports():
        from fdesl_tasks.night.running import Night

    day, run_id = _day(stream), _pull("ingest")
    return Night(stream, day, Run(day, run_id) if run_id else None, force=_forced(), **options)


def take(step: Step, stream: Stream, **options: Any) -> Any:
    """After a time-out, the scores do not wait for another try at the candidate."""
    from fdesl_tasks.registry.failures import noting_unfinished

    night = _night(stream, **options)
    if step.when != "candidate":
        return night.take(step)
    try:
        with noting_unfinished(night.stream.store, night["run"], may_be_killed=True):
            return night.take(step)
    except AirflowTaskTimeout as error:
        raise AirflowFailException(str(error)) from None


def body_of(step: Step) -> Callable[[Stream], Any]:
    """The few steps that steer the DAG, or hear from it, have a body of their own here."""

    def plain(stream: Stream) -> None:
        take(step, stream)

    own = (ingest, plan, train, train_on_cpu, gate, promote, score, report)
    return next((partial(body, step) for body in own if body.__name__ == step.name), plain)


def wait_for_files(stream: Stream) -> PokeReturnValue:
    """Waits, without a worker slot, for the day's files and the days before it. Divides a big day."""
    from fdesl_tasks.night.shards import count_shards
    from fdesl_tasks.night.wait import check_ready, has_stalled

    log.info("This run handles %s of %s.", day := _day(stream), stream.name)
    try:
        listing = check_ready(stream, day, force=_forced()).listing
    except NotReadyError as waiting:
        began = get_current_context()["dag_run"].start_date
        if began and has_stalled(stream, began, longest_wait(stream.settings)):
            raise AirflowFailException(str(waiting)) from None
        log.info("%s", waiting)
        return PokeReturnValue(is_done=False)
    return PokeReturnValue(True, [{"shard": [number]} for number in range(count_shards(stream, listing))])


def ingest_part(stream: Stream, number: int) -> None:
    """Reads one shard of a big day's files, and divides its records by id."""
    from fdesl_tasks.night.shards import ingest_part

    ingest_part(stream, _day(stream), number)


def partition(stream: Stream) -> Shards:
    """Counts the partitions of a big day, from what its shards held."""
    from fdesl_tasks.night.partitions import partition_tasks

    return [{"shard": [number]} for number in partition_tasks(stream, _day(stream))]


def build_part(stream: Stream, number: int) -> None:
    """Makes the rows of one partition of a big day."""
    from fdesl_tasks.night.partitions import build_part

    build_part(stream, _day(stream), number)


def ingest(step: Step, stream: Stream) -> str:
    if (ingested := take(step, stream)) is None:
        raise AirflowSkipException("Nothing landed.")
    return str(ingested[0].id)


def plan(step: Step, stream: Stream) -> str | list[str]:
    if not (chosen := take(step, stream)):
        return "keep_model"
    training = f"train_{chosen.method}"
    return [training, watcher_id("train")] if has_own_pool(stream.settings.training) else training


def train(step: Step, stream: Stream) -> None:
    from fdesl_tasks.registry.results import GateDecision

    if isinstance(trained := take(step, stream), GateDecision):
        raise AirflowSkipException(" ".join(trained.reasons))


def train_on_cpu(step: Step, stream: Stream) -> None:
    from fdesl_tasks.registry.results import Plan

    night = _night(stream)
    planned = night["run"] and night["plan"]  # an earlier failure also leads here
    if not (planned and isinstance(night.take(step), Plan)):
        raise AirflowSkipException("Nothing was trained here.")


def gate(step: Step, stream: Stream) -> str:
    decision = take(step, stream)
    if stream.settings.gate.approval:
        from fdesl_tasks.night.approval import begin_waiting, why_not_ask

        if why := why_not_ask(stream, decision):
            raise AirflowSkipException(why)
        night = _night(stream)
        question = begin_waiting(stream, night["run"], night["detection"], night["plan"], decision)
        get_current_context()["ti"].xcom_push("question", question)
    return str(decision.version)


def promote(step: Step, stream: Stream) -> Shards:
    """Also divides a big day's scoring."""
    from fdesl_tasks.night.score import scoring_shards
    from fdesl_tasks.registry.entries import Approval

    answer, approval = _pull("approve") if stream.settings.gate.approval else None, None
    if answer and (chosen := answer["chosen_options"][0]) != NO_ANSWER:
        user = answer["responded_by_user"]
        approval = Approval(
            granted=chosen == APPROVE,
            by=user["name"] if user else "Someone",
            at=answer["responded_at"].astimezone(UTC),
        )
    take(step, stream, approval=approval)
    return [{"shard": shard} for shard in scoring_shards(stream, _day(stream))]


def score_part(stream: Stream, run_id: str, number: int) -> None:
    """Scores one part of a big day's rows."""
    from fdesl_tasks.night.score import score_part

    score_part(stream, _day(stream), run_id, number)


def score(step: Step, stream: Stream) -> int:
    shards = _pull("promote")
    scores = take(step, stream, sharded_as=shards[0]["shard"][0] if shards else None)
    return int(scores.rows.count) if scores else 0


def score_on_cpu(stream: Stream) -> int:
    """Scores the day on the default queue, if that failed on the queue that the settings name."""
    if _pull("promote") is None:  # `announce_scores` then inherits the failure from `score`
        raise AirflowSkipException("The day was not recorded, so there is nothing to score.")
    scores = take(STEPS["score"], stream)
    return int(scores.rows.count) if scores else 0


def model_asset(stream: str) -> Asset:
    return Asset(f"fdesl_{stream}_model")


def scores_asset(stream: str) -> Asset:
    return Asset(f"fdesl_{stream}_scores")


def announce_model(stream: Stream) -> dict[str, str]:
    """Tells consumers of a new live model."""
    from fdesl_tasks.night.report import new_model

    return _announce(model_asset(stream.name), new_model(stream))


def announce_scores(stream: Stream) -> dict[str, str]:
    """Tells consumers of new scores."""
    from fdesl_tasks.night.report import new_scores

    return _announce(scores_asset(stream.name), new_scores(stream, _day(stream)))


def _announce(asset: Asset, event: dict[str, str] | None) -> dict[str, str]:
    if event is None:
        raise AirflowSkipException("Nothing is new.")
    get_current_context()["outlet_events"][asset].extra = dict(event)
    return event


def report(step: Step, stream: Stream) -> str:
    from fdesl_tasks.registry.transitions import record_announcements

    model, scores = _pull("announce_model") or {}, _pull("announce_scores") or {}
    record_announcements(stream.store, _day(stream), model.get("version"), scores.get("run"))
    warn_of_missing_provider()
    entry = take(step, stream)
    after_night(stream, _day(stream))
    return str(entry.verdict.value)
