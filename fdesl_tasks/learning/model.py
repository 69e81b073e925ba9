"""What every fitted estimator can do: predict, describe itself, and be saved or exported."""

import copy
from collections.abc import Mapping
from numbers import Integral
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
from fdesl_tasks.learning import archive, devices, frames
from fdesl_tasks.learning.columns import Columns
from fdesl_tasks.learning.estimation import Estimate
from fdesl_tasks.learning.estimation.accuracy import Baseline
from fdesl_tasks.learning.estimation.estimator import estimated_rows
from fdesl_tasks.learning.estimation.loading import carried_baseline, estimator_of
from fdesl_tasks.learning.refinement.arithmetic import corrected
from fdesl_tasks.learning.refinement.distilling import without_rows
from fdesl_tasks.learning.refinement.labelled import LabelledRows, pooled, read_current, read_labelled
from fdesl_tasks.learning.refinement.records import Correction
from fdesl_tasks.learning.refinement.refining import Carried, refine
from fdesl_tasks.learning.refinement.selection import choose_rows
from fdesl_tasks.model import export, forward
from fdesl_tasks.model.blueprint import Corrector, Floats, Indices, Mixture, Network


class Model(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The base of both estimators.

    Attributes:
        classes_: The class of each column of `predict_proba`.
        feature_names_in_: The columns that the model reads, in the order of its ONNX input.
        categories_: Those of them that hold words.
        estimated_accuracy_: The accuracy to expect, from 0 to 1.
        accuracy_interval_: The low and high ends of that estimate.
        device_: "cpu" or "cuda", where the model was trained. A loaded model has "cpu".
    """

    def predict_proba(self, rows: frames.Frame) -> Floats:
        """Gives [rows, classes]. Columns match by name: extras are ignored, absent ones are no reading."""
        rows = self._checked(rows)
        return self._probabilities(self._columns.readings(rows, "rows", InputError))

    def predict(self, rows: frames.Frame) -> NDArray[Any]:
        """Gives the most probable class of each row."""
        codes: NDArray[np.intp] = self.predict_proba(rows).argmax(axis=1)
        return self.classes_[codes]

    def estimate(self, rows: frames.Frame) -> Estimate:
        """Estimates the quality of `predict` on these rows, without their labels.

        Raises:
            InputError: If there are no rows, or they have none of the model's columns.
        """
        rows = self._checked(rows)
        sample = rows.iloc[estimated_rows(len(rows))]
        return self._estimator.estimate(
            self._columns.coded(sample, "rows", InputError), self.predict_proba(sample)
        )

    def rows_to_label(
        self, rows: frames.Frame, count: int = 50, *, labelled: frames.Frame | None = None
    ) -> Indices:
        """Gives the positions in `rows` of the `count` rows whose labels would teach most, best first.

        Args:
            labelled: Rows that were asked for before, so that this request looks elsewhere.
                Those that the model was refined with count without being passed.

        Raises:
            InputError: If `count` is not a number of rows, or the rows have none of the model's columns.
        """
        rows, columns = self._checked(rows), self._columns
        known = [columns.readings(rows.iloc[:0], "rows", InputError)]
        if not isinstance(count, Integral) or count < 0:
            raise InputError(f"The number of rows to label must be a whole number, 0 or more, not {count!r}.")
        if labelled is not None:
            labelled = frames.as_pandas(labelled, "labelled", InputError)
            known.append(columns.readings(labelled, "labelled", InputError))
        if earlier := self._labelled():
            known.append(earlier.readings)
        with devices.one_thread():
            return choose_rows(self._probabilities, columns, rows, count, np.vstack(known))

    def refine(
        self,
        rows: frames.Frame,
        labels: frames.Labels,
        *,
        current: frames.Frame | None = None,
        drawn_from: frames.Frame | None = None,
    ) -> Self:
        """Gives a new model that is corrected by labels, as far as they earn it. This one is unchanged.

        Refining a refined model pools its labels with these.

        Args:
            rows, labels: One or more, matched by position. Labels may leave classes out, or name new ones.
            current: Unlabelled rows like those to be scored. The accuracy is estimated for them.
                Without them the labelled rows stand in, which is fair only if those were drawn at random.
            drawn_from: The rows among which `rows` were chosen, if those are not `current`. Labels that
                are seen to be a fair sample of some rows may change more.

        Raises:
            TrainingError: If the rows or labels do not fit the model.
        """
        check_is_fitted(self)
        labelled = read_labelled(
            frames.as_pandas(rows, "rows"), labels, self._columns, self.classes_.tolist()
        )
        if earlier := self._labelled():
            labelled = pooled(earlier, labelled)
        unlabelled = read_current(current, self._columns, "current")
        origin = read_current(drawn_from, self._columns, "drawn_from")
        baseline = carried_baseline(self._extras) if self._correction else self._estimator.baseline
        carried = Carried(self._mixture, self._mixture_classes.tolist(), baseline, self._extras.get("judges"))
        with devices.one_thread():
            refinement = refine(carried, labelled, unlabelled, origin)

        vouching = refinement.vouching
        extras = {name: extra for name, extra in self._extras.items() if name != "carried_accuracy"} | {
            "correction": refinement.corrector,
            "audit": vouching.audit,
            "baseline": vouching.vouched,
            "carried_baseline": baseline,
            "credit": vouching.credit,
            "relevance": vouching.vicinity.relevance,
            "labelled": (labelled.readings, labelled.codes),
        }
        refined = copy.copy(self)
        summary = self._summary | refinement.facts()
        refined._adopt(self._mixture, self._columns, summary, extras, self.device_)
        return refined

    def summary(self) -> dict[str, Any]:
        """Describes the model and its training in plain JSON, for the model card."""
        check_is_fitted(self)
        return copy.deepcopy(self._summary)

    def to_onnx_bytes(self, row_recipe: Mapping[str, Any] | None = None) -> bytes:
        """Gives the model as one ONNX file, with filling, scaling and projection inside. It holds no row."""
        check_is_fitted(self)
        names, classes = self.feature_names_in_.tolist(), self.classes_.tolist()
        corrector = self._correction
        if isinstance(corrector, Correction):
            with devices.one_thread():
                corrector = without_rows(corrector, self._mixture, self._extras["labelled"][0])
        return export.to_onnx_bytes(self._mixture, names, classes, row_recipe, corrector, self._columns.words)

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
        columns = Columns(saved.facts["feature_names"], saved.extras.get("words"))
        model._adopt(saved.mixture, columns, saved.facts["summary"], saved.extras, "cpu")
        return model

    def _saved_parameters(self) -> dict[str, Any]:
        return {
            "random_state": self._summary["random_state"],
            "device": self.device,
            "max_rows": int(self.max_rows),
        }

    def _probabilities(self, readings: Floats) -> Floats:
        if isinstance(self._correction, Correction):
            return corrected(self._correction, readings, forward.probabilities(self._mixture, readings))
        return forward.probabilities(self._mixture, readings, self._correction)

    def _labelled(self) -> LabelledRows | None:
        if self._correction is None:
            return None
        readings, codes = self._extras["labelled"]
        return LabelledRows(
            readings, codes, tuple(self._summary["classes"]), self._summary["refinement"]["labels"]
        )

    def _checked(self, rows: frames.Frame) -> pd.DataFrame:
        check_is_fitted(self)
        rows, names = frames.as_pandas(rows, "rows", InputError), self._columns.names
        if set(names).isdisjoint(frames.column_names(rows, "rows", InputError)):
            raise InputError(f"The rows have none of the model's {len(names)} columns, such as {names[0]!r}.")
        return rows

    def _adopt(
        self,
        mixture: Mixture,
        columns: Columns,
        summary: dict[str, Any],
        extras: dict[str, Any],
        device: str,
    ) -> None:
        """Sets the fitted state, after training and after loading alike."""
        names = columns.names
        if columns.words is not None:
            summary, extras = summary | columns.facts(), extras | {"words": columns.words}
        self._mixture = mixture
        self._columns = columns
        self._summary = summary
        self._extras = extras
        self._estimator = estimator_of(
            archive.Archive(mixture, {"summary": summary, "feature_names": names}, extras)
        )
        self.feature_names_in_ = np.array(names, dtype=object)
        self.categories_ = columns.categories
        self.n_features_in_ = len(names)
        self.classes_ = frames.class_array(summary["classes"])
        self._correction: Corrector | Correction | None = extras.get("correction")
        self._mixture_classes = self.classes_
        if self._correction is not None:
            self._mixture_classes = self.classes_[self._correction.placement.argmax(axis=1)]
        self.estimated_accuracy_: float = summary["estimated_accuracy"]
        low, high = summary["accuracy_interval"]
        self.accuracy_interval_: tuple[float, float] = (low, high)
        self.device_ = device

    def _common_facts(
        self, method: str, classes: NDArray[Any], mixture: Mixture, estimate: Baseline, device: torch.device
    ) -> dict[str, Any]:
        layers = [layer for part in mixture if isinstance(part, Network) for layer in part.layers]
        return {
            "method": method,
            "random_state": None if self.random_state is None else int(self.random_state),
            "device": device.type,
            "classes": classes.tolist(),
            "parameters": sum(layer.weight.size + layer.bias.size for layer in layers),
            "estimated_accuracy": estimate.accuracy,
            "accuracy_interval": [estimate.low, estimate.high],
        }
