"""Compares the day's features with the known ones, and gives the verdict."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.census import count_pairs, take_census
from fdesl_tasks.features.changes import arrivals
from fdesl_tasks.features.drift import Drift, Profile, drift
from fdesl_tasks.features.faults import SensorFault, is_partial, masked, repair_profile
from fdesl_tasks.features.lifecycle import (
    Comparison,
    FeatureState,
    Outcome,
    Verdict,
    start_anew,
)
from fdesl_tasks.features.recurrence import is_a_return
from fdesl_tasks.features.spreading import decide_verdict, rollout_of
from fdesl_tasks.night.labels import history_of
from fdesl_tasks.night.sensors import declared_on, idle_entries, relations, review, todays_faults
from fdesl_tasks.registry.days import open_rows, read_ids
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.promotion import starting_version
from fdesl_tasks.registry.results import Detection, IngestResult, LabelIntake, Preconditions
from fdesl_tasks.registry.reuse import EarlierDays, Reuse
from fdesl_tasks.registry.versions import is_initial, read_card
from fdesl_tasks.rows.files import write_table
from fdesl_tasks.scoring.replay import needed_features
from fdesl_tasks.storage import keys, records
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.causes import freshly_labelled
from fdesl_tasks.validation.detection import compare_features

log = logging.getLogger(__name__)


def detect(stream: Stream, run: keys.Run, batch: IngestResult, intake: LabelIntake) -> Detection:
    store, day, rules = stream.store, run.day, stream.settings.features
    notes: tuple[str, ...] = ()
    if path := stream.settings.initial_model:
        from fdesl_tasks.training.initial import take_initial_model  # other streams' nights need no onnx

        notes = take_initial_model(stream, day, batch.rows, path)
    history = unrevised = history_of(store, day, batch, intake)
    before = history.ledger.state_before(day)
    last = Detection.load(store, before) if before else None
    state = last.state if last else _first_state(stream, starting_version(history.ledger, day))
    memory = last.labelled if last else None
    if stream.kind.has_sensors:
        fresh = freshly_labelled(
            history.ledger, before.day if before and memory is not None else date.min, day
        )
        history, memory = review(stream, history, day, memory or {}, fresh)
    ledger, own = history.ledger, history.ledger.accepted().get(day)
    earlier_days, recall = EarlierDays({}, []), None
    if not (stream.kind.turns_over or batch.missing):
        # Today is read under the names that labels have confirmed, and earlier days as they were judged.
        known = _renames(history.faults[before.day] if before else ())
        seen = replace(
            unrevised,
            faults=unrevised.faults
            | {day: (*(fault for fault in known if fault.new_name), *_renames(declared_on(stream, day)))},
        )
        earlier_days = EarlierDays.of(seen, day, state, rules.change_share)
        recall = earlier_days.recall(seen, day, rules.change_share)

    rows = open_rows(store, day, batch.rows)
    faults: tuple[SensorFault, ...] = ()
    moments = None
    if stream.kind.has_sensors:
        faults = todays_faults(stream, history, day, rows, memory or {}, state, recall)
        moments, faults = relations(stream, history, day, rows, faults)
        notes += tuple(idle_entries(stream, day, rows, state))
    rows = rows.repaired(_renames(faults))  # which decide what a feature is
    today, result = compare_features(rows, day, state, rules.change_share, stream.name)
    records.save(store, run.detection, result)
    today = replace(today, complete=not batch.missing)
    live = starting_version(ledger, day)
    needed: tuple[str, ...] = ()
    if live and stream.kind.has_sensors:
        needed = needed_features(history, read_card(store, live), rows.profile, rules.change_share)
    today = _with_spread(stream, history, run, rows, state, replace(today, needed=needed))
    grounds = records.fingerprint(
        [before and before.id, today.complete, rules.model_dump(exclude_defaults=True)]
    )
    if own and (own.rows.source, own.grounds) == (batch.rows.source, grounds):
        earlier = Detection.load(store, keys.Run(day, own.run))
        outcome = Outcome(earlier.verdict, earlier.reasons, earlier.state)
        recalled, rollout = earlier.parent if earlier.recalled else None, earlier.rollout
    else:
        outcome, recalled = _decide(stream, ledger, state, today, earlier_days, recall)
        rollout = rollout_of(outcome, today, rules) if stream.kind.has_sensors else None
    log.info("%s is %s. %s", day, outcome.verdict, " ".join(outcome.reasons))
    for fault in faults:
        log.warning("%s %s", fault.finding, fault.remedy)

    parent = recalled or starting_version(ledger, day)
    unusable = {*today.silent.features, *masked(faults), *_untaught(outcome)}
    return Detection(
        verdict=outcome.verdict,
        reasons=tuple(dict.fromkeys((*outcome.reasons, *notes))),
        features=tuple(sorted((outcome.state.known.keys() | today.rates.keys()) - unusable)),
        state=outcome.state,
        drift=_drift(stream, parent, history.profile(day), faults, outcome.state) if parent else None,
        faults=faults,
        labelled=memory,
        moments=moments,
        basis=Preconditions.of(ledger, day),
        grounds=grounds,
        parent=parent,
        recalled=recalled is not None,
        needed=() if recalled else needed,
        rollout=rollout,
        repeat=own is not None
        and not own.revision
        and (own.rows.source, own.verdict, own.postponed) == (batch.rows.source, outcome.verdict, None),
    ).save(store, run)


def _with_spread(
    stream: Stream, history: History, run: keys.Run, rows: Blocks, state: FeatureState, today: Comparison
) -> Comparison:
    """Only a day with new sensors goes through its ids."""
    share, moves = stream.settings.features.change_share, stream.kind.silence_is_a_reading
    old, new = state.sides(today.arrived.features, today.rates, share)
    if not (new and state.known and stream.kind.has_sensors):
        return replace(today, spread=count_pairs(rows, today.arrived.features))
    eve = None if state.open_window or state.pilot else next(iter(history.ledger.stored(run.day)), None)
    earlier_ids = partial(read_ids, history.store, eve, history.rows[eve]) if eve else None
    spread, ids = take_census(rows, old, new, share, things_move=moves, earlier_ids=earlier_ids)
    write_table(history.store, run.census, ids)
    return replace(  # a slow instrument beside a fast one is in few of the rows, and is not silent
        today,
        spread=spread,
        silent=today.silent.without(spread.apart, state.known, share),
        retired=today.retired.without(spread.apart, state.old, share),
    )


def _untaught(outcome: Outcome) -> set[str]:
    """The features that the overlap of a change cannot carry: the next one's, and those cut off."""
    state = outcome.state
    if outcome.verdict != Verdict.EVOLVED:
        return set()
    return {*(state.pilot.new if state.pilot else ()), *(state.window.cut if state.window else ())}


def _first_state(stream: Stream, live: str | None) -> FeatureState:
    """The features of the user's own model count as known, so a stream can begin in its overlap."""
    if live and is_initial(live):
        return FeatureState(known=dict(read_card(stream.store, live).reference.rates))
    return FeatureState()


def _decide(
    stream: Stream,
    ledger: Ledger,
    state: FeatureState,
    today: Comparison,
    earlier_days: EarlierDays,
    recall: Reuse | None,
) -> tuple[Outcome, str | None]:
    """The outcome and, if the features are an earlier day's again, that day's model."""
    rules, degraded = stream.settings.features, earlier_days.degraded
    state = state.replace(degraded_days=max(state.degraded_days, len(degraded)))
    usual = decide_verdict(state, today, rules, turns_over=stream.kind.turns_over)
    arrived = arrivals(state.known, today.rates).share >= rules.change_share
    if recall and is_a_return(state, usual, arrived, earlier_days.verdicts, earlier_days.alike):
        return recall.outcome, recall.version
    if usual.verdict == Verdict.DEGRADED and not (today.survivors or ledger.is_old(today.day)):
        labelled = sum(grade.labelled for day in degraded if (grade := ledger.days[day].grade))
        if labelled >= stream.settings.training.min_labelled_rows:
            return start_anew(today), None
    return usual, None


def _drift(
    stream: Stream, version: str, today: Profile, faults: Sequence[SensorFault], state: FeatureState
) -> Drift:
    """Without the columns of words, whose codes have no mean or spread that could drift.

    Nor do suspect sensors count, or those whose repair the profile cannot show: to adapt would be to guess.
    Nor does it count that ever more rows have a rollout's new features, and ever fewer its old ones.
    """
    unsure = (fault.feature for fault in faults if not fault.is_applied or is_partial(fault))
    reference, skipped = read_card(stream.store, version).reference, {*stream.kind.categories, *unsure}
    if (window := state.pilot or state.open_window) and window.uneven:
        skipped |= {*window.new, *window.leaving}
    kept = reference.only([name for name in reference.features if name not in skipped])
    return drift(kept, repair_profile(today, faults))


def _renames(faults: Sequence[SensorFault]) -> tuple[SensorFault, ...]:
    return tuple(fault for fault in faults if (fault.new_name and fault.is_applied) or fault.is_replacement)
