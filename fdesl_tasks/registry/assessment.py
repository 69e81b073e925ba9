"""What a day's scores are worth: the model's own estimate, and the cost of lost or suspect sensors."""

from dataclasses import dataclass, replace
from functools import partial

from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.faults import applied, repair_profile, suspicions
from fdesl_tasks.features.repairs import repair
from fdesl_tasks.learning.estimation import Estimate
from fdesl_tasks.registry.cards import Card
from fdesl_tasks.registry.days import read_profile
from fdesl_tasks.registry.estimates import estimate_accuracy
from fdesl_tasks.registry.explanations import disputed_rows, matters
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.registry.reliance import needed_features
from fdesl_tasks.registry.replay import Replay
from fdesl_tasks.registry.scoring import ScoringJob
from fdesl_tasks.serving.batch import predict
from fdesl_tasks.serving.runtime import Scorer
from fdesl_tasks.sparse import Rows
from fdesl_tasks.stream import Stream
from fdesl_tasks.text import abbreviate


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
    is_significant = lost.share >= change_share or bool(needed_features(stream, card, today))
    impaired = is_significant and not stream.kind.turns_over
    missing = {*card.without, *(lost.features if impaired and stream.kind.has_sensors else ())}
    missing |= {fault.feature for fault in job.faults if fault.feature not in today.features}
    suspected = suspicions(job.faults)
    if not (missing or suspected):
        return Assessment(estimate_accuracy(store, card, scorer, rows), impaired)

    history = History.stored(store, ledger := read_ledger(store))
    replay = partial(Replay.of, history, job.day, card, scorer, share=change_share)
    is_changed = disputed_rows(store, ledger, job.faults, rows, job.version)
    # A sensor that is dead at a harmless value changes no prediction, and yet the model may need it.
    unusable = {fault.feature for fault in applied(suspected) if fault.loses_readings} & set(card.features)
    if_broken = replay(unusable) if unusable else None
    disputed = bool(if_broken) or matters(is_changed, predict(scorer, rows))

    # Readings that make no difference must not make the rows look unlike all that the model knows.
    harmless = [] if disputed else [fault for fault in suspected if not fault.new_name]
    estimate = estimate_accuracy(store, card, scorer, repair(rows, applied(harmless)))
    if missing and (found := replay(missing)):
        estimate = found.applied_to(estimate, rows)
    if disputed:
        low = estimate.interval[0] - float(is_changed.mean())
        low = min(low, if_broken.applied_to(estimate, rows).interval[0]) if if_broken else low
        names = abbreviate([fault.feature for fault in suspected])
        doubt = f"The predictions depend on whether {names} can be trusted."
        interval = max(low, 0.0), estimate.interval[1]
        estimate = replace(estimate, interval=interval, doubts=(doubt, *estimate.doubts))
    return Assessment(estimate, impaired, disputed)
