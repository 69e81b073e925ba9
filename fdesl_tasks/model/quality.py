"""How good a model's or a day's predictions are, whether labels have measured that or it is estimated."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import sqrt
from statistics import fmean
from typing import NamedTuple, Self

# How many standard errors of a measurement may be put down to chance.
_ERRORS = 2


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


PerClass = dict[str, ClassResult]
NamedFigures = dict[str, dict[str, float | None]]


@dataclass(frozen=True)
class Quality:
    """The one record of quality that the gate, the health rules and the pages read."""

    value: float
    """The target's own measure. For classes it is the accuracy."""
    interval: tuple[float, float]
    per_class: Mapping[str, ClassResult] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()
    """Why the predictions should not be relied on."""
    labels: int | None = None
    """How many labels measured it. None for an estimate."""

    @classmethod
    def measured(cls, value: float, labels: int, per_class: Mapping[str, ClassResult] | None = None) -> Self:
        chance = _ERRORS * sqrt(0.25 / labels)
        return cls(value, (max(value - chance, 0.0), min(value + chance, 1.0)), per_class or {}, (), labels)

    @property
    def balanced(self) -> float | None:
        """The mean recall of the classes that are there."""
        recalls = [
            found.recall for found in self.per_class.values() if found.recall is not None and found.share
        ]
        return round(fmean(recalls), 4) if recalls else None

    @property
    def named_figures(self) -> NamedFigures:
        """`per_class`, for JSON that others read."""
        return {name: found._asdict() for name, found in self.per_class.items()}
