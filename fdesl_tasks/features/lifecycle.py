"""The life of a stream's features: from yesterday's state and today's changes to a verdict."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from itertools import takewhile

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.config.stream import Lifecycle
from fdesl_tasks.features.changes import FeatureShare, Rates, share_of
from fdesl_tasks.features.drift import Profile

# The weight of one day in a feature's usual rate, and the rate below which a feature is forgotten.
_DAY_WEIGHT = 0.2
_FORGOTTEN = 1e-5


class Verdict(StrEnum):
    NO_DATA = "no_data"
    REJECTED = "rejected"
    EVOLVED = "evolved"
    EVOLVING = "evolving"
    DEGRADED = "degraded"
    STABLE = "stable"


class Window(Frozen):
    """An overlap of old and new features. It outlives its closing, as the bridge from the last labels."""

    days: tuple[date, ...]
    old: dict[str, float]
    """The rates of the old features that were alive in the overlap."""
    new: tuple[str, ...]
    paired_rows: int
    open: bool = True
    age: int = 1
    """Days with data since it opened."""


class FeatureState(Frozen):
    known: dict[str, float] = {}  # noqa: RUF012
    """Each feature's usual rate."""
    newcomers: dict[str, float] = {}  # noqa: RUF012
    """New features too slight to open a window. While they stay they are not known, so they add up."""
    degraded_days: int = 0
    window: Window | None = None
    recurring: bool = False
    """The stream has come back to these features from others."""

    @property
    def open_window(self) -> Window | None:
        return self.window if self.window and self.window.open else None

    @property
    def old(self) -> dict[str, float]:
        """The features against which others count as new."""
        return self.open_window.old if self.open_window else self.known


@dataclass(frozen=True)
class Finding(FeatureShare):
    """A change, and whether its share is a real one."""

    real: bool

    def words(self, what: str) -> str:
        return (
            f"{counted(len(self.features), 'feature')} {what} ({self.share:.0%}): {abbreviate(self.features)}"
        )


@dataclass(frozen=True)
class Comparison:
    """Today's features against the state."""

    day: date
    rates: Rates
    arrived: Finding
    """Against `FeatureState.old`."""
    silent: Finding
    """Against `FeatureState.known`."""
    retired: Finding
    """Silent against `FeatureState.old`."""
    paired_rows: int
    """Rows with a reading of both an old and a new feature."""
    complete: bool = True

    @property
    def survivors(self) -> set[str]:
        """Known features that are still observed."""
        return self.rates.keys() - {*self.arrived.features, *self.silent.features}


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reasons: tuple[str, ...]
    state: FeatureState


def decide_verdict(
    state: FeatureState, today: Comparison, rules: Lifecycle, *, turns_over: bool = False
) -> Outcome:
    """The verdict of a day that passed validation, and the state that it leaves."""
    if not state.known:
        reason = f"The first day: {counted(len(today.rates), 'feature')}."
        return Outcome(Verdict.STABLE, (reason,), FeatureState(known=dict(today.rates)))
    if state.window:
        state = state.replace(window=state.window.replace(age=state.window.age + 1))
    if today.silent.real and not today.complete and not turns_over:
        reasons = today.silent.words("silent"), "The day is incomplete, so no feature is given up."
        return Outcome(Verdict.DEGRADED, reasons, state)

    window = state.open_window
    if window and today.retired.real and today.arrived.real:
        if window.paired_rows >= rules.min_paired_rows or turns_over:
            return _evolved(window, today.retired, today)
        return _degraded(state, today, rules, f"Only {counted(window.paired_rows, 'row')} overlapped.")
    if state.window and not window and not turns_over and _bridged(state, state.window, today, rules):
        return _evolved(state.window, today.silent, today)
    if today.arrived.real and today.paired_rows:
        return _evolving(state, today, rules)
    if turns_over:
        return Outcome(Verdict.STABLE, (), _closed(state))
    if today.silent.real or today.arrived.real:
        return _degraded(state, today, rules, "No overlap bridges the change.")
    return _stable(state, today)


def start_anew(today: Comparison) -> Outcome:
    """For a day that no overlap reaches, once its features have labels of their own."""
    reason = "No known feature is left, but labels have come for the new ones: the stream starts anew."
    return Outcome(Verdict.STABLE, (reason,), FeatureState(known=dict(today.rates)))


def _bridged(state: FeatureState, window: Window, today: Comparison, rules: Lifecycle) -> bool:
    """Old hardware often goes in several steps: the overlap covers those that follow soon."""
    unbridged = share_of(set(today.silent.features) - window.old.keys(), state.known)
    return today.silent.real and window.age <= rules.window_days and unbridged < rules.change_share / 2


def _evolved(window: Window, gone: Finding, today: Comparison) -> Outcome:
    left = today.rates.keys() - set(gone.features)
    state = FeatureState(
        known={name: today.rates[name] for name in sorted(left)}, window=window.replace(open=False)
    )
    reasons = gone.words("gone"), f"The overlap since {window.days[0]} has {window.paired_rows:,} rows."
    return Outcome(Verdict.EVOLVED, reasons, state)


def _evolving(state: FeatureState, today: Comparison, rules: Lifecycle) -> Outcome:
    new = set(today.arrived.features)
    if window := state.open_window:
        if len(window.days) >= rules.window_days:
            reason = f"The window of {window.days[0]} has closed. Its old features remain beside the new."
            closed = FeatureState(known=dict(today.rates), window=window.replace(open=False))
            return Outcome(Verdict.STABLE, (reason,), closed)
        window = window.replace(
            days=(*window.days, today.day),
            new=tuple(sorted((new - window.old.keys()) | set(window.new))),
            paired_rows=window.paired_rows + today.paired_rows,
        )
    elif state.window and _returned(state.window, today, rules):
        window = state.window.replace(
            open=True,
            days=(*state.window.days, today.day),
            paired_rows=state.window.paired_rows + today.paired_rows,
        )
    else:
        gone = new | set(today.silent.features)
        old = {name: rate for name, rate in today.rates.items() if name not in gone}
        window = Window(days=(today.day,), old=old, new=tuple(sorted(new)), paired_rows=today.paired_rows)
    reasons = [today.arrived.words("new")]
    if today.silent.real:
        reasons.append(today.silent.words("silent"))
    return Outcome(Verdict.EVOLVING, tuple(reasons), FeatureState(known=dict(today.rates), window=window))


def _returned(window: Window, today: Comparison, rules: Lifecycle) -> bool:
    """Whether the arrivals are the last window's old features, which had only paused."""
    back = share_of(window.old.keys() & set(today.arrived.features), today.rates)
    return window.age <= rules.window_days and back > today.arrived.share / 2


def _degraded(state: FeatureState, today: Comparison, rules: Lifecycle, why: str) -> Outcome:
    reasons = [
        found.words(what) for found, what in ((today.silent, "silent"), (today.arrived, "new")) if found.real
    ]
    if state.degraded_days >= rules.retire_after_days and today.survivors:
        reasons.append(
            f"After {counted(state.degraded_days, 'degraded day')}, today's features are the norm."
        )
        return Outcome(
            Verdict.STABLE,
            tuple(reasons),
            FeatureState(known=dict(today.rates), window=_closed(state).window),
        )
    return Outcome(Verdict.DEGRADED, (*reasons, why), state.replace(degraded_days=state.degraded_days + 1))


def _stable(state: FeatureState, today: Comparison) -> Outcome:
    newcomers = {name: today.rates[name] for name in today.arrived.features}
    observed = {**state.newcomers, **today.rates}  # a newcomer that has left again only flickers
    known = {}
    for name in sorted(state.known.keys() | observed.keys()):
        rate = state.known.get(name, 0.0)
        if name not in newcomers:
            rate += _DAY_WEIGHT * (observed.get(name, 0) - rate)
        if rate > _FORGOTTEN:
            known[name] = round(rate, 6)
    reasons = ("The silent features are back.",) if state.degraded_days else ()
    return Outcome(
        Verdict.STABLE, reasons, _closed(state).replace(known=known, newcomers=newcomers, degraded_days=0)
    )


def _closed(state: FeatureState) -> FeatureState:
    return state.replace(window=state.window.replace(open=False)) if state.window else state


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
