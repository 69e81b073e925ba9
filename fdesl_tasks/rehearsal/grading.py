"""Measures predictions on rows in time order, with intervals that allow for neighbours being alike."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.model.quality import Units
from fdesl_tasks.model.target import CLASSES, COVERAGE, Labels

Interval = tuple[float, float]
Measure = Literal["accuracy", "balanced_accuracy", "skill"]
Draws = NDArray[np.float64]

_BLOCKS, _DRAWS = 20, 1000


class ClassFigures(Frozen):
    share: float
    recall: float | None
    precision: float | None
    recall_interval: Interval | None


class ScenarioFigures(Frozen):
    accuracy: float
    interval: Interval
    balanced_accuracy: float
    balanced_interval: Interval
    per_class: dict[str, ClassFigures]
    rows: int

    def of(self, by: Measure) -> float:
        return self.accuracy if by == "accuracy" else self.balanced_accuracy

    def interval_of(self, by: Measure) -> Interval:
        return self.interval if by == "accuracy" else self.balanced_interval


class NumberFigures(Frozen):
    """The mean absolute error, its interval and the bias, in the label's unit."""

    error: float
    interval: Interval
    bias: float
    unit: str
    skill: float
    """The share of guessing's error that is avoided."""
    rows: int

    def of(self, by: Measure) -> float:
        return self.skill


@dataclass(frozen=True)
class Graded:
    figures: ScenarioFigures | NumberFigures
    merits: NDArray[np.float64]
    """Of each row. Their mean is the accuracy or the skill."""
    predictions: Labels
    draws: dict[Measure, Draws]
    """Each measure on resampled blocks of rows. Scenarios on the same rows share the resampling."""

    def lead_over(self, other: "Graded", by: Measure) -> tuple[float, Interval]:
        return self.figures.of(by) - other.figures.of(by), _middle(self.draws[by] - other.draws[by])


def grade(labels: Labels, predictions: Labels, units: Units | None = None) -> Graded:
    """`units` are those of a number."""
    return _grade_numbers(labels, predictions, units) if units else _grade_classes(labels, predictions)


def _drawn(rows: int) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """Each row's block, and how often each draw takes each block."""
    blocks = min(_BLOCKS, rows)
    return np.arange(rows) * blocks // rows, np.random.default_rng(0).multinomial(
        blocks, [1 / blocks] * blocks, _DRAWS
    )


def _grade_numbers(labels: Labels, predictions: Labels, units: Units) -> Graded:
    misses, (block, drawn) = np.abs(predictions - labels), _drawn(len(labels))
    errors, error = (drawn @ np.bincount(block, misses)) / (drawn @ np.bincount(block)), float(misses.mean())
    figures = NumberFigures(
        error=error,
        interval=_middle(errors),
        bias=float(np.mean(predictions - labels)),
        unit=units.unit,
        skill=round(1 - error / units.spread, 4),
        rows=len(labels),
    )
    return Graded(figures, 1 - misses / units.spread, predictions, {"skill": 1 - errors / units.spread})


def _grade_classes(labels: Labels, predictions: Labels) -> Graded:
    classes, codes = np.unique(labels, return_inverse=True)
    is_right, (block, drawn) = labels == predictions, _drawn(len(labels))
    blocks, cell = drawn.shape[1], block * len(classes) + codes
    rows, hits = (
        np.bincount(cell, weights, blocks * len(classes)).reshape(blocks, -1) for weights in (None, is_right)
    )
    with np.errstate(invalid="ignore"):
        recalls = (drawn @ hits) / (drawn @ rows)
    rows_in_all, hits_in_all = rows.sum(axis=0), hits.sum(axis=0)
    recall = hits_in_all / rows_in_all
    # A class that a draw misses keeps its recall, or the mean would be over other classes each time.
    recalls = np.where(np.isnan(recalls), recall, recalls)
    draws: dict[Measure, Draws] = {
        "accuracy": (drawn @ hits).sum(axis=1) / (drawn @ rows).sum(axis=1),
        "balanced_accuracy": recalls.mean(axis=1),
    }
    intervals = {
        str(name): _interval(recalls[:, at], recall[at], rows_in_all[at]) for at, name in enumerate(classes)
    }
    accuracy = (quality := CLASSES.measure(labels, predictions)).value
    # A mean of recalls is as uncertain as one share of this many rows.
    balanced_rows = len(classes) ** 2 / (1 / rows_in_all).sum()
    figures = ScenarioFigures(
        accuracy=round(accuracy, 4),
        interval=_interval(draws["accuracy"], accuracy, len(labels)),
        balanced_accuracy=round(float(recall.mean()), 4),
        balanced_interval=_interval(draws["balanced_accuracy"], recall.mean(), balanced_rows),
        per_class={
            name: ClassFigures.model_validate(found | {"recall_interval": intervals.get(name)})
            for name, found in quality.named_figures.items()
        },
        rows=len(labels),
    )
    return Graded(figures, is_right.astype(float), predictions, draws)


def _interval(draws: Draws, share: float, rows: float) -> Interval:
    """No narrower than Wilson's for independent rows, since blocks without an error all look the same."""
    low, high = _middle(draws)
    wilson = binomtest(round(share * round(rows)), round(rows)).proportion_ci(COVERAGE, "wilson")
    return round(float(min(low, wilson.low, share)), 4), round(float(max(high, wilson.high, share)), 4)


def _middle(draws: Draws) -> Interval:
    low, high = np.quantile(draws, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
    return float(low), float(high)
