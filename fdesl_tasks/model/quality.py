"""How good a model's or a day's predictions are, whether labels have measured that or it is estimated."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import sqrt
from statistics import fmean
from typing import NamedTuple, Self

from fdesl_tasks.common.text import quantity

# How many standard errors of a measurement may be put down to chance.
_ERRORS = 2
# Where one class has more of the rows than this, naming it every time is no rival to a model.
_UNEVEN = 0.7


class ClassResult(NamedTuple):
    """A tuple, so that a ledger of many days and classes stays small."""

    share: float
    """Of the rows, those that are of this class."""
    recall: float | None
    """Of those, the share that is predicted so. None if there are none."""
    precision: float | None
    """Of the rows predicted so, the share that is right. None if there are none."""

    @classmethod
    def rounded(cls, share: float, recall: float | None, precision: float | None) -> Self:
        recall, precision = (None if x is None or x != x else round(float(x), 4) for x in (recall, precision))
        return cls(round(float(share), 4), recall, precision)


Interval = tuple[float, float]


@dataclass(frozen=True)
class ClassIntervals:
    """Those of a `ClassResult`'s figures. None where it has none."""

    share: Interval
    recall: Interval | None
    precision: Interval | None


PerClass = dict[str, ClassResult]
NamedFigures = dict[str, dict[str, float | None]]


@dataclass(frozen=True)
class Units:
    """What turns a number's skill back into an error. The figures are in the label's `unit`."""

    median: float
    """Of the labels that the model learnt from, which is the best guess without readings."""
    spread: float
    """The mean absolute error of that guess on those labels."""
    unit: str = ""
    guess: float | None = None
    """Guessing's on the rows in question."""
    bias: float | None = None
    """The mean of the predictions less that of the labels, where there are labels."""


@dataclass(frozen=True)
class Weight:
    """How much a model relies on one feature."""

    feature: str
    importance: float
    """Its share of the harm that shuffling each feature's readings does."""
    cost: float
    """The accuracy that is lost, or the error that is added, if it falls silent and the model stays."""


@dataclass(frozen=True)
class ErrorFigures:
    """A number's quality, for JSON that others read."""

    error: float
    interval: tuple[float, float]
    bias: float | None
    guessing: float | None
    unit: str


@dataclass(frozen=True)
class Quality:
    """The one record of quality that the gate, the health rules and the pages read."""

    value: float
    """The accuracy or, of a number, the skill: one less the mean absolute error over `units.spread`."""
    interval: tuple[float, float]
    per_class: Mapping[str, ClassResult] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()
    """Why the predictions should not be relied on."""
    labels: int | None = None
    """How many labels measured it. None for an estimate."""
    units: Units | None = None
    """None for classes."""
    worth: float | None = None
    """Where the labels weigh unequally, the number of random ones that would be as precise."""

    @classmethod
    def measured(
        cls,
        value: float,
        labels: float,
        per_class: Mapping[str, ClassResult] | None = None,
        units: Units | None = None,
    ) -> Self:
        if units:  # Absolute errors vary by about as much as their mean.
            factor = 1 + _ERRORS / sqrt(labels)
            interval = 1 - (1 - value) * factor, 1 - (1 - value) / factor
            return cls(value, interval, labels=round(labels), units=units)
        chance = _ERRORS * sqrt(0.25 / labels)
        interval = max(value - chance, 0.0), min(value + chance, 1.0)
        return cls(value, interval, per_class or {}, labels=round(labels))

    def with_labels_worth(self, worth: float) -> "Quality":
        """With the interval that so many random labels would give."""
        of_number = Quality.measured(self.value, worth, units=self.units).interval
        return replace(self, interval=of_number if self.units else _wilson(self.value, worth), worth=worth)

    @property
    def beats_guessing(self) -> bool | None:
        """Of a measurement. None if its interval leaves that open."""
        if self.units:
            guess, cap = 1 - (self.units.guess or 0) / self.units.spread, 0.0
        else:
            guess, cap = max((found.share for found in self.per_class.values()), default=1), _UNEVEN
        return True if self.interval[0] > guess else False if self.interval[1] <= min(guess, cap) else None

    @property
    def accuracy(self) -> float | None:
        return None if self.units else self.value

    @property
    def errors(self) -> ErrorFigures | None:
        if (units := self.units) is None:
            return None
        most, least = map(self.figure, self.interval)
        return ErrorFigures(self.figure(self.value), (least, most), units.bias, units.guess, units.unit)

    @property
    def measure(self) -> str:
        """What its figures are called."""
        return "error" if self.units else "accuracy"

    @property
    def worsened(self) -> str:
        return "risen" if self.units else "fallen"

    @property
    def context(self) -> str:
        """What a number's error is to be read beside. Empty for classes."""
        if not self.units or self.units.guess is None:
            return ""
        unit, bias = self.units.unit, self.units.bias
        told = "" if bias is None else f"the bias is {quantity(bias, unit, signed=True)}, and "
        return f"{told}guessing errs by {quantity(self.units.guess, unit)}"

    def on_scale_of(self, other: "Quality") -> "Quality":
        """Skills compare only if they are shares of one spread, and each model has its own."""
        if not (self.units and other.units):
            return self
        spread = other.units.spread
        value, low, high = (1 - self.figure(each) / spread for each in (self.value, *self.interval))
        return replace(self, value=value, interval=(low, high), units=replace(self.units, spread=spread))

    def figure(self, value: float) -> float:
        """Any value on its scale, as people are shown it."""
        return (1 - value) * self.units.spread if self.units else value

    def show(self, value: float | None = None, digits: int = 0) -> str:
        """The same in words, by default of its own value. `digits` are a percentage's."""
        figure = self.figure(self.value if value is None else value)
        return quantity(figure, self.units.unit) if self.units else f"{figure:.{digits}%}"

    def show_interval(self, digits: int = 0) -> str:
        return " to ".join(self.show(end, digits) for end in sorted(self.interval, key=self.figure))

    def show_ends(self) -> str:
        """The interval without its unit, to stand beside the value."""
        ends = sorted(map(self.figure, self.interval))
        return " to ".join(quantity(end) if self.units else f"{100 * end:.0f}" for end in ends)

    def show_with_interval(self, digits: int = 0) -> str:
        return f"{self.show(digits=digits)} ({self.show_ends()})"

    def show_step(self, step: float, digits: int = 1) -> str:
        """The size of a difference between two values."""
        return self.show(1 - abs(step)) if self.units else f"{abs(100 * step):.{digits}f} points"

    @property
    def balanced(self) -> float | None:
        """The mean recall of the classes that are there."""
        recalls = [
            found.recall for found in self.per_class.values() if found.recall is not None and found.share
        ]
        return round(fmean(recalls), 4) if recalls else None

    @property
    def class_intervals(self) -> dict[str, ClassIntervals]:
        """An estimate cannot tell in which class the errors lie, so all that it allows may be in any."""
        labels, errors, found = self.worth or self.labels, 1 - self.interval[0], {}
        for name, (share, recall, precision) in self.per_class.items():
            predicted = share * (recall or 0) / precision if precision else 0.0
            if labels:
                shares = _wilson(share, labels)
                recalls = _wilson(recall or 0, labels * share)
                precisions = _wilson(precision or 0, labels * predicted)
            else:
                centre = predicted or share
                shares = min(max(centre - errors, 0), share), max(min(centre + errors, 1), share)
                right = 1 - errors / predicted if predicted > errors else 0.0
                least = predicted / (predicted + errors) if right else 0.0
                recalls = round(min(least, recall or 0), 4), 1.0
                precisions = round(min(right, precision or 0), 4), 1.0
            found[name] = ClassIntervals(
                shares, None if recall is None else recalls, None if precision is None else precisions
            )
        return found

    @property
    def balanced_interval(self) -> Interval | None:
        recalls = [
            one.recall
            for name, one in self.class_intervals.items()
            if one.recall and self.per_class[name].share
        ]
        return (fmean(low for low, _ in recalls), fmean(high for _, high in recalls)) if recalls else None

    @property
    def weakest(self) -> str | None:
        """The class whose recall is known to lie below that of all others, if one is."""
        recalls = {name: found.recall for name, found in self.class_intervals.items() if found.recall}
        if len(recalls) < 2:
            return None
        name = min(recalls, key=recalls.__getitem__)
        highest = recalls.pop(name)[1]
        return name if highest < min(low for low, _ in recalls.values()) else None

    @property
    def named_figures(self) -> NamedFigures:
        """`per_class`, for JSON that others read."""
        return {name: found._asdict() for name, found in self.per_class.items()}


def _wilson(share: float, labels: float) -> Interval:
    centre = share * labels + _ERRORS**2 / 2
    reach = _ERRORS * sqrt(labels * max(share * (1 - share), 0) + _ERRORS**2 / 4)
    low, high = (round((centre + side * reach) / (labels + _ERRORS**2), 4) for side in (-1, 1))
    return min(low, share), max(high, share)
