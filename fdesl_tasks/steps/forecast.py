"""Forecasts, during an overlap, how the new features would do alone."""

import logging
from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.features.tables import observed
from fdesl_tasks.learning import EDMClassifier
from fdesl_tasks.monitoring.forecast import COVERING_ROWS, Forecast
from fdesl_tasks.registry.cards import read_card
from fdesl_tasks.steps.stages import frame, gather
from fdesl_tasks.steps.tonight import Tonight
from fdesl_tasks.storage import keys

log = logging.getLogger(__name__)


def forecast(tonight: Tonight) -> None:
    """Stores the forecast of an `evolving` day, under the name of the day's candidate."""
    plan, key = tonight.plan, keys.forecast(tonight.plan.version)
    if tonight.stream.kind.turns_over or plan.window is None or tonight.store.get(key):
        return
    stages, rules, new = gather(tonight), tonight.settings.training, list(plan.window.new)
    old = [name for name in stages.old if name not in new]
    paired = stages.overlap.filter(observed(stages.overlap, new))
    model = EDMClassifier(preset=rules.preset, random_state=rules.seed, device=tonight.stream.training_device)
    try:
        found = assess(
            model,
            tonight.day,
            frame(stages.previous.rows, old),
            stages.previous.labels,
            frame(paired, [*old, *new]),
            frame(stages.current.filter(observed(stages.current, new)), new),
        )
    except TrainingError as error:
        log.warning("There is no forecast for the new features alone: %s", error)
        return

    if plan.stand_in:  # the errors of the version that stood in for labels are inherited
        teacher, (low, high) = read_card(tonight.store, plan.stand_in).metrics, found.interval
        found = found.replace(
            accuracy=teacher.estimated_accuracy * found.accuracy, interval=(teacher.interval[0] * low, high)
        )
    before = next(iter(tonight.ledger.accepted(plan.window.days[0])), None)
    if before and (version := tonight.ledger.days[before].live):
        found = found.replace(accuracy_before=read_card(tonight.store, version).metrics.estimated_accuracy)
    tonight.store.create(key, found.encode())
    log.info("Can the old features go? %s %s", found.answer, " ".join(found.grounds))


def assess(
    model: EDMClassifier,
    day: date,
    previous: pd.DataFrame,
    labels: NDArray[np.str_],
    overlap: pd.DataFrame,
    current: pd.DataFrame,
) -> Forecast:
    """Fits `model` as if the old features were gone. `current` names the new ones, and may have no rows."""
    model = model.fit(previous, labels, evolving=overlap, current=current)
    try:
        earlier = clone(model).fit(previous, labels, evolving=overlap[: len(overlap) // 2], current=current)
        gain = model.estimated_accuracy_ - earlier.estimated_accuracy_
    except TrainingError:
        gain = None
    rows, paired = Counter(map(str, model.overlap_labels_)), overlap[current.columns].count()
    readings = (paired + current.count()).sort_values(ascending=False, kind="stable")
    uncovered = readings[paired[readings.index] < COVERING_ROWS]
    return Forecast(
        day=day,
        paired_rows=len(overlap),
        accuracy=model.estimated_accuracy_,
        interval=model.accuracy_interval_,
        gain=gain,
        uncovered_classes={
            name: rows[name] for name in map(str, model.classes_) if rows[name] < COVERING_ROWS
        },
        uncovered_features=tuple(uncovered.index),
        uncovered_share=float(uncovered.sum() / readings.sum()),
    )
