"""Gathers the rows that a plan names into the stages that a learner takes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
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
    previous: Labelled
    held_out: Labelled | None
    old: list[str]
    """The features of the previous stage that training uses."""
    new: list[str]
    """The features that the model will read."""
    overlap: pl.DataFrame
    current: pl.DataFrame


def gather(
    history: History, plan: Plan, usable: Collection[str], settings: StreamSettings, kind: Kind
) -> TrainingSet:
    """`usable` are the features that the model may read."""
    features, most = set(usable), settings.training.max_rows
    if plan.stand_in:
        rows, teacher = _days(history, plan.previous, most), load_scorer(history.store, plan.stand_in, "cpu")
        previous, held_out = Labelled(rows, predict(teacher, rows)), None
    else:
        previous, held_out = _labelled(history, plan, most, one_each=kind.one_example_per_id)
    if plan.method == "supervised":
        shared, nothing = _present(previous.rows, features), previous.rows.clear()
        return TrainingSet(previous, held_out, shared, shared, nothing, nothing)

    overlap, current, old = _days(history, plan.overlap, most), _days(history, plan.current, most), features
    if window := plan.window:
        eve, share = list(history.ledger.stored(plan.overlap[0]))[:1], settings.features.change_share
        found = find_overlap(_days(history, eve, most), overlap, window, share)
        old = window.old.keys() - found.stopped_early
        if not plan.current:  # the window is open, so today's features still hold the old ones
            # Unless a thing may just be out of range, rows without them need a model without them.
            without_old = not kind.silence_is_a_reading and (~observed(overlap, old)).mean() >= share
            features -= window.old.keys() if without_old else found.stopped
        current = _stack([overlap.filter(found.after), current])
        overlap = overlap.filter(~found.after)
    new = _present(_stack([overlap, current]), features)
    overlap, current = (rows.filter(observed(rows, new)) for rows in (overlap, current))
    return TrainingSet(previous, held_out, _present(previous.rows, old), new, overlap, current)


def _labelled(history: History, plan: Plan, most: int, *, one_each: bool) -> tuple[Labelled, Labelled | None]:
    """The rows to learn from and those held out. With `one_each`, an id is one example on all its days."""
    tables = [
        history.sample(day, most // len(plan.previous), only=labels.rename({"label": _LABEL}))
        for day in plan.previous
        if (labels := history.labels(day)) is not None
    ]
    held_out = None
    if plan.held_out:
        last = tables[-1]
        if one_each and len(tables) > 1:
            last = last.filter(~pl.col("id").is_in(pl.concat(table["id"] for table in tables[:-1]).implode()))
        rank, size = pl.int_range(pl.len()).over(_LABEL), pl.len().over(_LABEL)
        late = last.filter(rank >= (size * (1 - _HELD_OUT)).ceil())
        if late.height >= _MIN_HELD_OUT:
            held_out = Labelled.from_table(late)
            tables[-1] = tables[-1].join(late.select(KEY), on=KEY, how="anti", maintain_order="left")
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
