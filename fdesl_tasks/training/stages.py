"""Gathers the rows that a plan names into the stages that a learner takes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Self

import numpy as np
import polars as pl

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.overlap import find_overlap
from fdesl_tasks.kinds import Kind
from fdesl_tasks.registry.cards import load_scorer
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.results import Plan
from fdesl_tasks.serving.batch import Classes, predict
from fdesl_tasks.tables import KEY, feature_names, observed

# Of each class on the held-out day, the gate keeps this share, unless that makes too few rows to tell by.
_HELD_OUT = 0.25
_MIN_HELD_OUT = 20
# No feature can be called this, since a feature's name is never empty.
_LABEL = ""


@dataclass(frozen=True)
class Labelled:
    rows: pl.DataFrame
    labels: Classes

    @classmethod
    def from_table(cls, table: pl.DataFrame) -> Self:
        return cls(table.drop(_LABEL), np.array(table.get_column(_LABEL).to_list(), np.str_))

    def to_table(self) -> pl.DataFrame:
        return self.rows.hstack([pl.Series(_LABEL, self.labels, pl.String)])


@dataclass(frozen=True)
class TrainingSet:
    previous: Labelled | None = None
    """None if a carried model is only to be refined."""
    old: Sequence[str] = ()
    """The features of the previous stage that training uses."""
    new: Sequence[str] = ()
    """The features that the model will read."""
    overlap: pl.DataFrame = field(default_factory=pl.DataFrame)
    current: pl.DataFrame = field(default_factory=pl.DataFrame)
    refinement: Labelled | None = None
    """The labels since the change."""
    held_out: Labelled | None = None
    categories: Collection[str] = ()
    """The features that hold words."""


def gather(
    history: History, plan: Plan, usable: Collection[str], settings: StreamSettings, kind: Kind
) -> TrainingSet:
    """`usable` are the features that the model may read."""
    features, most, one_each = set(usable), settings.training.max_rows, kind.one_example_per_id
    current, refinement, held_out = _days(history, plan.current, most), None, None
    if plan.refined:
        refinement, held_out = _labelled(history, plan.refined, plan.held_out, most, one_each=one_each)
        if plan.base:
            new = _present(refinement.rows, features)
            return TrainingSet(
                new=new, current=current, refinement=refinement, held_out=held_out, categories=kind.categories
            )
    if plan.stand_in:
        rows = _days(history, plan.previous, most)
        previous = Labelled(rows, predict(load_scorer(history.store, plan.stand_in, "cpu"), rows))
    else:
        previous, kept = _labelled(history, plan.previous, plan.held_out, most, one_each=one_each)
        held_out = held_out or kept
    if plan.method == "supervised":
        shared = _present(previous.rows, features)
        return TrainingSet(previous, shared, shared, held_out=held_out, categories=kind.categories)

    overlap, old = _days(history, plan.overlap, most), features
    if window := plan.window:
        eve, share = list(history.ledger.stored(plan.overlap[0]))[:1], settings.features.change_share
        found = find_overlap(_days(history, eve, most), overlap, window, share)
        old = window.old.keys() - found.stopped_early - set(plan.without)
        if not plan.current:  # the window is open, so today's features still hold the old ones
            # Unless a thing may just be out of range, rows without them need a model without them.
            without_old = not kind.silence_is_a_reading and (~observed(overlap, old)).mean() >= share
            features -= window.old.keys() if without_old else found.stopped
        current = _stack([overlap.filter(found.after), current])
        overlap = overlap.filter(~found.after)
    new = _present(_stack([overlap, current]), features)
    overlap, current = (rows.filter(observed(rows, new)) for rows in (overlap, current))
    old_features = _present(previous.rows, old)
    return TrainingSet(previous, old_features, new, overlap, current, refinement, held_out, kind.categories)


def _labelled(
    history: History, days: Sequence[date], held_day: date | None, most: int, *, one_each: bool
) -> tuple[Labelled, Labelled | None]:
    """The rows to learn from and those held out. With `one_each`, an id is one example on all its days."""
    tables: list[pl.DataFrame] = []
    held_out = None
    for day in days:
        if (labels := history.labels(day)) is None:
            continue
        table = history.sample(day, most // len(days), only=labels.rename({"label": _LABEL}))
        if day == held_day:
            # Rows that were asked for are the hardest, so they would misjudge both models.
            fair = table.join(
                labels.filter(history.asked(day, labels)).select(KEY),
                on=KEY,
                how="anti",
                maintain_order="left",
            )
            if one_each and tables:
                fair = fair.filter(
                    ~pl.col("id").is_in(pl.concat(earlier["id"] for earlier in tables).implode())
                )
            late = fair.filter(
                pl.int_range(pl.len()).over(_LABEL) >= (pl.len().over(_LABEL) * (1 - _HELD_OUT)).ceil()
            )
            if late.height >= _MIN_HELD_OUT:
                held_out = Labelled.from_table(late)
                table = table.join(late.select(KEY), on=KEY, how="anti", maintain_order="left")
        tables.append(table)
    rows = _stack(tables)
    return Labelled.from_table(
        rows.unique("id", keep="last", maintain_order=True) if one_each else rows
    ), held_out


def _days(history: History, days: Sequence[date], most: int) -> pl.DataFrame:
    return _stack([history.sample(day, most // len(days)) for day in days])


def _stack(tables: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables, how="diagonal") if tables else pl.DataFrame()


def _present(rows: pl.DataFrame, features: Collection[str]) -> list[str]:
    return sorted(name for name in feature_names(rows) if name in features and observed(rows, [name]).any())
