"""Asks for the labels that would help most: after a change, on an unreliable day, or on demand."""

import logging
from datetime import date
from functools import partial

from fdesl_tasks.imports import large_imports
from fdesl_tasks.registry.ledger import RequestCause, read_ledger
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.requests import publish_request, request_due

log = logging.getLogger(__name__)


def ask(stream: Stream, day: date) -> None:
    if cause := request_due(stream, read_ledger(stream.store), day):
        rules = stream.settings.labelling
        _, rows = ask_for_labels(stream, day, rules.rows, cause, predictions=rules.show_prediction)
        log.info("Labels are wanted for the %d rows in %s.", rows, stream.store.url(keys.request(day)))


def ask_for_labels(
    stream: Stream, day: date, count: int, cause: RequestCause = "command", *, predictions: bool = False
) -> tuple[bytes, int]:
    """The model that scored the day chooses the rows. If none did, chance does."""
    with large_imports():  # most nights ask for nothing, and need no torch
        from fdesl_tasks.training.learner import rank_for_labels

    entry = read_ledger(stream.store).days.get(day)
    weights = (
        stream.store.get(keys.ModelFiles(entry.scores.version).weights) if entry and entry.scores else None
    )
    rank = partial(rank_for_labels, weights.data) if weights else None
    return publish_request(stream, day, cause, count, rank, predictions=predictions)
