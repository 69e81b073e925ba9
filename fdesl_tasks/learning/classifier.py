"""What both classifiers can do once they are fitted."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from fdesl_tasks.errors import InputError
from fdesl_tasks.learning import frames
from fdesl_tasks.learning.accuracy import Baseline
from fdesl_tasks.learning.arrays import estimated_rows
from fdesl_tasks.learning.columns import ModelColumns
from fdesl_tasks.learning.estimation import Estimate, estimator_of
from fdesl_tasks.learning.fitted import FittedModel, ModelSummary
from fdesl_tasks.learning.model import Model
from fdesl_tasks.learning.refinement.labelled import LabelledRows, pooled, read_labelled
from fdesl_tasks.learning.refinement.refining import refine
from fdesl_tasks.model.blueprint import Floats, Mixture, Network
from fdesl_tasks.model.stays import stays_of


class Classifier(ClassifierMixin, Model):  # type: ignore[misc]
    """A model of classes.

    Attributes:
        classes_: The class of each column of `predict_proba`.
        estimated_accuracy_: The accuracy to expect, from 0 to 1.
        accuracy_interval_: The low and high ends of that estimate.
    """

    _fitted: FittedModel

    def predict_proba(self, rows: frames.Frame) -> Floats:
        """Gives [rows, classes]. Columns match by name: extras are ignored, absent ones are no reading."""
        return self.answers(rows)

    def answers(self, rows: frames.Frame) -> Floats:
        alone, persistence = super().answers(rows), self._fitted.persistence
        return persistence.decoded(alone, self._checked(rows).sequences) if persistence else alone

    def predict(self, rows: frames.Frame) -> NDArray[Any]:
        """Gives the most probable class of each row."""
        codes: NDArray[np.intp] = self.predict_proba(rows).argmax(axis=1)
        return self.classes_[codes]

    def stays(self, rows: frames.Frame) -> pd.DataFrame:
        """Gives each id's runs of one predicted class: id, prediction, start, end, seconds and confidence.

        `start` and `end` are the times of a stay's first and last row.

        Raises:
            InputError: If the estimator has no `time_column`.
        """
        if self.time_column is None:
            raise InputError("Stays need each row's time. Give the estimator a `time_column`, and fit it.")
        rows = frames.as_pandas(rows, "rows", InputError)
        probabilities, timed = self.predict_proba(rows), self._checked(rows)
        scores = {
            "id": pl.Series(timed.ids).replace(-1, None),
            **dict.fromkeys(("start", "end"), pl.Series(timed.seconds, nan_to_null=True)),
            **dict.fromkeys(("first", "last"), np.arange(len(rows))),
            "rows": np.ones(len(rows), int),
            "prediction": probabilities.argmax(axis=1),
            "confidence": probabilities.max(axis=1),
        }
        persistence = self._fitted.persistence
        found = stays_of(pl.DataFrame(scores), persistence.longest_gap_seconds if persistence else None)
        first, last = (rows.iloc[found[end].to_numpy()].reset_index(drop=True) for end in ("first", "last"))
        return pd.DataFrame(
            {
                "id": None if self.id_column is None else first[self.id_column],
                "prediction": self.classes_[found["prediction"].to_numpy()],
                "start": first[self.time_column],
                "end": last[self.time_column],
                "seconds": found["seconds"].to_numpy(),
                "confidence": found["confidence"].to_numpy(),
            }
        )

    def estimate(self, rows: frames.Frame) -> Estimate:
        """Estimates the quality of `predict` on these rows, without their labels.

        Raises:
            InputError: If there are no rows, or they have none of the model's columns.
        """
        rows = self._with_context(self._checked(rows))
        coded = self._columns.coded(rows.iloc[estimated_rows(len(rows))], "rows", InputError)
        return estimator_of(self._fitted).estimate(coded, self._fitted.answers(coded))

    def _refined(
        self, rows: pd.DataFrame, labels: frames.Labels, current: Floats, drawn_from: Floats
    ) -> FittedModel:
        fitted = self._fitted
        labelled = read_labelled(rows, labels, self._columns, self.classes_.tolist())
        if fitted.refinement:
            count = fitted.summary["refinement"]["labels"]
            labelled = pooled(
                LabelledRows(*fitted.refinement.labelled, tuple(fitted.classes), count), labelled
            )
        return refine(fitted.carried, labelled, current, drawn_from)

    def _adopt(self, fitted: FittedModel, device: str) -> None:
        super()._adopt(fitted, device)
        self.classes_ = frames.class_array(fitted.classes)
        self.estimated_accuracy_ = fitted.summary["estimated_accuracy"]
        low, high = fitted.summary["accuracy_interval"]
        self.accuracy_interval_ = low, high

    def _common_summary(
        self,
        method: str,
        classes: NDArray[Any],
        columns: ModelColumns,
        mixture: Mixture,
        baseline: Baseline,
        device: str,
        rows: dict[str, int],
    ) -> ModelSummary:
        layers = [layer for part in mixture if isinstance(part, Network) for layer in part.layers]
        summary: ModelSummary = self._training_summary(method, columns, device, rows) | {
            "classes": classes.tolist(),
            "parameters": sum(layer.weight.size + layer.bias.size for layer in layers),
            "estimated_accuracy": baseline.accuracy,
            "accuracy_interval": [baseline.low, baseline.high],
        }
        return summary
