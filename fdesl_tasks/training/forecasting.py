"""Forecasts, during an overlap, how the new features would do alone."""

from datetime import date
from functools import partial

import pandas as pd
from sklearn.base import clone

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.features.windows import Window
from fdesl_tasks.learning import EDMClassifier, EDMRegressor
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.model.target import Labels, coverage
from fdesl_tasks.registry.forecasts import COVERING_ROWS, Forecast
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.versions import read_card
from fdesl_tasks.rows.tables import observed
from fdesl_tasks.training.learner import as_labels, frame, inherited, quality_on, trained_quality
from fdesl_tasks.training.stages import TrainingSet


def forecast_switch_off(
    model: EDMClassifier | EDMRegressor,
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
    trust = read_card(history.store, teacher).metrics.quality if teacher else None
    both, later = stage(paired, [*old, *new]), stage(current, new)
    found = assess(model, day, previous, labels, both, later, trust, history.ledger.unit or "")
    eve = next(iter(history.ledger.accepted(window.days[0])), None)
    if eve and (version := history.ledger.days[eve].live):
        before = read_card(history.store, version).metrics.quality
        found = found.replace(accuracy_before=before.on_scale_of(found.quality).value)
    return found


def assess(
    model: EDMClassifier | EDMRegressor,
    day: date,
    previous: pd.DataFrame,
    labels: Labels,
    overlap: pd.DataFrame,
    current: pd.DataFrame,
    teacher: Quality | None = None,
    unit: str = "",
) -> Forecast:
    """Fits `model` as if the old features were gone. `current` names the new ones, and may have no rows."""
    model = model.fit(previous, labels, evolving=overlap, current=current, **inherited(teacher))
    quality = trained_quality(model, unit)
    try:
        earlier = clone(model).fit(
            previous, labels, evolving=overlap[: len(overlap) // 2], current=current, **inherited(teacher)
        )
        gain = quality.value - trained_quality(earlier).value
    except TrainingError:
        gain = None
    new = list(model.feature_names_in_)
    rows, paired = (
        coverage(as_labels(model, labels), as_labels(model, model.overlap_labels_), unit),
        overlap[new].count(),
    )
    readings = (paired + current[new].count()).sort_values(ascending=False, kind="stable")
    uncovered = readings[paired[readings.index] < COVERING_ROWS]
    doubts = quality_on(model, overlap, unit).doubts
    return Forecast(
        day=day,
        paired_rows=len(overlap),
        accuracy=quality.value,
        interval=quality.interval,
        units=quality.units,
        gain=gain,
        obstacle=f"The new features alone would be unreliable. {doubts[0]}" if doubts else None,
        uncovered_classes={name: count for name, count in rows.items() if count < COVERING_ROWS},
        uncovered_features=tuple(uncovered.index),
        uncovered_share=float(uncovered.sum() / readings.sum()),
    )
