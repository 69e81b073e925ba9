"""Compares the day's features with the known ones, and gives the verdict."""

import logging
from dataclasses import replace
from itertools import takewhile

from fdesl_tasks.features.drift import drift
from fdesl_tasks.features.lifecycle import Comparison, FeatureState, Outcome, Verdict, judge
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.registry.cards import read_card
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.steps.notes import Basis, Judgement
from fdesl_tasks.steps.tonight import Tonight
from fdesl_tasks.steps.verdicts import live_for
from fdesl_tasks.storage import keys, records
from fdesl_tasks.stream import Stream
from fdesl_tasks.validation.detection import compare_features

log = logging.getLogger(__name__)


def detect(stream: Stream, run: keys.Run) -> Verdict:
    tonight = Tonight(stream, run)
    ledger, settings, profile = tonight.ledger, stream.settings, tonight.profile(run.day)
    before = ledger.state_before(run.day)
    state = records.load(stream.store, before.judgement, Judgement).state if before else FeatureState()

    share = settings.features.change_share
    today, result = compare_features(tonight.whole_day(), profile.rates, run.day, state, share, stream.name)
    records.save(stream.store, run.detection, result)
    today = replace(today, complete=not tonight.batch.missing)
    parent, own = _parent(ledger, run), ledger.accepted().get(run.day)
    rules = settings.features.model_dump(exclude_defaults=True)
    grounds = records.fingerprint([before and before.id, today.complete, rules])
    if own and (own.rows.source, own.grounds) == (tonight.rows.source, grounds):
        earlier = records.load(stream.store, keys.Run(run.day, own.run).judgement, Judgement)
        outcome = Outcome(earlier.verdict, earlier.reasons, earlier.state)
    else:
        outcome = judge(state, today, settings.features, turns_over=kind_of(settings).turns_over)
        if outcome.verdict == Verdict.DEGRADED and _can_start_anew(tonight, today):
            reason = (
                "No known feature is left, but labels have come for the new ones: the stream starts anew."
            )
            outcome = Outcome(Verdict.STABLE, (reason,), FeatureState(known=profile.rates))

    judgement = Judgement(
        verdict=outcome.verdict,
        reasons=outcome.reasons,
        features=tuple(
            sorted((outcome.state.known.keys() | profile.rates.keys()) - set(today.silent.features))
        ),
        state=outcome.state,
        drift=drift(read_card(stream.store, parent).reference, profile) if parent else None,
        basis=Basis.of(ledger, run.day),
        grounds=grounds,
        parent=parent,
        repeat=own is not None and (own.rows.source, own.verdict) == (tonight.rows.source, outcome.verdict),
    )
    records.save(stream.store, run.judgement, judgement)
    log.info("%s is %s. %s", run.day, outcome.verdict, " ".join(outcome.reasons))
    return outcome.verdict


def _parent(ledger: Ledger, run: keys.Run) -> str | None:
    """A day that is done again starts from where it started before, not from its own model."""
    live, own = live_for(ledger, run.day), ledger.accepted().get(run.day)
    if own and own.attempt and own.attempt.version == live:
        return own.attempt.parent
    return live


def _can_start_anew(tonight: Tonight, today: Comparison) -> bool:
    if today.survivors or not today.complete or tonight.ledger.is_old(tonight.day):
        return False
    ledger = tonight.ledger
    earlier = ledger.accepted(tonight.day)
    degraded = takewhile(lambda day: earlier[day].verdict == Verdict.DEGRADED, earlier)
    labelled = sum(
        grade.labelled
        for day in degraded
        if (grade := ledger.days[day].grade) and tonight.had(day, today.rates)
    )
    return labelled >= tonight.settings.training.min_labelled_rows
