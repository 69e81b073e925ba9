"""Compares the day's features with the known ones, and gives the verdict."""

import logging
from dataclasses import replace
from datetime import date
from itertools import takewhile

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.changes import covers
from fdesl_tasks.features.drift import Profile, drift
from fdesl_tasks.features.faults import SensorFault, masked, repair_profile
from fdesl_tasks.features.lifecycle import (
    Comparison,
    FeatureState,
    Outcome,
    Verdict,
    decide_verdict,
    start_anew,
)
from fdesl_tasks.features.sensor_health import find_faults
from fdesl_tasks.registry.cards import read_card
from fdesl_tasks.registry.days import open_rows
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.results import Detection, IngestResult, LabelIntake, Preconditions
from fdesl_tasks.storage import keys, records
from fdesl_tasks.stream import Stream
from fdesl_tasks.validation.detection import compare_features

log = logging.getLogger(__name__)


def detect(stream: Stream, run: keys.Run, batch: IngestResult, intake: LabelIntake) -> Detection:
    store, day, rules = stream.store, run.day, stream.settings.features
    history = History.of(store, day, batch, intake)
    ledger = history.ledger
    before, own = ledger.state_before(day), ledger.accepted().get(day)
    state = Detection.load(store, before).state if before else FeatureState()

    rows = open_rows(store, day, batch.rows)
    faults = _sensor_faults(stream, history, day, rows, state)
    renames = [fault for fault in faults if fault.kind == "renamed"]  # which are no change of the features
    rows = rows.repaired(renames)
    today, result = compare_features(rows, day, state, rules.change_share, stream.name)
    records.save(store, run.detection, result)
    today = replace(today, complete=not batch.missing)
    grounds = records.fingerprint(
        [before and before.id, today.complete, rules.model_dump(exclude_defaults=True)]
    )
    if own and (own.rows.source, own.grounds) == (batch.rows.source, grounds):
        earlier = Detection.load(store, keys.Run(day, own.run))
        outcome = Outcome(earlier.verdict, earlier.reasons, earlier.state)
    else:
        outcome = decide_verdict(state, today, rules, turns_over=stream.kind.turns_over)
        if outcome.verdict == Verdict.DEGRADED and _has_own_labels(history, today, stream.settings):
            outcome = start_anew(today)
    log.info("%s is %s. %s", day, outcome.verdict, " ".join(outcome.reasons))
    for fault in faults:
        log.warning("%s %s", fault.finding, fault.remedy)

    parent = _parent(ledger, day)
    return Detection(
        verdict=outcome.verdict,
        reasons=outcome.reasons,
        features=tuple(
            sorted(
                (outcome.state.known.keys() | today.rates.keys()) - {*today.silent.features, *masked(faults)}
            )
        ),
        state=outcome.state,
        drift=drift(_reference(stream, parent), repair_profile(history.profile(day), faults))
        if parent
        else None,
        faults=faults,
        basis=Preconditions.of(ledger, day),
        grounds=grounds,
        parent=parent,
        repeat=own is not None
        and (own.rows.source, own.verdict, own.postponed) == (batch.rows.source, outcome.verdict, None),
    ).save(store, run)


def _reference(stream: Stream, version: str) -> Profile:
    """Without the columns of words, whose codes have no mean or spread that could drift."""
    reference, words = read_card(stream.store, version).reference, stream.kind.categories
    return reference.only([name for name in reference.features if name not in words])


def _sensor_faults(
    stream: Stream, history: History, day: date, rows: Blocks, state: FeatureState
) -> tuple[SensorFault, ...]:
    past = history.sensors(day) if stream.kind.has_sensors else None
    if past is None:
        return ()
    unchecked = {stream.kind.feature_name(name) for name in stream.settings.features.unchecked}
    faults = find_faults(day, rows, past, unchecked | stream.kind.categories)
    retiring = state.open_window.old if state.open_window else {}  # an overlap is there so that they can stop
    return tuple(fault for fault in faults if not (fault.kind == "replaced" and fault.feature in retiring))


def _parent(ledger: Ledger, day: date) -> str | None:
    """A day that is done again starts from where it started before, not from its own model."""
    live, own = ledger.live_for(day), ledger.accepted().get(day)
    return own.attempt.parent if own and own.attempt and own.attempt.version == live else live


def _has_own_labels(history: History, today: Comparison, settings: StreamSettings) -> bool:
    """Whether no known feature is left, and the degraded days since have labels for the new ones."""
    ledger = history.ledger
    if today.survivors or not today.complete or ledger.is_old(today.day):
        return False
    earlier = ledger.accepted(today.day)
    labelled = sum(
        grade.labelled
        for day in takewhile(lambda day: earlier[day].verdict == Verdict.DEGRADED, earlier)
        if (grade := ledger.days[day].grade)
        and covers(history.profile(day).rates, today.rates, settings.features.change_share)
    )
    return labelled >= settings.training.min_labelled_rows
