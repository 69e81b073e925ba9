"""Gathers the rows that a plan names into the stages that an estimator takes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import polars as pl

from fdesl_tasks.features.stages import find_overlap
from fdesl_tasks.features.tables import KEY, feature_names, matrix, observed
from fdesl_tasks.registry.days import read_rows
from fdesl_tasks.registry.gate import Labels
from fdesl_tasks.registry.labels import labels_of
from fdesl_tasks.steps.models import load_scorer, predict
from fdesl_tasks.steps.tonight import Tonight

# Of each class on the held-out day, the gate keeps this share, unless that makes too few rows to tell by.
_HELD_OUT = 0.25
_MIN_HELD_OUT = 20
# No feature can be called this, since a feature's name is never empty.
_LABEL = ""


@dataclass(frozen=True)
class Labelled:
    rows: pl.DataFrame
    labels: Labels


@dataclass(frozen=True)
class Stages:
    previous: Labelled
    held_out: Labelled | None
    old: list[str]
    """The features of the previous stage that training uses."""
    new: list[str]
    """The features that the model will read."""
    overlap: pl.DataFrame
    current: pl.DataFrame


def frame(rows: pl.DataFrame, features: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(matrix(rows, features), columns=list(features), copy=False)


def gather(tonight: Tonight) -> Stages:
    plan, features = tonight.plan, set(tonight.judgement.features)
    previous, held_out = _stand_ins(tonight, plan.stand_in) if plan.stand_in else _labelled(tonight)
    if plan.method == "supervised":
        shared, nothing = _heard(previous.rows, features), previous.rows.clear()
        return Stages(previous, held_out, shared, shared, nothing, nothing)

    overlap, current, old = _days(tonight, plan.overlap), _days(tonight, plan.current), features
    if window := plan.window:
        earlier = [
            day for day in tonight.ledger.accepted(plan.overlap[0]) if not tonight.ledger.days[day].pruned
        ]
        share = tonight.settings.features.change_share
        found = find_overlap(_days(tonight, earlier[:1]), overlap, window, share)
        old = window.old.keys() - found.stopped_early
        if not plan.current:  # the window is open, so today's features still hold the old ones
            # Outside RFID, where a tag may just be out of range, such rows need a model without them.
            without_old = (
                not tonight.stream.kind.silence_is_a_reading and (~observed(overlap, old)).mean() >= share
            )
            features -= window.old.keys() if without_old else found.stopped
        current = _stack([overlap.filter(found.after), current])
        overlap = overlap.filter(~found.after)
    new = _heard(_stack([overlap, current]), features)
    return Stages(
        previous,
        held_out,
        _heard(previous.rows, old),
        new,
        overlap.filter(observed(overlap, new)),
        current.filter(observed(current, new)),
    )


def _labelled(tonight: Tonight) -> tuple[Labelled, Labelled | None]:
    plan, tables = tonight.plan, []
    for day in plan.previous:
        keys = read_rows(tonight.store, day, tonight.rows_of(day), KEY)
        labels = labels_of(tonight.store, tonight.ledger, day, keys)
        if labels is not None:
            tables.append(
                tonight.sample(day, _share(tonight, plan.previous), only=labels.rename({"label": _LABEL}))
            )
    # A product's rows on different days repeat the same reviews, so it is one example, and cannot be held
    # out once it has been taught.
    one_each = tonight.stream.kind.one_example_per_id
    kept = None
    if plan.held_out:
        last = tables[-1]
        if one_each and len(tables) > 1:
            last = last.filter(~pl.col("id").is_in(pl.concat(table["id"] for table in tables[:-1]).implode()))
        rank, size = pl.int_range(pl.len()).over(_LABEL), pl.len().over(_LABEL)
        late = last.filter(rank >= (size * (1 - _HELD_OUT)).ceil())
        if late.height >= _MIN_HELD_OUT:
            kept = _split(late)
            tables[-1] = tables[-1].join(late.select(KEY), on=KEY, how="anti", maintain_order="left")
    taught = _stack(tables)
    return _split(taught.unique("id", keep="last", maintain_order=True) if one_each else taught), kept


def _stand_ins(tonight: Tonight, version: str) -> tuple[Labelled, None]:
    rows = _days(tonight, tonight.plan.previous)
    return Labelled(rows, predict(load_scorer(tonight.stream, version, "cpu"), rows)), None


def _split(rows: pl.DataFrame) -> Labelled:
    return Labelled(rows.drop(_LABEL), np.array(rows.get_column(_LABEL).to_list(), np.str_))


def _days(tonight: Tonight, days: Sequence[date]) -> pl.DataFrame:
    return _stack([tonight.sample(day, _share(tonight, days)) for day in days])


def _share(tonight: Tonight, days: Sequence[date]) -> int:
    return tonight.settings.training.max_rows // len(days)


def _stack(tables: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables, how="diagonal") if tables else pl.DataFrame()


def _heard(rows: pl.DataFrame, features: Collection[str]) -> list[str]:
    return sorted(name for name in feature_names(rows) if name in features and observed(rows, [name]).any())
