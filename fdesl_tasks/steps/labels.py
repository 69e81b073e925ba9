"""Takes in the labels that have landed since the last night, for whichever earlier day."""

import logging

from fdesl_tasks.ingest.landing import list_days
from fdesl_tasks.registry.label_intake import derive_labels, is_unchanged, read_label_files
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
            for day, listing in list_days(stream.labels, ledger.first_day or run.day, run.day).items():
                known = ledger.labels.get(day)
                if listing.files and not (known and is_unchanged(stream, listing, known)):
                    taken[day] = read_label_files(stream, run, day, listing, known)
        elif stream.kind.label_delay_days:
            taken = derive_labels(stream, run, ledger, stream.kind.label_delay_days)
    log.info("Labels were taken in for: %s", ", ".join(map(str, taken)) or "no day")
    return LabelIntake(labels=taken).save(stream.store, run)
