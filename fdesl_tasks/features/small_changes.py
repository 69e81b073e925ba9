"""Makes a change count that is small by its readings, since the live model needs what has gone."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date
from itertools import takewhile

from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.lifecycle import Comparison, FeatureState, Finding, Window


def with_needed(
    state: FeatureState, today: Comparison, needed: Collection[str], past: Iterable[tuple[date, Profile]]
) -> tuple[FeatureState, Comparison]:
    """New features that were too few to open a window get one now. `past` has the latest day first."""

    def counted(found: Finding) -> Finding:
        return found if set(needed).isdisjoint(found.features) else replace(found, real=True)

    today = replace(today, silent=counted(today.silent), retired=counted(today.retired))
    new = sorted(state.newcomers.keys() & today.arrived.features)
    if state.open_window or not (new and today.silent.real and today.complete):
        return state, today
    paired = ((day, _paired_rows(profile, needed, new)) for day, profile in past)
    if not (overlap := dict(takewhile(lambda pair: pair[1] > 0, paired))):
        return state, today
    window = Window(
        days=tuple(sorted(overlap)),
        old=state.known,
        new=tuple(new),
        paired_rows=sum(overlap.values()),
        age=len(overlap),
    )
    return state.replace(window=window), replace(today, arrived=replace(today.arrived, real=True))


def _paired_rows(day: Profile, old: Collection[str], new: Collection[str]) -> int:
    """The fewest rows that can have had both."""
    counts = (
        max((day.features[n][0] for n in names if n in day.features), default=0) for names in (old, new)
    )
    return sum(counts) - day.rows
