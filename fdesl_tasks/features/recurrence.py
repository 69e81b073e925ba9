"""Recognises a set of features that a stream has had before, as at weekends or when a reader flaps."""

from collections.abc import Mapping
from datetime import date

from fdesl_tasks.features.changes import Rates, arrivals, silences
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.lifecycle import FeatureState, Outcome, Verdict

DAYS = 35
"""How many days with data are remembered: enough for a set that comes once a month."""


def is_alike(rates: Rates, today: Profile, change_share: float) -> bool:
    """Whether neither has a significant share of features that the other lacks."""
    return (
        max(arrivals(rates, today.rates).share, silences(rates, today.rates, today.rows).share) < change_share
    )


def is_a_return(
    state: FeatureState, usual: Outcome, arrived: bool, verdicts: Mapping[date, Verdict], alike: list[date]
) -> bool:
    """Whether a day like the days `alike` is better taken as their return than by its `usual` outcome.

    Until a stream is known to go back and forth, a first outage is still an outage, and a replacement that
    stutters is still one replacement. Nor has a day come back that is like the one before, as each of a
    rollout is. `verdicts` and `alike` have the latest day first.
    """
    if state.recurring:
        return True
    if not arrived:
        other = next((day for day in verdicts if day not in alike), date.min)
        return any(day < other and verdicts[day] == Verdict.DEGRADED for day in alike)
    if alike[0] == next(iter(verdicts)):
        return False
    before, after = state.window, usual.state.window
    return not (before and after and after.open and not before.open and before.days[0] == after.days[0])


def resumed(then: FeatureState, day: date, version: str) -> Outcome:
    """Takes the stream up where `day` left it."""
    window = then.rollout or (then.window and then.window.replace(open=False))  # a rollout goes on
    state = then.replace(window=window, recurring=True)
    return Outcome(Verdict.STABLE, (f"The features are those of {day} again, which {version} reads.",), state)
