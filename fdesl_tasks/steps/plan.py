"""Asks the planner whether tonight trains."""

import logging

from fdesl_tasks.errors import ModelError
from fdesl_tasks.registry.cards import load_scorer, read_card
from fdesl_tasks.registry.estimates import estimate_accuracy
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.results import Detection, IngestResult, LabelIntake, Plan
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.facts import Facts
from fdesl_tasks.training.planner import choose_plan

log = logging.getLogger(__name__)

_ASSESSED_ROWS = 5000


def plan(
    stream: Stream, run: keys.Run, batch: IngestResult, intake: LabelIntake, detection: Detection
) -> Plan | None:
    """None keeps the live model."""
    store = stream.store
    history = History.of(store, run.day, batch, intake, detection.faults)

    def accuracy_today(version: str) -> tuple[float, float] | None:
        try:
            card, scorer = read_card(store, version), load_scorer(store, version, "cpu")
        except ModelError:
            return None
        today = estimate_accuracy(store, card, scorer, history.sample(run.day, _ASSESSED_ROWS))
        return today.accuracy, card.metrics.estimated_accuracy

    facts = Facts(
        day=run.day,
        detection=detection,
        ledger=history.ledger,
        rows=history.rows,
        profile=history.profile,
        live=read_card(store, detection.parent) if detection.parent else None,
        settings=stream.settings,
        turns_over=stream.kind.turns_over,
        accuracy_today=accuracy_today,
        repairs=history.repairs(history.rows),
    )
    if (chosen := choose_plan(facts)) is None:
        log.info("Nothing to train: the live model stays.")
        return None
    log.info("Training by %s. %s", chosen.method, chosen.cause)
    return chosen.save(store, run)
