"""What every fitted estimator can do: predict, describe itself, and be saved or exported."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fdesl_tasks.errors import FdeslError, InputError, TrainingError
from fdesl_tasks.learning import devices, frames
from fdesl_tasks.learning.accuracy import Baseline
from fdesl_tasks.learning.arrays import estimated_rows
from fdesl_tasks.learning.columns import ModelColumns
from fdesl_tasks.learning.estimation import Estimate, estimator_of
from fdesl_tasks.learning.fitted import FittedModel, ModelSummary
from fdesl_tasks.learning.history import TimedRows
from fdesl_tasks.learning.refinement.labelled import LabelledRows, pooled, read_current, read_labelled
from fdesl_tasks.learning.refinement.refining import refine
from fdesl_tasks.learning.refinement.selection import choose_rows
from fdesl_tasks.model.blueprint import Floats, Indices, Mixture, Network
from fdesl_tasks.model.stays import stays_of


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

    id_column: str | None
    time_column: str | None

    def predict_proba(self, rows: frames.Frame) -> Floats:
        """Gives [rows, classes]. Columns match by name: extras are ignored, absent ones are no reading."""
        timed, persistence = self._checked(rows), self._fitted.persistence
        coded = self._columns.coded(self._with_context(timed), "rows", InputError)
        probabilities = self._fitted.predict_proba(coded)
        return persistence.decoded(probabilities, timed.sequences) if persistence else probabilities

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
        return estimator_of(self._fitted).estimate(coded, self._fitted.predict_proba(coded))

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
        columns, pool = self._columns, self._checked(rows)
        given, rows = rows, self._with_context(pool)
        known = [columns.readings(rows.iloc[:0], "rows", InputError)]
        if not isinstance(count, Integral) or count < 0:
            raise InputError(f"The number of rows to label must be a whole number, 0 or more, not {count!r}.")
        if labelled is not None:
            labelled = self._among(labelled, given, "labelled", InputError)
            known.append(columns.readings(labelled, "labelled", InputError))
        if earlier := self._labelled():
            known.append(earlier.readings)
        with devices.one_thread():
            return choose_rows(self._fitted.probabilities, columns, rows, count, np.vstack(known))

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
        rows = self._among(rows, current if drawn_from is None else drawn_from, "rows")
        labelled = read_labelled(rows, labels, self._columns, self.classes_.tolist())
        if earlier := self._labelled():
            labelled = pooled(earlier, labelled)
        unlabelled, origin = (
            read_current(None if each is None else self._among(each, None, what), self._columns, what)
            for what, each in (("current", current), ("drawn_from", drawn_from))
        )
        refined = copy.copy(self)
        with devices.one_thread():
            refined._adopt(refine(self._fitted.carried, labelled, unlabelled, origin), self.device_)
        return refined

    def summary(self) -> dict[str, Any]:
        """Describes the model and its training in plain JSON, for the model card."""
        check_is_fitted(self)
        return copy.deepcopy(dict(self._fitted.summary))

    def to_onnx_bytes(self, row_recipe: Mapping[str, Any] | None = None) -> bytes:
        """Gives the model as one ONNX file, with filling, scaling and projection inside. It holds no row."""
        check_is_fitted(self)
        with devices.one_thread():
            return self._fitted.to_onnx_bytes(row_recipe)

    def to_onnx(self, path: str | PathLike[str], row_recipe: Mapping[str, Any] | None = None) -> None:
        """Writes `to_onnx_bytes` to a file."""
        Path(path).write_bytes(self.to_onnx_bytes(row_recipe))

    def to_bytes(self) -> bytes:
        """Gives one safetensors blob, which `load_model` reads."""
        self.summary()  # which completes it
        return replace(self._fitted, parameters=self._saved_parameters()).to_bytes()

    def _saved_parameters(self) -> dict[str, Any]:
        seed = self._fitted.summary["random_state"]
        keys = {
            name: key for name in ("id_column", "time_column") if (key := getattr(self, name)) is not None
        }
        return {"random_state": seed, "device": self.device, "max_rows": int(self.max_rows), **keys}

    def _labelled(self) -> LabelledRows | None:
        if (refinement := self._fitted.refinement) is None:
            return None
        count = self._fitted.summary["refinement"]["labels"]
        return LabelledRows(*refinement.labelled, tuple(self._fitted.classes), count)

    def _timed(self, rows: frames.Frame, what: str, error: type[FdeslError] = TrainingError) -> TimedRows:
        return TimedRows.of(rows, self.id_column, self.time_column, what, error)

    def _checked(self, rows: frames.Frame) -> TimedRows:
        check_is_fitted(self)
        timed, names = self._timed(rows, "rows", InputError), self._fitted.own_names
        if set(names).isdisjoint(frames.column_names(timed.features, "rows", InputError)):
            raise InputError(f"The rows have none of the model's {len(names)} columns, such as {names[0]!r}.")
        return timed

    def _with_context(
        self, rows: TimedRows, what: str = "rows", error: type[FdeslError] = InputError
    ) -> pd.DataFrame:
        if (persistence := self._fitted.persistence) is None:
            return rows.features
        names = [self._fitted.feature_names[at] for at in persistence.columns]
        return rows.with_context(persistence, names, what, error)

    def _among(
        self,
        rows: frames.Frame,
        others: frames.Frame | None,
        what: str,
        error: type[FdeslError] = TrainingError,
    ) -> pd.DataFrame:
        """A few rows with their context, for which their neighbours are found among the `others`."""
        own = frames.as_pandas(rows, what, error)
        timed, count = self._timed(own, what, error), len(own)
        if others is not None and self._fitted.persistence and self.time_column is not None:
            both = self._timed(pd.concat([own, frames.as_pandas(others, what, error)]), what, error)
            is_again = pd.MultiIndex.from_arrays([both.ids, both.seconds]).duplicated()
            timed = both[np.flatnonzero(~is_again | (np.arange(len(is_again)) < count))]
        return self._with_context(timed, what, error).iloc[:count]

    def _adopt(self, fitted: FittedModel, device: str) -> None:
        """Sets the fitted state, after training and after loading alike."""
        self._fitted = fitted
        self._columns = ModelColumns(fitted.feature_names, fitted.words)
        self.feature_names_in_ = np.array(fitted.own_names, dtype=object)
        self.categories_ = self._columns.categories
        self.n_features_in_ = len(fitted.own_names)
        self.classes_ = frames.class_array(fitted.classes)
        self.estimated_accuracy_ = fitted.summary["estimated_accuracy"]
        low, high = fitted.summary["accuracy_interval"]
        self.accuracy_interval_ = low, high
        self.device_ = device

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
        summary: ModelSummary = {
            "method": method,
            "random_state": None if self.random_state is None else int(self.random_state),
            "device": device,
            "classes": classes.tolist(),
            "parameters": sum(layer.weight.size + layer.bias.size for layer in layers),
            "estimated_accuracy": baseline.accuracy,
            "accuracy_interval": [baseline.low, baseline.high],
            "rows": rows,
        }
        if columns.categories:
            summary["known_words"] = columns.known_words()
        return summary
