"""What a day's scores are worth: the model's own estimate, and the cost of lost or suspect sensors."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.faults import applied, suspicions
from fdesl_tasks.features.repairs import repair
from fdesl_tasks.model.batch import predict
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.registry.days import read_profile
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.scores import ScoringJob
from fdesl_tasks.registry.versions import Card, read_card
from fdesl_tasks.rows.tables import Rows, matrix
from fdesl_tasks.scoring.estimates import estimate_quality
from fdesl_tasks.scoring.explanations import disputed_rows, matters
from fdesl_tasks.scoring.replay import Replay, needed_features
from fdesl_tasks.stream import Stream

# A sensor has gaps if this share of the labelled rows had it, and this share of today's lacks it.
_ALWAYS, _GAPS = 0.95, 0.1


@dataclass(frozen=True)
class Assessment:
    estimate: Quality
    impaired: bool
    disputed: bool = False


def assess(
    history: History, stream: Stream, job: ScoringJob, scorer: Scorer, rows: Rows, today: Profile
) -> Assessment:
    """`rows` are a sample of those that the job's version scored, and `today` is the profile of them all."""
    store, ledger, card = history.store, history.ledger, read_card(history.store, job.version)
    kind, change_share = stream.kind, stream.settings.features.change_share
    lost = silences(card.reference.rates, today.rates, today.rows)
    is_significant = lost.share >= change_share or bool(
        kind.has_sensors and needed_features(history, card, today, change_share)
    )
    impaired = is_significant and not kind.turns_over
    missing = {*card.without, *(lost.features if impaired and kind.has_sensors else ())}
    missing |= {
        fault.feature
        for fault in job.faults
        if fault.feature not in today.features and not fault.is_replacement
    }
    suspected = suspicions(job.faults)
    gappy, has_gap = _gaps(history, card, rows, missing) if kind.has_sensors else (set(), np.zeros(0, bool))
    if not (missing or suspected or gappy):
        return Assessment(estimate_quality(store, card, scorer, rows), impaired)

    replay = partial(Replay.of, history, job.day, card, scorer, share=change_share)
    is_changed = disputed_rows(store, ledger, job.faults, rows, job.version)
    # A sensor that is dead at a harmless value changes no prediction, and yet the model may need it.
    unusable = {fault.feature for fault in applied(suspected) if fault.loses_readings} & set(card.features)
    if_broken = replay(unusable) if unusable else None
    disputed = bool(if_broken) or matters(is_changed, predict(scorer, rows))

    # Readings that make no difference must not make the rows look unlike all that the model knows.
    harmless = [] if disputed else [fault for fault in suspected if not fault.new_name]
    estimate = estimate_quality(store, card, scorer, repair(rows, applied(harmless)))
    if missing and (found := replay(missing)):
        estimate = found.applied_to(estimate, rows)
    if gappy and (found := replay(gappy | missing)):
        estimate = _mixed(estimate, found.applied_to(estimate, rows), float(has_gap.mean()))
    if disputed:
        low = estimate.interval[0] - float(is_changed.mean())
        low = min(low, if_broken.applied_to(estimate, rows).interval[0]) if if_broken else low
        names = abbreviate([fault.feature for fault in suspected])
        doubt = f"The predictions depend on whether {names} can be trusted."
        interval = low if estimate.units else max(low, 0.0), estimate.interval[1]
        between = max(estimate.value - float(is_changed.mean()) / 2, interval[0])
        estimate = replace(estimate, value=between, interval=interval, doubts=(doubt, *estimate.doubts))
    return Assessment(estimate, impaired, disputed)


def _gaps(history: History, card: Card, rows: Rows, missing: set[str]) -> tuple[set[str], NDArray[np.bool_]]:
    """The sensors that only some of the rows lack although the labelled ones had them, and those rows."""
    is_gap = np.isnan(matrix(rows, card.features))
    has_gaps = (is_gap.mean(axis=0) >= _GAPS) & ~np.isin(card.features, list(missing))
    if has_gaps.any():
        accepted, rates = history.ledger.accepted(), dict(card.reference.rates)
        if taught := [day for day in card.labelled_days if day in accepted and accepted[day].rows.source]:
            rates |= read_profile(history.store, taught[-1], accepted[taught[-1]].rows).rates
        has_gaps &= np.array([rates.get(name, 0) >= _ALWAYS for name in card.features])
    return set(compress(card.features, has_gaps)), np.asarray(is_gap[:, has_gaps].any(axis=1))


def _mixed(whole: Quality, impaired: Quality, share: float) -> Quality:
    """For a day on which that `share` of the rows is as `impaired` says."""

    def between(one: float, other: float) -> float:
        return one + share * (other - one)

    return replace(
        impaired if share >= 0.25 else whole,
        value=between(whole.value, impaired.value),
        interval=(between(whole.interval[0], impaired.interval[0]), whole.interval[1]),
    )
