"""What a day's scores are worth: the model's own estimate, and the cost of lost or suspect sensors."""

from dataclasses import dataclass

from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.faults import applied, repair_profile, suspicions
from fdesl_tasks.features.repairs import repair
from fdesl_tasks.learning.estimation import Estimate
from fdesl_tasks.registry.cards import Card
from fdesl_tasks.registry.days import read_profile
from fdesl_tasks.registry.estimates import estimate_accuracy
from fdesl_tasks.registry.explanations import covering_both, disputed_rows, matters
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.registry.replay import Replay
from fdesl_tasks.registry.scoring import ScoringJob
from fdesl_tasks.serving.batch import predict
from fdesl_tasks.serving.runtime import Scorer
from fdesl_tasks.sparse import Rows
from fdesl_tasks.stream import Stream


@dataclass(frozen=True)
class Assessment:
    estimate: Estimate
    impaired: bool
    disputed: bool = False


def assess(stream: Stream, job: ScoringJob, card: Card, scorer: Scorer, rows: Rows) -> Assessment:
    """`rows` are a sample of the day's, as they were scored."""
    store, change_share = stream.store, stream.settings.features.change_share
    today = repair_profile(read_profile(store, job.day, job.rows), job.faults)
    lost = silences(card.reference.rates, today.rates, today.rows)
    impaired = lost.share >= change_share and not stream.kind.turns_over
    missing = {*card.without, *(lost.features if impaired and stream.kind.has_sensors else ())}
    missing |= {fault.feature for fault in job.faults if fault.feature not in today.features}
    suspected = suspicions(job.faults)
    if not (missing or suspected):
        return Assessment(estimate_accuracy(store, card, scorer, rows), impaired)

    ledger, predicted = read_ledger(store), predict(scorer, rows)
    is_disputed = disputed_rows(store, ledger, job.faults, rows, job.version)
    disputed = matters(is_disputed, predicted)
    # Readings that make no difference must not make the rows look unlike all that the model knows.
    harmless = [] if disputed else [fault for fault in suspected if not fault.new_name]
    estimate = estimate_accuracy(store, card, scorer, repair(rows, applied(harmless)))
    history = History.stored(store, ledger)
    if missing and (replay := Replay.of(history, job.day, card, scorer, missing, change_share)):
        estimate = replay.applied_to(estimate, rows)
    if disputed:
        estimate = covering_both(estimate, job.faults, float(is_disputed.mean()))
    return Assessment(estimate, impaired, disputed)
