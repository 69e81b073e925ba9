"""What a stream predicts. The pipeline handles labels and predictions through this seam."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.common.text import quantity
from fdesl_tasks.model.blend import FURTHEST
from fdesl_tasks.model.quality import ClassResult, Quality, Units

Labels = NDArray[Any]
"""A label, or a prediction, for each row: text for classes, and floats for a number."""

TargetName = Literal["class", "number"]
NUMBER_OUTPUTS = ("prediction", "low", "high")
COVERAGE = 0.9
"""The share of the rows that are meant to lie between `low` and `high`."""
NORMAL_REACH = 2.06
"""How far that is for a normal error, over its mean size."""

FEW_NUMBERS, MANY_NUMBERS = 20, 32
"""Up to the first, different whole numbers name classes. Beyond the second they are a quantity."""
# Predictions within this share of the labels' spread are the same, however exact the model is.
_LEAST_TOLERANCE = 0.1


def implied_target(numbers: NDArray[np.float64]) -> TargetName | None:
    """What labels that are all numbers stand for. None if it could be either."""
    distinct = np.unique(numbers)
    if len(distinct) > MANY_NUMBERS or (distinct % 1).any():
        return "number"
    return "class" if len(distinct) <= FEW_NUMBERS else None


def labels_in(column: pl.Series) -> Labels:
    """A column of labels or predictions, as learners and targets take it."""
    return column.cast(float).to_numpy() if column.dtype.is_float() else np.array(column.to_list(), np.str_)


def is_numeric(labels: Labels) -> bool:
    return labels.dtype.kind == "f"


def bands(numbers: NDArray[np.floating]) -> NDArray[np.int64]:
    """Cuts numbers at their quartiles, for whatever goes by class: sampling, persistence, an encoding."""
    edges = np.quantile(numbers, [0.25, 0.5, 0.75]) if len(numbers) else np.zeros(1)
    below = edges[edges < numbers.max(initial=-np.inf)]
    return np.unique(
        np.digitize(numbers, below if len(below) else [numbers.mean()], right=True), return_inverse=True
    )[1]


def strata(labels: Labels) -> NDArray[Any]:
    """The groups that must each be represented: classes, or the bands of a number."""
    return bands(labels) if is_numeric(labels) and len(labels) else labels


def strata_of(column: pl.Series) -> pl.Series:
    """The same for a column."""
    return pl.Series(column.name, strata(column.to_numpy())) if column.dtype.is_float() else column


def coverage(taught: Labels, seen: Labels, unit: str = "") -> dict[str, int]:
    """How many of the `seen` rows are of each class that was `taught`, or in each range of its number."""
    if not is_numeric(taught):
        return {str(name): int(np.count_nonzero(seen == name)) for name in np.unique(taught)}
    low, high = np.quantile(taught, [0.25, 0.75]).tolist()
    ranges = {f"values below {quantity(low, unit)}": (taught < low, seen < low)}
    ranges[f"values above {quantity(high, unit)}"] = taught > high, seen > high
    return {name: int(rows.sum()) for name, (own, rows) in ranges.items() if own.any()}


def measure_numbers(
    units: Units, truth: Labels, predicted: Labels, weights: NDArray[np.float64] | None = None
) -> Quality:
    """A row stands for as many as its weight."""
    misses = np.abs(predicted - truth), np.abs(truth - units.median), predicted - truth
    error, guess, bias = (float(np.average(each, weights=weights)) for each in misses)
    return Quality.measured(
        1 - error / units.spread, truth.size, units=replace(units, guess=guess, bias=bias)
    )


class Target(Protocol):
    def predictions(self, names: Sequence[Any], answers: NDArray[np.float32]) -> Labels:
        """From a model's `answers` [rows, outputs], and the `names` of its outputs."""

    def scores(self, names: Sequence[Any], answers: NDArray[np.float32]) -> list[pl.Series]:
        """The columns of a score file, from `prediction` on."""

    def losses(self, truth: Labels, predicted: Labels) -> NDArray[np.float64]:
        """How wrong each prediction is. 0 is right, and their mean is one less the quality's value."""

    def agree(self, one: Labels, other: Labels) -> NDArray[np.bool_]:
        """Whether two answers for a row are the same, or as good as."""

    def differing(self, one: Labels, other: Labels) -> float:
        """The share of the rows on which they do not agree."""
        return float(np.mean(~self.agree(one, other)))

    def measure(
        self, truth: Labels, predicted: Labels, weights: NDArray[np.float64] | None = None
    ) -> Quality:
        """A row stands for as many as its weight."""


class ClassTarget(Target):
    """A label is the name of a class, and a prediction is right or wrong."""

    def predictions(self, names: Sequence[Any], answers: NDArray[np.float32]) -> Labels:
        return np.asarray(np.array(names, np.str_)[answers.argmax(axis=1)])

    def scores(self, names: Sequence[Any], answers: NDArray[np.float32]) -> list[pl.Series]:
        classes = pl.Series("prediction", [str(name) for name in names])
        return [
            classes.gather(answers.argmax(axis=1)),
            *(pl.Series(f"p_{name}", answers[:, place]) for place, name in enumerate(classes)),
        ]

    def losses(self, truth: Labels, predicted: Labels) -> NDArray[np.float64]:
        return np.asarray(truth != predicted, np.float64)

    def agree(self, one: Labels, other: Labels) -> NDArray[np.bool_]:
        return np.asarray(one == other)

    def measure(
        self, truth: Labels, predicted: Labels, weights: NDArray[np.float64] | None = None
    ) -> Quality:
        classes, codes = np.unique(np.concatenate([truth, predicted]).astype(np.str_), return_inverse=True)
        true, said = np.split(codes, 2)
        weights = np.ones(true.size) if weights is None else weights
        rows, claimed = (np.bincount(each, weights, classes.size) for each in (true, said))
        hits = np.bincount(true, weights * (true == said), classes.size)
        with np.errstate(invalid="ignore"):
            figures = zip(classes, rows / rows.sum(), hits / rows, hits / claimed, strict=True)
        per_class = {str(name): ClassResult.rounded(*found) for name, *found in figures}
        return Quality.measured(float(hits.sum() / rows.sum()), true.size, per_class)


CLASSES: Target = ClassTarget()


@dataclass(frozen=True)
class ErrorEstimate:
    """The error to expect of a regressor on some rows, in the label's unit.

    Attributes:
        error: The mean absolute error.
        interval: Its low and high ends.
        guessing: The same for always naming the median of the labels.
        novelty: The share of the rows that lie far from all that training covered.
        doubts: Short sentences on why the predictions should not be relied on. Usually there are none.
    """

    error: float
    interval: tuple[float, float]
    guessing: float
    novelty: float
    doubts: tuple[str, ...]


@dataclass(frozen=True)
class NumberTarget(Target):
    """A label is a quantity. A model's file holds this record, so its answers are enough to assess it.

    Attributes:
        median: Of the labels that it learnt from, which is the best guess without readings.
        spread: The mean absolute error of that guess.
        error: The model's, on rows like those of training.
        reach: How many expected errors `low` and `high` lie from a prediction.
        slack: The factor by which an estimate of the error may be off.
    """

    median: float
    spread: float
    error: float
    reach: float
    slack: float
    unit: str = ""

    def predictions(self, names: Sequence[Any], answers: NDArray[np.float32]) -> Labels:
        return answers[:, 0].astype(np.float64)

    def scores(self, names: Sequence[Any], answers: NDArray[np.float32]) -> list[pl.Series]:
        return list(map(pl.Series, NUMBER_OUTPUTS, answers.T))

    def losses(self, truth: Labels, predicted: Labels) -> NDArray[np.float64]:
        return np.asarray(np.abs(predicted - truth) / self.spread)

    def agree(self, one: Labels, other: Labels) -> NDArray[np.bool_]:
        return np.asarray(np.abs(one - other) <= max(self.reach * self.error, _LEAST_TOLERANCE * self.spread))

    def measure(
        self, truth: Labels, predicted: Labels, weights: NDArray[np.float64] | None = None
    ) -> Quality:
        return measure_numbers(Units(self.median, self.spread, self.unit), truth, predicted, weights)

    def estimate(self, answers: NDArray[np.float32]) -> ErrorEstimate:
        """From the model's answers [rows, 3] alone."""
        prediction, low, high = answers.astype(np.float64).T
        expected = np.maximum((high - low) / (2 * self.reach), self.error)
        error, novelty = float(expected.mean()), float(np.mean(expected >= FURTHEST * self.error * 0.99))
        guessing = float(np.hypot(prediction - self.median, self.error).mean())
        slack = self.slack * (1 + novelty) * (1 + len(expected) ** -0.5)
        doubts = []
        if error >= max(guessing, self.spread):
            own, guess = (quantity(each, self.unit) for each in (error, guessing))
            doubts.append(f"The error is about {own}, and always naming the median label errs by {guess}.")
        if novelty > 0.5:
            doubts.append(f"{novelty:.0%} of the rows are unlike all that the model was trained on.")
        return ErrorEstimate(error, (error / slack, error * slack), guessing, novelty, tuple(doubts))

    def quality(self, estimate: ErrorEstimate) -> Quality:
        value, best, worst = (1 - error / self.spread for error in (estimate.error, *estimate.interval))
        units = Units(self.median, self.spread, self.unit, estimate.guessing)
        return Quality(value, (worst, best), doubts=estimate.doubts, units=units)
