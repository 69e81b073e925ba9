"""Takes in the labels that have landed since the last night, and asks for those that would help most."""

import logging
from datetime import date
from functools import partial

from fdesl_tasks.common.packages import large_imports
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.labels.intake import derive_labels, take_in_files
from fdesl_tasks.labels.requests import Ranking, publish_request, request_due
from fdesl_tasks.labels.stored import regraded
from fdesl_tasks.registry.entries import RequestCause
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.registry.results import IngestResult, LabelIntake
from fdesl_tasks.scoring.explanations import disputed_rows
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)


def take_labels(stream: Stream, run: keys.Run) -> LabelIntake:
    """A rerun takes in nothing: it works from what was known the first time."""
    ledger, taken = read_ledger(stream.store), {}
    if not ledger.is_old(run.day) and run.day not in ledger.accepted():
        if stream.labels:
            taken = take_in_files(stream, stream.labels, run, ledger)
        elif stream.kind.label_delay_days:
            taken = derive_labels(stream, run, ledger, stream.kind.label_delay_days)
    log.info("Labels were taken in for: %s", ", ".join(map(str, taken)) or "no day")
    return LabelIntake(labels=taken).save(stream.store, run)


def history_of(
    store: Store, day: date, batch: IngestResult, intake: LabelIntake, faults: tuple[SensorFault, ...] = ()
) -> History:
    """The stream's days with tonight's rows and labels, which the ledger does not name yet."""
    ledger = regraded(store, read_ledger(store), (), intake.labels)
    return History.stored(store, ledger).with_day(day, batch.rows, faults)


def ask(stream: Stream, day: date) -> Ledger:
    """Asks if that is due, and gives the ledger as it then is."""
    if cause := request_due(stream, ledger := read_ledger(stream.store), day):
        rules = stream.settings.labelling
        _, rows = ask_for_labels(stream, day, rules.rows, cause, predictions=rules.show_prediction)
        log.info("Labels are wanted for the %d rows in %s.", rows, stream.store.url(keys.request(day)))
        return read_ledger(stream.store)
    return ledger


def ask_for_labels(
    stream: Stream, day: date, count: int, cause: RequestCause = "command", *, predictions: bool = False
) -> tuple[bytes, int]:
    """The model that scored the day chooses the rows. If none did, chance does."""
    with large_imports():  # most nights ask for nothing, and need no torch
        from fdesl_tasks.training.learner import rank_for_labels

    store, ledger, rank = stream.store, read_ledger(stream.store), None
    scores, accepted = day in ledger.days and ledger.days[day].scores, ledger.accepted().get(day)
    if scores and accepted and (weights := store.get(keys.ModelFiles(scores.version).weights)):
        disputed = partial(disputed_rows, store, ledger, accepted.faults, version=scores.version)
        rank = Ranking(partial(rank_for_labels, weights.data), disputed)
    return publish_request(stream, day, cause, count, rank, predictions=predictions)
