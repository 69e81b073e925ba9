"""The life of a stream's features: from yesterday's state and today's changes to a verdict."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.config.stream import Lifecycle
from fdesl_tasks.features.changes import FeatureShare, Rates, share_of
from fdesl_tasks.features.windows import Spread, Window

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


class FeatureState(Frozen):
    known: dict[str, float] = {}  # noqa: RUF012
    """Each feature's usual rate."""
    newcomers: dict[str, float] = {}  # noqa: RUF012
    """New features too slight to open a window. While they stay they are not known, so they add up."""
    degraded_days: int = 0
    window: Window | None = None
    pilot: Window | None = None
    """The newcomers' days. It becomes the `window` once they matter to most rows."""
    recurring: bool = False
    """The stream has come back to these features from others."""

    @property
    def open_window(self) -> Window | None:
        return self.window if self.window and self.window.open else None

    @property
    def rollout(self) -> Window | None:
        return self.window if self.window and self.window.uneven else None

    @property
    def old(self) -> dict[str, float]:
        """The features against which others count as new. A rollout's last ids may still have its old."""
        if self.open_window:
            return self.open_window.old
        return self.known | dict.fromkeys(self.rollout.leaving if self.rollout else (), 1.0)

    @property
    def in_flux(self) -> set[str]:
        """The features that come and go with the ids of a rollout, which is no return of earlier days."""
        piloted = self.pilot.new if self.pilot and self.pilot.uneven else ()
        return {*piloted, *((*self.rollout.new, *self.rollout.leaving) if self.rollout else ())}

    def aside(self, arrived: Collection[str], today: Rates, change_share: float) -> Window | None:
        """The pilot, if it must wait while the stream goes through another change."""
        if not (self.pilot and self.pilot.uneven):
            return None
        others = share_of(set(arrived) - set(self.pilot.new), today)
        return self.pilot if self.open_window or others >= change_share else None

    def sides(self, arrived: Collection[str], today: Rates, change_share: float) -> tuple[Rates, set[str]]:
        """The old and the new features of the change that is under way. Without one, there are no new."""
        if pilot := self.aside(arrived, today, change_share):
            old = {name: rate for name, rate in self.old.items() if name not in pilot.leaving}
            return old, set(arrived) - set(pilot.new)
        if window := self.open_window or self.pilot:
            return window.old, set(arrived)
        if self.rollout and not arrived and today.keys() & self.rollout.leaving:
            return self.rollout.old, set(self.rollout.new)
        return self.known, set(arrived)


@dataclass(frozen=True)
class Finding(FeatureShare):
    """A change, and whether its share is a real one."""

    real: bool

    def without(self, names: Collection[str], rates: Rates, change_share: float) -> "Finding":
        if len(kept := tuple(name for name in self.features if name not in names)) == len(self.features):
            return self
        return Finding(kept, share := share_of(kept, rates), share >= change_share)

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
    spread: Spread = field(default_factory=Spread)
    complete: bool = True
    needed: Collection[str] = ()
    """Silent features that bring few of the readings, and that the live model needs."""
    rows: int = 0

    @property
    def survivors(self) -> set[str]:
        """Known features that are still observed."""
        return self.rates.keys() - {*self.arrived.features, *self.silent.features}


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reasons: tuple[str, ...]
    state: FeatureState


def verdict_of(
    state: FeatureState, today: Comparison, rules: Lifecycle, *, turns_over: bool = False
) -> Outcome:
    """From findings whose `real` says what the live model must follow."""
    if today.silent.real and not today.complete and not turns_over:
        reasons = today.silent.words("silent"), "The day is incomplete, so no feature is given up."
        return Outcome(Verdict.DEGRADED, reasons, state)

    window = state.open_window
    if window and today.retired.real and today.arrived.real:
        if window.paired_rows >= rules.min_paired_rows or turns_over or (window.uneven and today.survivors):
            return _evolved(window, today.retired, today)
        return _degraded(state, today, rules, f"Only {counted(window.paired_rows, 'row')} overlapped.")
    if state.window and not window and not turns_over and _bridged(state, state.window, today, rules):
        return _evolved(state.window, today.silent, today)
    if today.arrived.real and (
        today.spread.paired_rows or (today.spread.uneven and (window or today.survivors))
    ):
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
    silent = set(today.silent.features)
    unbridged = share_of(silent - window.old.keys(), state.known)
    is_soon = window.age <= rules.window_days or (window.uneven and silent <= set(window.leaving))
    return today.silent.real and is_soon and unbridged < rules.change_share / 2


def _evolved(window: Window, gone: Finding, today: Comparison) -> Outcome:
    left = today.rates.keys() - set(gone.features)
    leaving = tuple(sorted({*window.leaving, *gone.features}))
    # Ids that were not reached never had what has gone, and the next model must serve them too.
    is_uneven = window.uneven and not today.spread.old
    closed = window.replace(open=False, cut=(), leaving=leaving, uneven=is_uneven)
    state = FeatureState(known={name: today.rates[name] for name in sorted(left)}, window=closed)
    reasons = gone.words("gone"), f"The overlap since {window.days[0]} has {window.paired_rows:,} rows."
    return Outcome(Verdict.EVOLVED, reasons, state)


def _evolving(state: FeatureState, today: Comparison, rules: Lifecycle) -> Outcome:
    if window := state.open_window:
        if window.still_days >= rules.window_days:
            reason = f"The window of {window.days[0]} has closed. Its old features remain beside the new."
            closed = FeatureState(known=dict(today.rates), window=window.replace(open=False))
            return Outcome(Verdict.STABLE, () if window.cut else (reason,), closed)
        window = extended(window, today, rules)
    elif state.window and _returned(state.window, today, rules):
        window = state.window.replace(
            open=True,
            days=(*state.window.days, today.day),
            paired_rows=state.window.paired_rows + today.spread.paired_rows,
        )
    else:
        window, cut = fresh_window(state, today), _cut(today)
        old = {name: rate for name, rate in window.old.items() if name not in cut}
        window = extended(window.replace(cut=cut, old=old), today, rules)
    known = {name: rate for name, rate in today.rates.items() if name not in window.cut}
    after = FeatureState(known=known, window=window)
    if window.cut and (outcome := _after_cut(window, after)):
        return outcome
    reasons = [today.arrived.words("new")]
    if today.silent.real:
        reasons.append(today.silent.words("silent"))
    if window.uneven:
        reasons.append(today.spread.words)
    return Outcome(Verdict.EVOLVING, tuple(reasons), after)


def _cut(today: Comparison) -> tuple[str, ...]:
    """What stopped as about as many features started, overnight or in the course of the day."""
    spread = today.spread
    stopped = {
        *(today.silent.features if today.silent.real else ()),
        *(() if spread.uneven else spread.leaving),
    }
    return tuple(sorted(stopped)) if spread.by_id and 2 * len(stopped) >= len(today.arrived.features) else ()


def fresh_window(state: FeatureState, today: Comparison) -> Window:
    """Where the rows are uneven, today's rates are not those of an id that has the old features."""
    gone = {*today.arrived.features, *today.silent.features}
    usual = state.known if today.spread.uneven else {}
    old = {name: usual.get(name, rate) for name, rate in today.rates.items() if name not in gone}
    return Window(days=(), old=old, new=(), paired_rows=0)


def extended(window: Window, today: Comparison, rules: Lifecycle) -> Window:
    new, share = set(today.arrived.features), today.arrived.share
    return window.with_day(today.day, new, today.spread, share, rules.change_share / 2)


def _after_cut(window: Window, state: FeatureState) -> Outcome | None:
    """If fewer features stopped than started, more may be about to, so the verdict waits for a day.

    The window stays open after it, since the survivors go on teaching.
    """
    waited = len(window.days) - 1 - (len(window.cut) < len(window.new))
    if waited:
        return Outcome(Verdict.STABLE, (), state) if waited > 0 else None
    reasons = (
        f"{abbreviate(window.cut)} stopped on {window.days[0]} as {abbreviate(window.new)} started.",
        "They did not overlap, so the surviving features teach the new ones.",
    )
    return Outcome(Verdict.EVOLVED, reasons, state)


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
