"""Follows new features from their first rows, and says when they have spread so far as to be a change."""

from dataclasses import replace

from fdesl_tasks.common.text import counted
from fdesl_tasks.config.stream import Lifecycle
from fdesl_tasks.features.changes import share_of
from fdesl_tasks.features.lifecycle import (
    Comparison,
    FeatureState,
    Finding,
    Outcome,
    Verdict,
    extended,
    fresh_window,
    verdict_of,
)
from fdesl_tasks.features.windows import Rollout, Spread, Window

# Earlier newcomers are part of a change if they bring this part of its readings.
_PART = 0.1


def decide_verdict(
    state: FeatureState, today: Comparison, rules: Lifecycle, *, turns_over: bool = False
) -> Outcome:
    """The verdict of a day that passed validation, and the state that it leaves."""
    if not state.known:
        reason = f"The first day: {counted(len(today.rates), 'feature')}."
        return Outcome(Verdict.STABLE, (reason,), FeatureState(known=dict(today.rates)))
    if state.window:
        state = state.replace(window=state.window.replace(age=state.window.age + 1))
    today = replace(today, silent=_weighed(today.silent, today), retired=_weighed(today.retired, today))
    if turns_over:
        return verdict_of(state, today, rules, turns_over=True)
    if pilot := state.aside(today.arrived.features, today.rates, rules.change_share):
        arrived = today.arrived.without(pilot.new, today.rates, rules.change_share)
        return _keeping(pilot, _follow(state.replace(pilot=None), replace(today, arrived=arrived), rules))
    return _follow(state, today, rules)


def _follow(state: FeatureState, today: Comparison, rules: Lifecycle) -> Outcome:
    if (window := state.open_window) and window.cut:  # it is open only to teach, so another change ends it
        arrived = today.arrived.without(window.new, today.rates, rules.change_share)
        if arrived.real:
            state, today = state.replace(window=window.replace(open=False)), replace(today, arrived=arrived)
    if window := state.open_window:
        return _with_next_zone(verdict_of(state, _in_window(window, today), rules), window, today, rules)

    earlier = state.pilot if state.pilot and _continues(state.pilot, today, rules) else None
    if not today.arrived.features:  # the pilot's box may be off for a day
        paused = earlier and earlier.replace(age=earlier.age + 1)
        return _keeping(paused, verdict_of(state.replace(pilot=paused), today, rules))
    pilot = extended(earlier or fresh_window(state, today), today, rules).replace(age=1)
    if _takes_over(pilot, today):
        today = replace(today, arrived=replace(today.arrived, real=True))
        if earlier is None:
            return verdict_of(state.replace(pilot=None), today, rules)
        window = earlier.replace(
            age=len(earlier.days) + 1, still_days=0, uneven=pilot.uneven, opened=today.day
        )
        return verdict_of(state.replace(pilot=None, window=window), _in_window(window, today), rules)
    slight = replace(today, arrived=replace(today.arrived, real=False))
    outcome = _keeping(pilot, verdict_of(state.replace(pilot=pilot), slight, rules))
    if outcome.verdict == Verdict.STABLE and today.arrived.real and pilot.still_days <= rules.window_days:
        return Outcome(Verdict.EVOLVING, (today.arrived.words("new"), today.spread.words), outcome.state)
    return outcome


def _keeping(pilot: Window | None, outcome: Outcome) -> Outcome:
    """Whatever else happens to the stream, the features of a pilot on some ids do not become the norm."""
    if not (pilot and pilot.uneven):
        return outcome
    known = {name: rate for name, rate in outcome.state.known.items() if name not in pilot.new}
    return replace(outcome, state=outcome.state.replace(known=known, pilot=pilot))


def _with_next_zone(outcome: Outcome, window: Window, today: Comparison, rules: Lifecycle) -> Outcome:
    """Where things move among the sensors, those that come as one zone is done begin the next overlap.

    They are heard about as often as that zone's, which those that only flicker are not.
    """
    usual = max((today.rates.get(name, 0) for name in window.new), default=0)
    fresh = {
        name for name in today.arrived.features if name not in window.new and today.rates[name] >= usual / 2
    }
    is_done = outcome.verdict == Verdict.EVOLVED and not outcome.state.open_window
    if not (is_done and fresh and today.survivors) or today.spread.by_id:
        return outcome
    rates, rows = outcome.state.known, round(max(today.rates[name] for name in fresh) * today.rows)
    before = outcome.state.replace(known={name: rate for name, rate in rates.items() if name not in fresh})
    arrived, none = Finding(tuple(sorted(fresh)), share_of(fresh, today.rates), False), Finding((), 0, False)
    arrival = Comparison(today.day, rates, arrived, none, none, Spread(rows=rows, paired_rows=rows))
    return replace(outcome, state=_follow(before, arrival, rules).state)


def _weighed(silent: Finding, today: Comparison) -> Finding:
    return silent if set(today.needed).isdisjoint(silent.features) else replace(silent, real=True)


def _continues(pilot: Window, today: Comparison, rules: Lifecycle) -> bool:
    if not today.arrived.features:
        return pilot.uneven and pilot.age <= rules.window_days
    return share_of(set(pilot.new) & set(today.arrived.features), today.rates) >= _PART * today.arrived.share


def _takes_over(pilot: Window, today: Comparison) -> bool:
    """Whether the live model must follow: what it reads has gone for them, or most rows have them."""
    replaces = today.silent.real and (today.needed or today.arrived.share >= today.silent.share / 2)
    reach = today.spread.reach
    # A sensor that far more ids had than have the new one has failed.
    replaces = replaces and all(pilot.old.get(name, 0) <= 2 * reach for name in today.silent.features)
    is_significant = today.arrived.real or (pilot.uneven and pilot.leaving)
    return bool((replaces and today.complete) or (is_significant and reach >= 0.5))


def _in_window(window: Window, today: Comparison) -> Comparison:
    """However few the readings of a rollout or a cut-over, it is a change. It lasts to the last old id."""
    if not (window.uneven or window.cut or (today.spread.uneven and not today.retired.real)):
        return today
    gone = set(today.retired.features) & set(today.spread.leaving)
    is_over = (
        gone.isdisjoint(today.rates)
        if gone
        else today.retired.real and not (today.spread.leaving and today.spread.old)
    )
    return replace(
        today,
        arrived=replace(today.arrived, real=bool(today.arrived.features)),
        retired=replace(today.retired, real=is_over),
    )


def rollout_of(outcome: Outcome, today: Comparison, rules: Lifecycle) -> Rollout | None:
    """None unless hardware is being replaced. A few features that come and go are no replacement."""
    state, spread = outcome.state, today.spread
    if (window := state.rollout) and (window.open or today.rates.keys() & window.leaving):
        return Rollout(
            spread=spread,
            since=window.days[0],
            paired_rows=window.paired_rows,
            last_old_day=window.last_old_day,
        )
    if outcome.verdict == Verdict.EVOLVED or not spread.rows:
        return None
    if window := state.open_window:
        found = Rollout(spread=spread, since=window.days[0], paired_rows=window.paired_rows)
        return found if outcome.verdict == Verdict.EVOLVING else None
    if (pilot := state.pilot) and (pilot.uneven or spread.rows - spread.paired_rows >= rules.min_paired_rows):
        return Rollout(spread=spread, since=pilot.days[0], paired_rows=pilot.paired_rows, is_pilot=True)
    return None
