"""Settles earlier days' sensor faults by tonight's labels and settings, and finds today's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.features.arbitration import Ruling, SensorTrial, rule
from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.faults import SensorFault, applied, column_of, suspicions
from fdesl_tasks.features.labelled_readings import LabelledReadings, Memory, explains, remembered
from fdesl_tasks.features.lifecycle import FeatureState
from fdesl_tasks.features.maintenance import with_declared, within
from fdesl_tasks.features.relations import SensorMoments, find_unrelated, moments_of, sample_of
from fdesl_tasks.features.repairs import concerned, repair
from fdesl_tasks.features.sensor_health import DAYS, find_faults
from fdesl_tasks.labels.stored import labelled_rows, new_names
from fdesl_tasks.model.batch import predict
from fdesl_tasks.model.target import COVERAGE, labels_in, strata_of
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.results import Detection
from fdesl_tasks.registry.reuse import Reuse
from fdesl_tasks.registry.revisions import Revised, record_revisions
from fdesl_tasks.registry.versions import find_card
from fdesl_tasks.rows.tables import feature_names, with_features
from fdesl_tasks.scoring.explanations import arbiter
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

_TRIED_ROWS = 2000
_REMEMBERED_CELLS, _REMEMBERED_ROWS = 1_000_000, 1000

Faults = Mapping[date, tuple[SensorFault, ...]]


def review(
    stream: Stream, history: History, day: date, memory: Memory, fresh: Sequence[date]
) -> tuple[History, dict[str, LabelledReadings]]:
    """The history with its days' faults revised, and the memory with the labels of the `fresh` days."""
    stored, unchecked = history.ledger.stored(), _unchecked(stream)
    faults = {
        past: with_declared(
            [
                fault
                for fault in found.faults
                if fault.basis == "maintenance" or fault.feature not in unchecked
            ],
            declared_on(stream, past),
        )
        for past, found in stored.items()
    }
    rulings = _rulings(history, faults, fresh)
    faults = {past: _ruled(own, rulings) for past, own in faults.items()}
    cleared = (past for past in stored if len(faults[past]) < len(stored[past].faults))
    learnt = _remembering(stream, _with(history, faults, day), memory, sorted({*fresh, *cleared} - {day}))
    revised = {}
    for past, own in faults.items():
        kept = tuple(fault for fault in own if not (fault.is_open and explains(learnt, fault)))
        if set(kept) != set(stored[past].faults):
            relearnt = any(rulings.get(fault.since) == "relearnt" for fault in stored[past].faults)
            revised[past] = Revised(kept, relearnt)
    if not revised:
        return history, learnt
    accepted = record_revisions(stream.store, history.ledger, revised).accepted()
    ledger = history.ledger
    for past in revised:
        ledger = ledger.with_day(past, ledger.days[past].replace(accepted=accepted.get(past)))
    now = {past: found.faults for past, found in ledger.accepted().items()}
    return replace(_with(history, now, day), ledger=ledger), learnt


def todays_faults(
    stream: Stream,
    history: History,
    day: date,
    rows: Blocks,
    memory: Memory,
    state: FeatureState,
    recall: Reuse | None,
) -> tuple[SensorFault, ...]:
    """Sensors that have come back are compared with themselves, and not with those in between."""
    words, past = declared_on(stream, day), history.sensors(recall.day + timedelta(days=1) if recall else day)
    if past is None:
        return words
    if recall and (latest := history.sensors(day)):
        past = replace(
            past, faults=(*past.faults, *(f for f in latest.faults if f.new_name and f.is_applied))
        )
    unchecked = {*_unchecked(stream), *(word.feature for word in words if word.is_masked)}
    found = find_faults(day, rows.repaired(words), replace(past, labelled=memory), unchecked)
    retiring = state.open_window.old if state.open_window else {}  # an overlap is there so that they can stop
    rescaled = {word.feature for word in words}
    replaced = {word.feature for word in words if word.is_replacement}
    return *words, *(
        fault.replace(conversion=None) if fault.feature in rescaled else fault
        for fault in found
        if not (
            fault.new_name
            and not fault.is_applied
            and (fault.feature in retiring or column_of(fault.feature) in replaced)
        )
    )


def relations(
    stream: Stream, history: History, day: date, rows: Blocks, faults: Sequence[SensorFault]
) -> tuple[SensorMoments | None, tuple[SensorFault, ...]]:
    """The day's moments, and its faults with that of a sensor which is at odds with the others.

    A new column that would be at odds with them under a stopped one's name is not that sensor renamed.
    """
    skipped = {*_unchecked(stream), *(fault.feature for fault in faults if fault.basis != "maintenance")}
    names, values = sample_of(rows.repaired(faults), skipped)
    if (moments := moments_of(names, values)) is None:
        return None, tuple(faults)
    earlier = _earlier_moments(history, day)
    if renames := {fault.feature: fault for fault in suspicions(faults) if fault.new_name}:
        as_renamed = sample_of(rows.repaired([*faults, *applied(renames.values())]), skipped - set(renames))
        if other := find_unrelated(day, *as_renamed, earlier):
            faults = [fault for fault in faults if fault != renames.get(other.feature)]
    yesterday = next((history.faults[past] for past in history.ledger.accepted(day)), ())
    known = next((fault for fault in yesterday if fault.kind == "unrelated"), None)
    unrelated = find_unrelated(day, names, values, earlier, known)
    return moments, (*faults, *([unrelated] if unrelated else []))


def _earlier_moments(history: History, day: date) -> list[SensorMoments]:
    """Of the latest days on which all sensors agreed, and the latest such days with labels."""
    ledger, accepted = history.ledger, history.ledger.accepted(day)
    sound = [past for past in accepted if all(fault.kind != "unrelated" for fault in history.faults[past])]
    chosen = sorted({*sound[:DAYS], *[past for past in sound if ledger.days[past].grade][:DAYS]})
    judged = (Detection.find(history.store, keys.Run(past, accepted[past].run)) for past in chosen)
    return [
        found.moments
        for past, found in zip(chosen, judged, strict=True)
        if found and found.moments and _effects(found.faults) == _effects(history.faults[past])
    ]


def _effects(faults: Sequence[SensorFault]) -> list[str]:
    return [fault.effect for fault in faults if fault.is_applied]


def idle_entries(stream: Stream, day: date, rows: Blocks, state: FeatureState) -> list[str]:
    """Tells of entries in `maintenance` that correct nothing, as after a slip of the pen."""
    words, features = declared_on(stream, day), {*rows.profile.features, *state.known}
    notes = [
        f"`maintenance` names {word.feature}, which is none of {abbreviate(sorted(features))}."
        for word in words
        if word.feature not in features
    ]
    if named := {name for word in words for name in word.ids}:
        for block in rows.only([]):
            named -= set(block.get_column("id").unique().cast(str))
    return [
        *notes,
        *([f"`maintenance` names ids without a row: {abbreviate(sorted(named))}."] if named else []),
    ]


def declared_on(stream: Stream, day: date) -> tuple[SensorFault, ...]:
    return within(stream.maintenance, stream.settings.day_span(day))


def _unchecked(stream: Stream) -> set[str]:
    return {*map(stream.kind.feature_name, stream.settings.features.unchecked), *stream.kind.categories}


def _with(history: History, faults: Faults, tonight: date) -> History:
    return replace(history, faults={**history.faults, **faults, tonight: history.faults[tonight]})


def _rulings(history: History, faults: Faults, fresh: Sequence[date]) -> dict[date, Ruling]:
    """By the day on which the faults began, for those of which tonight's labels have something to say."""
    episodes: dict[date, dict[date, list[SensorFault]]] = defaultdict(lambda: defaultdict(list))
    for day, own in faults.items():
        for fault in own if history.ledger.days[day].grade else ():
            if fault.basis != "maintenance":
                episodes[fault.since][day].append(fault)
    rulings = {}
    for since, days in episodes.items():
        if not days.keys().isdisjoint(fresh):
            trials = [
                found for day in list(days)[:DAYS] if (found := _trial(history, day, faults[day], days[day]))
            ]
            tried = [fault for own in days.values() for fault in own]
            if trials and (
                ruling := rule(tried, SensorTrial.joined(trials), _accuracy_before(history, since))
            ):
                rulings[since] = ruling
    return rulings


def _accuracy_before(history: History, since: date) -> float:
    """How often the model was right, as a number is when the label lies within its usual bounds."""
    version = history.ledger.trusted_on(since - timedelta(days=1))
    card = find_card(history.store, version) if version else None
    if card is None:
        return 0.0
    return card.metrics.quality.value if card.classes else COVERAGE


def _trial(
    history: History, day: date, faults: Sequence[SensorFault], tried: Sequence[SensorFault]
) -> SensorTrial | None:
    others = tuple(fault for fault in faults if fault not in tried)
    labelled = labelled_rows(replace(history, faults={day: others}), day, _TRIED_ROWS)
    if labelled is None:
        return None
    (rows, table), ledger = labelled, history.ledger
    scorer = arbiter(history.store, ledger, tried, rows, ledger.live_on(day))
    if scorer is None:
        return None
    names = new_names(ledger, scorer.classes, set(table["label"]))
    scorer.classes = [names.get(name, name) for name in scorer.classes]
    labels, agree = labels_in(table["label"]), scorer.target.agree
    columns = (
        agree(predict(scorer, rows), labels),
        agree(predict(scorer, repair(rows, applied(tried))), labels),
        ~np.isin(labels, scorer.classes) if scorer.classes else np.zeros(len(labels), bool),
        table["asked"].to_numpy(),
        labels,
    )
    in_question = np.any([concerned(rows, fault) for fault in tried], axis=0)
    return SensorTrial(*(column[in_question] for column in columns))


def _ruled(faults: Sequence[SensorFault], rulings: Mapping[date, Ruling]) -> tuple[SensorFault, ...]:
    ruled = ((fault, None if fault.basis == "maintenance" else rulings.get(fault.since)) for fault in faults)
    return tuple(
        fault.replace(basis="labels") if ruling and fault.basis != "evidence" else fault
        for fault, ruling in ruled
        if ruling in {None, "confirmed"}
    )


def _remembering(
    stream: Stream, history: History, memory: Memory, days: Sequence[date]
) -> dict[str, LabelledReadings]:
    """Readings that are still under suspicion vouch for nothing."""
    learnt = dict(memory)
    for day in (day for day in days if day in history.rows):
        most = max(_REMEMBERED_CELLS // max(len(history.profile(day).features), 1), _REMEMBERED_ROWS)
        if labelled := labelled_rows(history, day, most):
            rows, table = labelled
            skipped = {*stream.kind.categories, *(fault.feature for fault in suspicions(history.faults[day]))}
            sound = [name for name in feature_names(rows) if name not in skipped]
            learnt = remembered(learnt, with_features(rows, sound), strata_of(table["label"]))
    return learnt
