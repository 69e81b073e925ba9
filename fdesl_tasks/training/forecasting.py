"""Forecasts, during an overlap, how the new features would do alone."""

from collections import Counter
from datetime import date
from functools import partial

import pandas as pd
from sklearn.base import clone

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.features.lifecycle import Window
from fdesl_tasks.learning import EDMClassifier
from fdesl_tasks.model.target import Labels
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.versions import read_card
from fdesl_tasks.rows.tables import observed
from fdesl_tasks.training.learner import frame, label_accuracy
from fdesl_tasks.training.stages import TrainingSet
from fdesl_tasks.training.switch_off import COVERING_ROWS, Forecast


def forecast_switch_off(
    model: EDMClassifier,
    history: History,
    day: date,
    window: Window,
    teacher: str | None,
    stages: TrainingSet,
) -> Forecast:
    """`teacher` is the version whose predictions stand in for labels, if any does."""
    assert stages.previous is not None
    new = list(window.new)
    old = [name for name in stages.old if name not in new]
    paired, current = (rows.filter(observed(rows, new)) for rows in (stages.overlap, stages.current))
    stage = partial(frame, categories=stages.categories, timed=stages.timed)
    previous, labels = stage(stages.previous.rows, old), stages.previous.labels
    trust = label_accuracy(read_card(history.store, teacher).metrics.quality if teacher else None)
    both, later = stage(paired, [*old, *new]), stage(current, new)
    found = assess(model, day, previous, labels, both, later, trust)
    eve = next(iter(history.ledger.accepted(window.days[0])), None)
    if eve and (version := history.ledger.days[eve].live):
        found = found.replace(accuracy_before=read_card(history.store, version).metrics.quality.value)
    return found


def assess(
    model: EDMClassifier,
    day: date,
    previous: pd.DataFrame,
    labels: Labels,
    overlap: pd.DataFrame,
    current: pd.DataFrame,
    trust: tuple[float, float, float] | None = None,
) -> Forecast:
    """Fits `model` as if the old features were gone. `current` names the new ones, and may have no rows."""
    model = model.fit(previous, labels, evolving=overlap, current=current, label_accuracy=trust)
    try:
        earlier = clone(model).fit(
            previous, labels, evolving=overlap[: len(overlap) // 2], current=current, label_accuracy=trust
        )
        gain = model.estimated_accuracy_ - earlier.estimated_accuracy_
    except TrainingError:
        gain = None
    new = list(model.feature_names_in_)
    rows, paired = Counter(map(str, model.overlap_labels_)), overlap[new].count()
    readings = (paired + current[new].count()).sort_values(ascending=False, kind="stable")
    uncovered = readings[paired[readings.index] < COVERING_ROWS]
    doubts = model.estimate(overlap).doubts
    return Forecast(
        day=day,
        paired_rows=len(overlap),
        accuracy=model.estimated_accuracy_,
        interval=model.accuracy_interval_,
        gain=gain,
        obstacle=f"The new features alone would be unreliable. {doubts[0]}" if doubts else None,
        uncovered_classes={
            name: rows[name] for name in map(str, model.classes_) if rows[name] < COVERING_ROWS
        },
        uncovered_features=tuple(uncovered.index),
        uncovered_share=float(uncovered.sum() / readings.sum()),
    )
