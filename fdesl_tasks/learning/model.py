"""What every fitted estimator can do: predict, describe itself, and be saved or exported."""

import copy
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fdesl_tasks.errors import InputError
from fdesl_tasks.learning import archive, frames, inference
from fdesl_tasks.learning.estimation import Estimate
from fdesl_tasks.learning.estimation.accuracy import Baseline
from fdesl_tasks.learning.estimation.estimator import estimated_rows
from fdesl_tasks.learning.estimation.loading import estimator_of
from fdesl_tasks.serving import export
from fdesl_tasks.serving.blueprint import Expert, Floats, Mixture


class Model(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The base of both estimators.

    Attributes:
        classes_: The class of each column of `predict_proba`.
        feature_names_in_: The columns that the model reads, in the order of its ONNX input.
        estimated_accuracy_: The accuracy to expect, from 0 to 1.
        accuracy_interval_: The low and high ends of that estimate.
        device_: "cpu" or "cuda", where the model was trained. A loaded model has "cpu".
    """

    def predict_proba(self, rows: pd.DataFrame) -> Floats:
        """Gives [rows, classes]. Columns match by name: extras are ignored, absent ones are no reading."""
        readings = self._readings(rows)
        return inference.probabilities(self._mixture, readings)

    def predict(self, rows: pd.DataFrame) -> NDArray[Any]:
        """Gives the most probable class of each row."""
        codes: NDArray[np.intp] = self.predict_proba(rows).argmax(axis=1)
        return self.classes_[codes]

    def estimate(self, rows: pd.DataFrame) -> Estimate:
        """Estimates the quality of `predict` on these rows, without their labels.

        Raises:
            InputError: If there are no rows, or they have none of the model's columns.
        """
        frames.column_names(rows, "rows", InputError)
        sample = rows.iloc[estimated_rows(len(rows))]
        readings = self._readings(sample)
        return self._estimator.estimate(readings, self.predict_proba(sample))

    def summary(self) -> dict[str, Any]:
        """Describes the model and its training in plain JSON, for the model card."""
        check_is_fitted(self)
        return copy.deepcopy(self._summary)

    def to_onnx_bytes(self, row_recipe: Mapping[str, Any] | None = None) -> bytes:
        """Gives the model as one ONNX file, with filling, scaling and projection inside the graph."""
        check_is_fitted(self)
        names, classes = self.feature_names_in_.tolist(), self.classes_.tolist()
        return export.to_onnx_bytes(self._mixture, names, classes, row_recipe)

    def to_onnx(self, path: str | PathLike[str], row_recipe: Mapping[str, Any] | None = None) -> None:
        """Writes `to_onnx_bytes` to a file."""
        Path(path).write_bytes(self.to_onnx_bytes(row_recipe))

    def to_bytes(self) -> bytes:
        """Gives one safetensors blob, which `load_model` reads."""
        facts = {
            "summary": self.summary(),
            "parameters": self._saved_parameters(),
            "feature_names": self.feature_names_in_.tolist(),
        }
        return archive.pack(archive.Archive(self._mixture, facts, self._extras))

    @classmethod
    def from_archive(cls, saved: archive.Archive) -> Self:
        """Rebuilds a fitted model on the CPU."""
        model = cls(**saved.facts["parameters"])
        model._adopt(saved.mixture, saved.facts["feature_names"], saved.facts["summary"], saved.extras, "cpu")
        return model

    def _saved_parameters(self) -> dict[str, Any]:
        return {"random_state": self._summary["random_state"], "device": self.device}

    def _readings(self, rows: pd.DataFrame) -> Floats:
        check_is_fitted(self)
        names = self.feature_names_in_.tolist()
        if set(names).isdisjoint(frames.column_names(rows, "rows", InputError)):
            raise InputError(f"The rows have none of the model's {len(names)} columns, such as {names[0]!r}.")
        return frames.readings(rows, names, "rows", InputError)

    def _adopt(
        self,
        mixture: Mixture,
        names: Sequence[str],
        summary: dict[str, Any],
        extras: dict[str, Any],
        device: str,
    ) -> None:
        """Sets the fitted state, after training and after loading alike."""
        self._mixture = mixture
        self._summary = summary
        self._extras = extras
        self._estimator = estimator_of(
            archive.Archive(mixture, {"summary": summary, "feature_names": names}, extras)
        )
        self.feature_names_in_ = np.array(names, dtype=object)
        self.n_features_in_ = len(names)
        self.classes_ = frames.class_array(summary["classes"])
        self.estimated_accuracy_: float = summary["estimated_accuracy"]
        low, high = summary["accuracy_interval"]
        self.accuracy_interval_: tuple[float, float] = (low, high)
        self.device_ = device

    def _common_facts(
        self, method: str, classes: NDArray[Any], mixture: Mixture, estimate: Baseline, device: torch.device
    ) -> dict[str, Any]:
        layers = [layer for part in mixture if isinstance(part, Expert) for layer in part.layers]
        return {
            "method": method,
            "random_state": None if self.random_state is None else int(self.random_state),
            "device": device.type,
            "classes": classes.tolist(),
            "parameters": sum(layer.weight.size + layer.bias.size for layer in layers),
            "estimated_accuracy": estimate.accuracy,
            "accuracy_interval": [estimate.low, estimate.high],
        }
