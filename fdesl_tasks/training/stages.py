"""Gathers the rows that a plan names into the stages that a learner takes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.overlap import find_overlap
from fdesl_tasks.features.windows import Window
from fdesl_tasks.kinds import Kind
from fdesl_tasks.labels.stored import labelled_rows
from fdesl_tasks.model.batch import predict
from fdesl_tasks.model.target import Labels, is_numeric, labels_in, strata
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.results import Plan
from fdesl_tasks.registry.versions import load_scorer
from fdesl_tasks.rows.tables import (
    Rows,
    affordable,
    as_dense,
    feature_names,
    has_most,
    observed,
    stack,
    thinned,
)

# Of each class on the held-out day, the gate keeps this share, unless that makes too few rows to tell by.
_HELD_OUT = 0.25
_MIN_HELD_OUT = 20
_KEPT_OF_A_CLASS = 10
# So many rows of the labels' days show whether the labels are a fair sample of them.
_DRAWN_FROM = 2000
# More give the labelled rows their neighbours in time.
_NEIGHBOURS_FROM = 50_000
# No feature can be called this, since a feature's name is never empty.
_LABEL = ""


@dataclass(frozen=True)
class Labelled:
    rows: Rows
    labels: Labels
    whole: "Labelled | None" = None
    """The sparse rows that these were thinned from. A learner can take them all."""

    @classmethod
    def from_table(cls, table: pl.DataFrame) -> Self:
        return cls(table.drop(_LABEL), labels_in(table.get_column(_LABEL)))

    def to_table(self) -> pl.DataFrame:
        return as_dense(self.rows).hstack(
            [pl.Series(_LABEL, self.labels, pl.Float64 if is_numeric(self.labels) else pl.String)]
        )

    def having(self, features: Collection[str]) -> Self | None:
        """The rows with any of the features. None if there is none."""
        kept = observed(self.rows, features)
        return type(self)(self.rows.filter(kept), self.labels[kept]) if kept.any() else None

    def thinned(self) -> Self:
        """No more than fit in one array, but with the last few rows of each class."""
        if len(kept := affordable(self.rows)) == self.rows.height:
            return self
        groups = strata(self.labels)
        last = (np.flatnonzero(groups == name)[-_KEPT_OF_A_CLASS:] for name in np.unique(groups))
        kept = np.unique(np.concatenate([kept, *last]))
        return type(self)(self.rows[kept], self.labels[kept], self)


@dataclass(frozen=True)
class TrainingSet:
    previous: Labelled | None = None
    """None if a carried model is only to be refined."""
    old: Sequence[str] = ()
    """The features of the previous stage that training uses."""
    new: Sequence[str] = ()
    """The features that the model will read."""
    overlap: Rows = field(default_factory=pl.DataFrame)
    current: Rows = field(default_factory=pl.DataFrame)
    refinement: Labelled | None = None
    """The labels since the change."""
    held_out: Labelled | None = None
    categories: Collection[str] = ()
    """The features that hold words."""
    drawn_from: Rows = field(default_factory=pl.DataFrame)
    """Rows of the days that `refinement` comes from."""
    timed: bool = False
    """Whether each id's history may be used."""


def gather(
    history: History, plan: Plan, usable: Collection[str], settings: StreamSettings, kind: Kind
) -> TrainingSet:
    """`usable` are the features that the model may read. Sensors see things again, so time counts."""
    return replace(_stages(history, plan, usable, settings, kind), timed=kind.has_sensors)


def _stages(
    history: History, plan: Plan, usable: Collection[str], settings: StreamSettings, kind: Kind
) -> TrainingSet:
    features, most, one_each = set(usable), settings.training.max_rows, kind.one_example_per_id
    window = plan.window
    rollout = window if window and ((window.uneven and window.leaving) or plan.for_pilot) else None
    current, refinement, held_out = _days(history, plan.current, most, rollout), None, None
    drawn_from = thinned(_days(history, plan.refined, _NEIGHBOURS_FROM if kind.has_sensors else _DRAWN_FROM))
    if plan.refined:
        refinement, held_out = _labelled(history, plan.refined, plan.held_out, most, one_each=one_each)
        if rollout:
            refinement, held_out = (part and part.having(rollout.new) for part in (refinement, held_out))
        if plan.base and refinement:
            new, current = present_features(refinement.rows, features), thinned(current)
            return TrainingSet(
                new=new,
                current=current,
                refinement=refinement,
                held_out=held_out,
                categories=kind.categories,
                drawn_from=drawn_from,
            )
    if plan.stand_in:
        rows = _days(history, plan.previous, most)
        if plan.window and plan.previous == plan.overlap:
            rows = rows.filter(observed(rows, plan.window.old))
        rows = thinned(rows)
        previous = Labelled(rows, predict(load_scorer(history.store, plan.stand_in, "cpu"), rows))
    else:
        previous, kept = _labelled(history, plan.previous, plan.held_out, most, one_each=one_each)
        held_out = held_out or kept
    if plan.method == "supervised":
        shared = present_features(previous.rows, features)
        return TrainingSet(previous, shared, shared, held_out=held_out, categories=kind.categories)

    overlap, old = _days(history, plan.overlap, most, rollout), features
    if rollout:
        leaving, old = set(rollout.leaving), rollout.old.keys() - set(plan.without)
        is_pair = has_most(overlap, leaving) if leaving else observed(overlap, old)
        if is_pair.sum() < settings.features.min_paired_rows:  # only the survivors can teach
            old -= leaving
            is_pair = observed(overlap, old)
        features -= leaving
        overlap = overlap.filter(is_pair)
        previous = previous.having(old & leaving or old) or previous
    elif window:
        eve, share = list(history.ledger.stored(plan.overlap[0]))[:1], settings.features.change_share
        found = find_overlap(_days(history, eve, most), overlap, window, share)
        old = window.old.keys() - found.stopped_early - set(plan.without)
        if not plan.current:  # the window is open, so today's features still hold the old ones
            # Unless a thing may just be out of range, rows without them need a model without them.
            without_old = not kind.silence_is_a_reading and (~observed(overlap, old)).mean() >= share
            features -= window.old.keys() if without_old else found.stopped
        # Where a zone is done, the rows that lack old features are no fair sample of the time since.
        since = (
            np.logical_or.accumulate(found.after)
            if found.stopped and kind.silence_is_a_reading
            else found.after
        )
        current = stack([overlap.filter(since), current])
        overlap = overlap.filter(~found.after)
    overlap, current = (thinned(rows.filter(observed(rows, features))) for rows in (overlap, current))
    new = sorted({*present_features(overlap, features), *present_features(current, features)})
    old_features = present_features(previous.rows, old)
    return TrainingSet(
        previous, old_features, new, overlap, current, refinement, held_out, kind.categories, drawn_from
    )


def _labelled(
    history: History, days: Sequence[date], held_day: date | None, most: int, *, one_each: bool
) -> tuple[Labelled, Labelled | None]:
    """The rows to learn from and those held out. With `one_each`, an id is one example on all its days."""
    taught: list[Rows] = []
    tables: list[pl.DataFrame] = []
    held_out = None
    for day in days:
        if (found := labelled_rows(history, day, most // len(days))) is None:
            continue
        rows, table = found
        if day == held_day:
            # Rows that were asked for are the hardest, so they would misjudge both models.
            fair = table.with_row_index("row").filter(~pl.col("asked"))
            if one_each and tables:
                fair = fair.filter(
                    ~pl.col("id").is_in(pl.concat(earlier["id"] for earlier in tables).implode())
                )
            if len(held := _to_hold_out(fair)) >= _MIN_HELD_OUT:
                is_held = np.isin(np.arange(table.height), held.to_numpy())
                held_out = _only(rows, table, is_held)
                rows, table = rows.filter(~is_held), table.filter(~is_held)
        taught.append(rows)
        tables.append(table)
    table = pl.concat(tables)
    kept = table["id"].is_last_distinct().to_numpy() if one_each else np.ones(table.height, bool)
    return _only(stack(taught), table, kept), held_out


def _to_hold_out(labels: pl.DataFrame) -> pl.Series:
    """The last `row`s of each class, by id and then by time, since a row's neighbours would give it away.

    Those are the ids that came last, whole, and the end of at most one more.
    """
    by_id = labels.sort(pl.col("row").min().over("id"), "row")
    if labels["label"].dtype.is_float():  # Things side by side share a number, so only time sets rows apart.
        return labels["row"].tail(int(_HELD_OUT * labels.height))
    is_late = pl.int_range(pl.len()).over("label") >= (pl.len().over("label") * (1 - _HELD_OUT)).ceil()
    return by_id.filter(is_late)["row"]


def _only(rows: Rows, labels: pl.DataFrame, kept: NDArray[np.bool_]) -> Labelled:
    return Labelled(rows.filter(kept), labels_in(labels["label"].filter(kept))).thinned()


def _days(history: History, days: Sequence[date], most: int, rollout: Window | None = None) -> Rows:
    """Of a `rollout`, only the rows that it has reached."""
    draw = partial(history.draw_with, window=rollout) if rollout else history.draw
    return stack([draw(day, most // len(days)) for day in days])


def present_features(rows: Rows, features: Collection[str]) -> list[str]:
    return sorted(name for name in feature_names(rows) if name in features and observed(rows, [name]).any())
