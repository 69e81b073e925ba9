"""The estimators of a number."""

import math
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from fdesl_tasks.errors import InputError, TrainingError
from fdesl_tasks.learning import devices, frames
from fdesl_tasks.learning import tuning as shared
from fdesl_tasks.learning.arrays import has_readings, thinned
from fdesl_tasks.learning.carrying import Adaptive, Given
from fdesl_tasks.learning.columns import ModelColumns
from fdesl_tasks.learning.edm.recipes import Recipe, recipe_of
from fdesl_tasks.learning.edm.regression import loss_named
from fdesl_tasks.learning.history import LearntRows, as_learnt
from fdesl_tasks.learning.model import Model
from fdesl_tasks.learning.regression import tuning
from fdesl_tasks.learning.regression.blending import carry, learn
from fdesl_tasks.learning.regression.fitted import FittedRegression
from fdesl_tasks.learning.regression.learners import Lesson
from fdesl_tasks.learning.regression.refining import refine
from fdesl_tasks.learning.stages import read_sample
from fdesl_tasks.learning.teacher import despite_gaps
from fdesl_tasks.model import forward
from fdesl_tasks.model.blend import Blend
from fdesl_tasks.model.blueprint import Doubles, Floats
from fdesl_tasks.model.target import NORMAL_REACH, ErrorEstimate, NumberTarget, bands

__all__ = ["EDMRegressor", "ErrorEstimate", "Regressor", "SupervisedRegressor"]


class NumberTeacher(Protocol):
    """A fitted regressor."""

    @property
    def feature_names_in_(self) -> Any: ...

    def predict(self, rows: Any, /) -> Any: ...


class Regressor(RegressorMixin, Model):  # type: ignore[misc]
    """A model of a number.

    Attributes:
        estimated_error_: The mean absolute error to expect on the rows that training last saw.
        error_interval_: The low and high ends of that estimate.
    """

    _fitted: FittedRegression

    def predict(self, rows: frames.Frame) -> Doubles:
        """Gives each row's number. Columns match by name: extras are ignored, absent ones are no reading."""
        return self.answers(rows)[:, 0].astype(np.float64)

    def predict_interval(self, rows: frames.Frame) -> Doubles:
        """Gives [rows, 2]: 90% bounds, which widen as rows leave what training covered."""
        return self.answers(rows)[:, 1:].astype(np.float64)

    def estimate(self, rows: frames.Frame) -> ErrorEstimate:
        """Estimates the error of `predict` on these rows, without their labels.

        Raises:
            InputError: If there are no rows, or they have none of the model's columns.
        """
        if not len(answers := self.answers(rows)):
            raise InputError("An estimate needs at least one row.")
        return self._fitted.target.estimate(answers)

    @property
    def target_(self) -> NumberTarget:
        """What the exported file says of its labels and its errors."""
        check_is_fitted(self)
        return self._fitted.target

    def _refined(
        self, rows: pd.DataFrame, labels: frames.Labels, current: Floats, drawn_from: Floats
    ) -> FittedRegression:
        values, readings = (
            frames.numeric_labels(labels, len(rows), to_train=False),
            self._columns.readings(rows, "rows"),
        )
        if not len(values):
            raise TrainingError("Refining needs at least one labelled row, and got none.")
        if not has_readings(readings).any():
            first = self._columns.names[0]
            raise TrainingError(
                f"The labelled rows hold no readings of the model's columns, such as {first!r}."
            )
        return _assessed(refine(self._fitted, readings, values), current if len(current) else readings)

    def _finish(
        self, seen: LearntRows, blend: Blend, columns: ModelColumns, latest: Floats, summary: Any, **more: Any
    ) -> Self:
        fitted = FittedRegression(blend, columns.names, columns.words, summary, **more)
        if seen.persistence and len((persistence := seen.persistence_for(columns.names)).columns):
            summary["history"] = {
                "pace_seconds": persistence.pace_seconds,
                "reach_seconds": persistence.reach_seconds,
            }
            fitted = replace(fitted, persistence=persistence)
        self._adopt(_assessed(fitted, latest), summary["device"])
        return self

    def _adopt(self, fitted: FittedRegression, device: str) -> None:
        super()._adopt(fitted, device)
        self.estimated_error_ = fitted.summary["estimated_error"]
        low, high = fitted.summary["error_interval"]
        self.error_interval_ = low, high


class SupervisedRegressor(Regressor):
    """A blend of linear models, bent ones and boosted trees, weighed on held-out spans of the rows."""

    def fit(self, rows: frames.Frame, labels: frames.Labels, *, label_error: float | None = None) -> Self:
        """Trains on `rows`, oldest first. NaN means no reading, and labels match rows by position.

        If the labels are another model's predictions, `label_error` is its mean absolute error.

        Raises:
            TrainingError: If the rows and labels cannot give a model.
            DeviceError: If the device is "cuda" and there is no GPU.
        """
        (device, rng), inherited = self._begin(), _stated(label_error, "label_error")
        seen, values = _as_learnt({"rows": self._timed(rows, "rows")}, labels, use_history=True)
        most = min(self.max_rows, shared.MOST_ROWS)
        taken, columns, readings, alone, wide, _ = read_sample(
            seen.rows["rows"], bands(values), seen.context, rng, most
        )
        center, scale, targets = _standardised(values[taken])
        learnt, device = devices.train_on(
            device,
            self.device,
            rng,
            lambda rng, device: learn(
                Lesson.of(readings, targets, readings[:0], alone, wide, rng), rng, device
            ),
        )
        summary = self._training_summary(
            "supervised", columns, device.type, {"labelled": len(values), "used": len(taken)}
        )
        blend = _in_units(learnt.blend, center, scale, inherited or 0)
        slack = tuning.CARRIED_SLACK if inherited else tuning.MEASURED_SLACK
        return self._finish(seen, blend, columns, readings, summary | {"shares": learnt.shares}, slack=slack)


class EDMRegressor(Regressor, Adaptive):
    """Carries a regressor from old features to new ones, through unlabelled rows that have both.

    Args:
        loss: Of EDM's networks: "squared" or "epsilon_insensitive". The others are as for `EDMClassifier`.

    Attributes:
        overlap_labels_: The old-space model's number for each row of `evolving`.
        overlap_error_: How far the new space is from the old, on held-out spans of the overlap.
        overlap_held_out_: The positions in `evolving` of rows that training never saw.
    """

    def __init__(
        self,
        *,
        preset: str | Recipe = "default",
        loss: str = "squared",
        half_life: float | None = None,
        random_state: int | None = None,
        device: str = "auto",
        max_rows: int = shared.MAX_ROWS,
        id_column: str | None = None,
        time_column: str | None = None,
    ) -> None:
        self.loss = loss
        super().__init__(
            preset=preset,
            half_life=half_life,
            random_state=random_state,
            device=device,
            max_rows=max_rows,
            id_column=id_column,
            time_column=time_column,
        )

    def fit(
        self,
        previous: frames.Frame,
        labels: frames.Labels,
        *,
        evolving: frames.Frame,
        current: frames.Frame | None = None,
        label_error: float | None = None,
    ) -> Self:
        """Trains on the three stages, as `EDMClassifier.fit` does.

        If the labels are another model's predictions, `label_error` is its mean absolute error.
        """
        return self._fit(
            self._given(previous, evolving, current), labels, _stated(label_error, "label_error") or 0
        )

    def fit_from(
        self,
        model: NumberTeacher,
        *,
        evolving: frames.Frame,
        current: frames.Frame | None = None,
        teacher_error: float | None = None,
    ) -> Self:
        """Carries a regressor that is already fitted across, with no labelled rows. It is left unchanged.

        Args:
            model: Anything with `predict` and `feature_names_in_`.
            teacher_error: Its mean absolute error on rows like the overlap's. Without it, the old
                features are taken to be as far from the truth as the new ones are from them.
        """
        stated = _stated(teacher_error, "teacher_error")
        if hasattr(model, "classes_"):
            raise TrainingError(f"This {type(model).__name__} is a classifier. Use EDMClassifier.")
        given, rows = self._asked(model, evolving, current, "predict")
        answers = despite_gaps(_predictions, model, rows)
        if answers.min() == answers.max():
            raise TrainingError(
                f"The model gives every row of the overlap {answers[0]:g}, so nothing shows what other "
                "values look like. Run old and new side by side for longer."
            )
        summary = self._fit(given, answers, stated)._fitted.summary
        error = summary["overlap_error"] if stated is None else stated
        summary["teacher"] = {"kind": type(model).__name__, "rows": len(rows), "estimated_error": error}
        return self

    def curves(self) -> dict[str, list[float]]:
        """Gives the previous risk, the discrepancy and its terms over training, beside a list of `step`s.

        They are in standard units, in which always naming the median label errs by 1.
        """
        return dict(self.summary()["curves"])

    def _fit(self, given: Given, labels: frames.Labels, label_error: float | None) -> Self:
        """A `label_error` of None is unknown."""
        (device, rng), recipe, loss = self._begin(), recipe_of(self.preset), loss_named(self.loss)
        seen, values = _as_learnt(given, labels, use_history=recipe.competitors)
        stages = self._stages(seen, rng, min(self.max_rows, shared.MOST_ROWS))
        center, scale, targets = _standardised(values[stages.taken])
        work = partial(carry, stages, targets, seen.context, recipe, loss)
        carried, device = devices.train_on(device, self.device, rng, work)

        errors = scale * carried.teacher.error, scale * carried.student.error
        blend = _in_units(
            carried.student.blend, center, scale, errors[0], errors[1] if label_error is None else label_error
        )
        summary = self._training_summary("edm", stages.new, device.type, self._row_counts(seen, stages)) | {
            **self._edm_summary(seen, stages),
            "loss": self.loss,
            "sigma": loss.sigma,
            "previous_error": errors[0],
            "overlap_error": errors[1],
            "teacher_shares": carried.teacher.shares,
            "shares": carried.student.shares,
            "curves": carried.curves,
        }
        order, teacher = seen.orders["evolving"], replace(carried.teacher.blend, center=center, scale=scale)
        with devices.one_thread():
            taught = [
                forward.numbers(teacher, part)[:, 0]
                for part in stages.old.in_chunks(seen.rows["evolving"], "evolving")
            ]
        overlap = np.concatenate(taught, dtype=np.float64)[order.argsort()], np.sort(order[stages.held_out])
        return self._finish(
            seen, blend, stages.new, stages.latest, summary, slack=tuning.CARRIED_SLACK, overlap=overlap
        )

    def _saved_parameters(self) -> dict[str, Any]:
        return super()._saved_parameters() | {"loss": self.loss}

    def _adopt(self, fitted: FittedRegression, device: str) -> None:
        super()._adopt(fitted, device)
        assert fitted.overlap is not None
        self.overlap_labels_, self.overlap_held_out_ = fitted.overlap
        self.overlap_error_ = fitted.summary["overlap_error"]


def _as_learnt(given: Given, labels: frames.Labels, *, use_history: bool) -> tuple[LearntRows, Doubles]:
    """The stages oldest first, since things at one place and time share their errors, and their labels."""
    first = next(iter(given))
    values = frames.numeric_labels(labels, len(given[first].ids))
    seen = as_learnt(given, bands(values), use_history=use_history, oldest_first=True)
    return seen, values[seen.orders[first]]


def _standardised(values: Doubles) -> tuple[float, float, Floats]:
    center = float(np.median(values))
    scale = float(np.abs(values - center).mean())
    return center, scale, ((values - center) / scale).astype(np.float32)


def _in_units(blend: Blend, center: float, scale: float, *inherited: float) -> Blend:
    """Counts in the errors of the models that taught it. A sum of errors is nearly normal."""
    doubt = blend.uncertainty
    if any(inherited):
        errors = [doubt.error, *(error / scale for error in inherited)]
        doubt = replace(doubt, error=float(np.linalg.norm(errors, tuning.ERROR_NORM)), reach=NORMAL_REACH)
    return replace(blend, center=center, scale=scale, uncertainty=doubt)


def _assessed(fitted: FittedRegression, readings: Floats) -> FittedRegression:
    with devices.one_thread():
        prediction, reach = forward.numbers(fitted.blend, thinned(readings)).T
    found = fitted.target.estimate(np.column_stack([prediction, prediction - reach, prediction + reach]))
    figures = {
        "estimated_error": found.error,
        "error_interval": list(found.interval),
        "guessing_error": found.guessing,
    }
    return replace(fitted, summary=fitted.summary | figures)


def _stated(error: float | None, name: str) -> float | None:
    if error is not None and not (isinstance(error, Real) and 0 <= error < math.inf):
        raise TrainingError(f"{name} is a mean absolute error, which is 0 or more, and not {error!r}.")
    return error and float(error)


def _predictions(teacher: NumberTeacher, rows: pd.DataFrame) -> NDArray[np.float64]:
    try:
        found = np.asarray(teacher.predict(rows), np.float64)
    except (ValueError, TypeError) as error:
        raise TrainingError(f"The model gives no numbers for the rows of evolving: {error}") from error
    if found.size != len(rows) or not np.isfinite(found).all():
        raise TrainingError(
            f"The model's predict must give each of {len(rows)} rows one finite number, and gave an array "
            f"of shape {found.shape} that does not."
        )
    return found.ravel()
