"""The body of each task: it finds its run, calls one step, and hands on only keys.

Steps are imported where they are called, since parsing a DAG must not pay for them.
"""

import logging
from collections.abc import Callable, Sequence
from datetime import date
from functools import wraps
from typing import Any, TypeVar

from airflow.sdk import Asset, PokeReturnValue, get_current_context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException, AirflowTaskTimeout

from fdesl_tasks.config import Config
from fdesl_tasks.errors import FdeslError, NotReadyError, StoreError
from fdesl_tasks.imports import large_imports
from fdesl_tasks.orchestration.alerting import after_night
from fdesl_tasks.orchestration.connections import task_client
from fdesl_tasks.orchestration.days import day_of
from fdesl_tasks.orchestration.operators import warn_of_missing_provider
from fdesl_tasks.storage.keys import Run
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

T = TypeVar("T")
Shards = list[dict[str, Sequence[Any]]]

APPROVE, DECLINE, NO_ANSWER = "Approve", "Decline", "Decide later"


def bound(body: Callable[..., T], config: Config, name: str) -> Callable[..., T]:
    """A task's callable. An error that another try cannot mend fails the task at once.

    `shard` holds the further arguments of a mapped task.
    """

    @wraps(body, assigned=("__name__", "__doc__"), updated=())
    def call(shard: Sequence[Any] = ()) -> T:
        try:
            return body(Stream(config, name, task_client), *shard)
        except (StoreError, NotReadyError):
            raise
        except FdeslError as error:
            raise AirflowFailException(str(error)) from None

    del call.__wrapped__  # or Airflow would look for the body's argument in the context
    return call


def _pull(task_id: str) -> Any:
    return get_current_context()["ti"].xcom_pull(task_ids=task_id)


def _day(stream: Stream) -> date:
    context = get_current_context()
    run = context["dag_run"]
    return day_of(stream.settings, context["params"]["day"], run.logical_date, run.run_after)


def _forced() -> bool:
    return bool(get_current_context()["params"]["force"])


def _call(step: Callable[..., T], stream: Stream, **options: Any) -> T:
    """Calls a step of the run that `ingest` began."""
    from fdesl_tasks.steps.inputs import call

    return call(step, stream, _run(stream), **options)


def _run(stream: Stream) -> Run:
    return Run(_day(stream), _pull("ingest"))


def _make_candidate(step: Callable[..., T], stream: Stream) -> T:
    """Calls a step that the scores can do without. After a time-out they do not wait for another try."""
    from fdesl_tasks.registry.setbacks import noting_setback

    try:
        with noting_setback(stream.store, _run(stream)):
            return _call(step, stream)
    except AirflowTaskTimeout as error:
        raise AirflowFailException(str(error)) from None


def wait_for_files(stream: Stream) -> PokeReturnValue:
    """Waits, without a worker slot, for the day's files and the days before it. Divides a big day."""
    from fdesl_tasks.steps.sharing import count_shards
    from fdesl_tasks.steps.wait import check_ready

    log.info("This run handles %s of %s.", day := _day(stream), stream.name)
    try:
        listing = check_ready(stream, day, force=_forced()).listing
    except NotReadyError as waiting:
        log.info("%s", waiting)
        return PokeReturnValue(is_done=False)
    return PokeReturnValue(True, [{"shard": [number]} for number in range(count_shards(stream, listing))])


def ingest_part(stream: Stream, number: int) -> None:
    """Reads one shard of a big day's files, and divides its records by id."""
    from fdesl_tasks.steps.shards import ingest_part

    ingest_part(stream, _day(stream), number)


def partition(stream: Stream) -> Shards:
    """Counts the partitions of a big day, from what its shards held."""
    from fdesl_tasks.steps.partitions import partition_tasks

    return [{"shard": [number]} for number in partition_tasks(stream, _day(stream))]


def build_part(stream: Stream, number: int) -> None:
    """Makes the rows of one partition of a big day."""
    from fdesl_tasks.steps.partitions import build_part

    build_part(stream, _day(stream), number)


def ingest(stream: Stream) -> str:
    """Reads the day's files into rows or, on a big day, merges the partitions' rows."""
    from fdesl_tasks.steps.ingest import ingest

    ingested = ingest(stream, _day(stream), force=_forced())
    if ingested is None:
        raise AirflowSkipException("Nothing landed.")
    return ingested[0].id


def validate(stream: Stream) -> None:
    """Checks the rows with Great Expectations."""
    with large_imports():
        from fdesl_tasks.steps.validate import validate

    _call(validate, stream)


def take_labels(stream: Stream) -> None:
    """Reads the label files that have landed since the last night."""
    from fdesl_tasks.steps.labels import take_labels

    _call(take_labels, stream)


def detect(stream: Stream) -> str:
    """Compares the day's features with the known ones, and gives the verdict."""
    with large_imports():
        from fdesl_tasks.steps.detect import detect

    return _call(detect, stream).verdict.value


def plan(stream: Stream) -> str:
    """Chooses between EDM, training on labels, refining with them, and keeping the live model."""
    from fdesl_tasks.steps.plan import plan_training

    chosen = _call(plan_training, stream)
    return f"train_{chosen.method}" if chosen else "keep_model"


def train(stream: Stream) -> None:
    """Trains the candidate."""
    from fdesl_tasks.registry.results import GateDecision
    from fdesl_tasks.steps.train import train

    if isinstance(trained := _make_candidate(train, stream), GateDecision):
        raise AirflowSkipException(" ".join(trained.reasons))


def train_on_cpu(stream: Stream) -> None:
    """Trains the candidate on the default queue, if its own task failed and the day cannot wait."""
    from fdesl_tasks.registry.results import Plan
    from fdesl_tasks.steps.fallback import train_on_cpu

    planned = _pull("ingest") and Plan.find(stream.store, _run(stream))  # an earlier failure also leads here
    if not (planned and isinstance(_call(train_on_cpu, stream), Plan)):
        raise AirflowSkipException("Nothing was trained here.")


def export(stream: Stream) -> None:
    """Writes the candidate's ONNX file and card, and checks the file against torch."""
    from fdesl_tasks.steps.export import export

    _make_candidate(export, stream)


def gate(stream: Stream) -> str:
    """Compares the candidate with the live model."""
    from fdesl_tasks.steps.gate import gate

    decision = _make_candidate(gate, stream)
    if stream.settings.gate.approval and not decision.passed:
        raise AirflowSkipException("The candidate is refused, so there is nothing to approve.")
    return str(decision.version)


def promote(stream: Stream) -> Shards:
    """Records the day, makes a candidate that passed live, and divides a big day's scoring."""
    from fdesl_tasks.registry.promotion import Approval
    from fdesl_tasks.steps.promote import promote
    from fdesl_tasks.steps.score import scoring_shards

    answer = _pull("approve") if stream.settings.gate.approval else None
    approvals: dict[str, Approval] = {APPROVE: "approved", DECLINE: "declined"}
    _call(
        promote, stream, approval=approvals.get(answer["chosen_options"][0] if answer else "", "unanswered")
    )
    return [{"shard": shard} for shard in scoring_shards(stream, _day(stream))]


def score_part(stream: Stream, run_id: str, number: int) -> None:
    """Scores one part of a big day's rows."""
    from fdesl_tasks.steps.score import score_part

    score_part(stream, _day(stream), run_id, number)


def score(stream: Stream) -> int:
    """Scores the day's rows with onnxruntime, and publishes them."""
    from fdesl_tasks.steps.score import score

    shards = _pull("promote")
    scores = score(stream, _day(stream), shards[0]["shard"][0] if shards else None)
    return scores.rows.count if scores else 0


def score_on_cpu(stream: Stream) -> int:
    """Scores the day on the default queue, if that failed on the queue that the settings name."""
    from fdesl_tasks.steps.score import score

    if _pull("promote") is None:  # `announce_scores` then inherits the failure from `score`
        raise AirflowSkipException("The day was not recorded, so there is nothing to score.")
    scores = score(stream, _day(stream))
    return scores.rows.count if scores else 0


def model_asset(stream: str) -> Asset:
    return Asset(f"fdesl_{stream}_model")


def scores_asset(stream: str) -> Asset:
    return Asset(f"fdesl_{stream}_scores")


def announce_model(stream: Stream) -> dict[str, str]:
    """Tells consumers of a new live model."""
    from fdesl_tasks.steps.announce import new_model

    return _announce(model_asset(stream.name), new_model(stream))


def announce_scores(stream: Stream) -> dict[str, str]:
    """Tells consumers of new scores."""
    from fdesl_tasks.steps.announce import new_scores

    return _announce(scores_asset(stream.name), new_scores(stream, _day(stream)))


def _announce(asset: Asset, event: dict[str, str] | None) -> dict[str, str]:
    if event is None:
        raise AirflowSkipException("Nothing is new.")
    get_current_context()["outlet_events"][asset].extra = dict(event)
    return event


def report(stream: Stream) -> str:
    """Asks for labels where they are needed, looks back for late files, and says how the day went."""
    from fdesl_tasks.registry.transitions import record_announcements
    from fdesl_tasks.steps.ask import ask
    from fdesl_tasks.steps.report import report

    model, scores = _pull("announce_model") or {}, _pull("announce_scores") or {}
    record_announcements(stream.store, _day(stream), model.get("version"), scores.get("run"))
    warn_of_missing_provider()
    ask(stream, _day(stream))
    entry = report(stream, _day(stream))
    after_night(stream, _day(stream))
    return entry.verdict.value
