"""What a stream predicts. The pipeline handles labels and predictions through this seam."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.model.quality import ClassResult, Quality

Labels = NDArray[Any]
"""A label, or a prediction, for each row."""


class Target(Protocol):
    def labels(self, column: pl.Series) -> Labels:
        """A stored column of labels or predictions, as learners and `losses` take it."""

    def predictions(self, names: Sequence[Any], answers: NDArray[np.float32]) -> Labels:
        """From a model's `answers` [rows, outputs], and the `names` of its outputs."""

    def scores(self, names: Sequence[Any], answers: NDArray[np.float32]) -> list[pl.Series]:
        """The columns of a score file, from `prediction` on."""

    def losses(self, truth: Labels, predicted: Labels) -> NDArray[np.float64]:
        """How wrong each prediction is. 0 is right."""

    def measure(
        self, truth: Labels, predicted: Labels, weights: NDArray[np.float64] | None = None
    ) -> Quality:
        """A row stands for as many as its weight."""


class ClassTarget(Target):
    """A label is the name of a class, and a prediction is right or wrong."""

    def labels(self, column: pl.Series) -> Labels:
        return np.array(column.to_list(), np.str_)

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
