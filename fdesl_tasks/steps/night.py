"""A night from start to end.

Each step is a function of the stream, the run, and the results of the earlier steps that it names. It stores
its own result, and returns it. `run_day` hands the results on directly. The DAG runs the same steps in the
same order, each in a task of its own, and `call` fetches their inputs from the store.
"""

from collections.abc import Callable
from datetime import date

from fdesl_tasks.registry.failures import recording_failure
from fdesl_tasks.registry.ledger import Day
from fdesl_tasks.registry.results import GateDecision
from fdesl_tasks.steps.ask import ask
from fdesl_tasks.steps.detect import detect
from fdesl_tasks.steps.export import export
from fdesl_tasks.steps.fallback import postponable
from fdesl_tasks.steps.gate import gate
from fdesl_tasks.steps.ingest import ingest
from fdesl_tasks.steps.labels import take_labels
from fdesl_tasks.steps.plan import plan_training
from fdesl_tasks.steps.promote import promote
from fdesl_tasks.steps.report import report
from fdesl_tasks.steps.score import score
from fdesl_tasks.steps.train import train
from fdesl_tasks.steps.validate import validate
from fdesl_tasks.stream import Stream


def run_day(
    stream: Stream, day: date, *, force: bool = False, on_step: Callable[[str], None] = lambda _: None
) -> Day:
    """`on_step` is told the name of each long step as it starts. A step that breaks is put on record."""
    with recording_failure(stream, day, _run_steps):
        return _run_steps(stream, day, force, on_step)


def _run_steps(stream: Stream, day: date, force: bool, on_step: Callable[[str], None]) -> Day:
    on_step("ingest")
    if ingested := ingest(stream, day, force=force):  # else nothing has landed
        run, batch = ingested
        on_step("validate")
        validation = validate(stream, run, batch)  # raises if the day is rejected
        intake = take_labels(stream, run)
        on_step("detect")
        detection = detect(stream, run, batch, intake)

        decision = None
        if plan := plan_training(stream, run, batch, intake, detection):  # else the live model stays
            with postponable(stream, run, batch, intake, detection):  # the scores do not depend on it
                on_step(f"train {plan.method}")
                trained = train(stream, run, batch, intake, detection, plan)
                if isinstance(trained, GateDecision):  # the rows gave no model, and this says why
                    decision = trained
                else:
                    on_step("export")
                    export(stream, run, batch, intake, detection, plan := trained)
                    decision = gate(stream, run, batch, intake, detection, plan)

        promote(stream, run, batch, validation, intake, detection, plan, decision)  # now the night counts
        on_step("score")
        score(stream, day)
        ask(stream, day)
    return report(stream, day)
