"""What every fitted estimator can do: ask for labels, learn from them, and be saved or exported."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fdesl_tasks.errors import FdeslError, InputError, TrainingError
from fdesl_tasks.learning import devices, frames, tuning
from fdesl_tasks.learning.columns import ModelColumns
from fdesl_tasks.learning.fitted import FittedModel
from fdesl_tasks.learning.history import TimedRows
from fdesl_tasks.learning.refinement.labelled import read_current
from fdesl_tasks.learning.refinement.selection import choose_rows
from fdesl_tasks.learning.regression.fitted import FittedRegression
from fdesl_tasks.model.blueprint import Floats, Indices


class Model(BaseEstimator, ABC):  # type: ignore[misc]
    """The base of all estimators.

    Args:
        random_state: The same seed gives the same model.
        device: "auto", "cuda" or "cpu".
        max_rows: More labelled rows are sampled.
        id_column, time_column: The columns that say of which thing each row is, and when. They are no
            features, and every frame must have them. Each id's history is used if labels show it to help.

    Attributes:
        feature_names_in_: The columns that the model reads, in the order of its ONNX input.
        categories_: Those of them that hold words.
        device_: "cpu" or "cuda", where the model was trained. A loaded model has "cpu".
    """

    _fitted: FittedModel | FittedRegression

    def __init__(
        self,
        *,
        random_state: int | None = None,
        device: str = "auto",
        max_rows: int = tuning.MAX_ROWS,
        id_column: str | None = None,
        time_column: str | None = None,
    ) -> None:
        self.random_state = random_state
        self.device = device
        self.max_rows = max_rows
        self.id_column = id_column
        self.time_column = time_column

    @abstractmethod
    def predict(self, rows: frames.Frame) -> NDArray[Any]: ...

    def answers(self, rows: frames.Frame) -> Floats:
        """Gives the exported model's outputs side by side, in the light of each id's other rows.

        Columns match by name: extras are ignored, and absent ones are no reading.
        """
        timed = self._checked(rows)
        return self._fitted.answers(self._columns.coded(self._with_context(timed), "rows", InputError))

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
        if refinement := self._fitted.refinement:
            known.append(refinement.labelled[0])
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
            rows, labels: One or more, matched by position. They may leave classes out, or name new ones.
            current: Unlabelled rows like those to be scored. The quality is estimated for them.
                Without them the labelled rows stand in, which is fair only if those were drawn at random.
            drawn_from: The rows among which `rows` were chosen, if those are not `current`. Labels that
                are seen to be a fair sample of some rows may change more.

        Raises:
            TrainingError: If the rows or labels do not fit the model.
        """
        check_is_fitted(self)
        rows = self._among(rows, current if drawn_from is None else drawn_from, "rows")
        unlabelled, origin = (
            read_current(None if each is None else self._among(each, None, what), self._columns, what)
            for what, each in (("current", current), ("drawn_from", drawn_from))
        )
        refined = copy.copy(self)
        with devices.one_thread():
            refined._adopt(self._refined(rows, labels, unlabelled, origin), self.device_)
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

    @abstractmethod
    def _refined(
        self, rows: pd.DataFrame, labels: frames.Labels, current: Floats, drawn_from: Floats
    ) -> FittedModel | FittedRegression:
        """The carried model, corrected by these labels and any earlier ones."""

    def _begin(self) -> tuple[torch.device, np.random.Generator]:
        """Checks the settings that every fit has."""
        device = devices.choose_device(self.device)
        frames.check_max_rows(self.max_rows)
        return device, np.random.default_rng(self.random_state)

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

    def _adopt(self, fitted: Any, device: str) -> None:
        """Sets the fitted state, after training and after loading alike."""
        self._fitted = fitted
        self._columns = ModelColumns(fitted.feature_names, fitted.words)
        self.feature_names_in_ = np.array(fitted.own_names, dtype=object)
        self.categories_ = self._columns.categories
        self.n_features_in_ = len(fitted.own_names)
        self.device_ = device

    def _training_summary(self, method: str, columns: ModelColumns, device: str, rows: dict[str, int]) -> Any:
        seed = None if self.random_state is None else int(self.random_state)
        words = {"known_words": columns.known_words()} if columns.categories else {}
        return {"method": method, "random_state": seed, "device": device, "rows": rows, **words}
