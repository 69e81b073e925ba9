"""How well each class is predicted, whether measured by labels or estimated."""

from statistics import fmean
from typing import NamedTuple


class ClassResult(NamedTuple):
    """A tuple, so that a ledger of many days and classes stays small."""

    share: float
    """Of the rows, those that are of this class."""
    recall: float | None
    """Of those, the share that is predicted so. None if there are none."""
    precision: float | None
    """Of the rows predicted so, the share that is right. None if there are none."""


PerClass = dict[str, ClassResult]
NamedFigures = dict[str, dict[str, float | None]]


def named(per_class: PerClass) -> NamedFigures:
    """For JSON that others read."""
    return {name: found._asdict() for name, found in per_class.items()}


def balanced_accuracy(per_class: PerClass) -> float | None:
    """The mean recall of the classes that are there."""
    recalls = [found.recall for found in per_class.values() if found.recall is not None and found.share]
    return round(fmean(recalls), 4) if recalls else None


def rounded(share: float, recall: float | None, precision: float | None) -> ClassResult:
    recall, precision = (None if x is None or x != x else round(float(x), 4) for x in (recall, precision))
    return ClassResult(round(float(share), 4), recall, precision)
