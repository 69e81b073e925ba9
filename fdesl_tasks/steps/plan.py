"""Asks the planner whether tonight trains."""

import logging

from fdesl_tasks.registry.cards import read_card
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.results import Detection, IngestResult, LabelIntake, Plan
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.planner import Planner

log = logging.getLogger(__name__)


def plan_training(
    stream: Stream, run: keys.Run, batch: IngestResult, intake: LabelIntake, detection: Detection
) -> Plan | None:
    """None keeps the live model."""
    history = History.of(stream.store, run.day, batch, intake)
    plan = Planner(
        day=run.day,
        detection=detection,
        ledger=history.ledger,
        rows=history.rows,
        profile=history.profile,
        live=read_card(stream.store, detection.parent) if detection.parent else None,
        settings=stream.settings,
        turns_over=stream.kind.turns_over,
    ).plan()
    if plan is None:
        log.info("Nothing to train: the live model stays.")
        return None
    log.info("Training by %s. %s", plan.method, plan.cause)
    return plan.save(stream.store, run)
