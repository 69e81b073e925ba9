"""Measures predictions on rows in time order, with intervals that allow for neighbours being alike."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.model.target import CLASSES, Labels

Interval = tuple[float, float]
Measure = Literal["accuracy", "balanced_accuracy"]
Draws = NDArray[np.float64]

COVERAGE = 0.9
"""That of the product's own intervals."""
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


@dataclass(frozen=True)
class Graded:
    figures: ScenarioFigures
    is_right: NDArray[np.bool_]
    draws: dict[Measure, Draws]
    """Each measure on resampled blocks of rows. Scenarios on the same rows share the resampling."""

    def lead_over(self, other: "Graded", by: Measure) -> tuple[float, Interval]:
        return self.figures.of(by) - other.figures.of(by), _middle(self.draws[by] - other.draws[by])


def grade(labels: Labels, predictions: Labels) -> Graded:
    classes, codes = np.unique(labels, return_inverse=True)
    is_right, blocks = labels == predictions, min(_BLOCKS, len(labels))
    cell = np.arange(len(labels)) * blocks // len(labels) * len(classes) + codes
    rows, hits = (
        np.bincount(cell, weights, blocks * len(classes)).reshape(blocks, -1) for weights in (None, is_right)
    )
    drawn = np.random.default_rng(0).multinomial(blocks, [1 / blocks] * blocks, _DRAWS)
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
    return Graded(figures, is_right, draws)


def _interval(draws: Draws, share: float, rows: float) -> Interval:
    """No narrower than Wilson's for independent rows, since blocks without an error all look the same."""
    low, high = _middle(draws)
    wilson = binomtest(round(share * round(rows)), round(rows)).proportion_ci(COVERAGE, "wilson")
    return round(float(min(low, wilson.low, share)), 4), round(float(max(high, wilson.high, share)), 4)


def _middle(draws: Draws) -> Interval:
    low, high = np.quantile(draws, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
    return float(low), float(high)
