"""Takes in the labels that have landed since the last night, for whichever earlier day."""

import logging

from fdesl_tasks.registry.label_intake import derive_labels, take_in_files
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.registry.results import LabelIntake
from fdesl_tasks.storage import keys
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
