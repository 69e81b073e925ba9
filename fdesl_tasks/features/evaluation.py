"""Measures predictions against labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.features.figures import PerClass, rounded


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
