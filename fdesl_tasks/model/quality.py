"""How good predictions are, whether measured by labels or estimated."""

from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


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


def measure(
    labels: NDArray[Any], predictions: NDArray[Any], weights: NDArray[np.float64] | None = None
) -> tuple[float, PerClass]:
    """The accuracy, and the figures of each class. A row stands for as many as its weight."""
    classes, codes = np.unique(np.concatenate([labels, predictions]).astype(np.str_), return_inverse=True)
    true, predicted = np.split(codes, 2)
    weights = np.ones(true.size) if weights is None else weights
    rows, claimed = (np.bincount(each, weights, classes.size) for each in (true, predicted))
    hits = np.bincount(true, weights * (true == predicted), classes.size)
    with np.errstate(invalid="ignore"):
        figures = zip(rows / rows.sum(), hits / rows, hits / claimed, strict=True)
    return float(hits.sum() / rows.sum()), {
        str(name): rounded(*found) for name, found in zip(classes, figures, strict=True)
    }
