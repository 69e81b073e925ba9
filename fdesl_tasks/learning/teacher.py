"""Another tool's fitted classifier: what it says of some rows, and how often it is likely to be right."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol, TypeVar, cast

import numpy as np
import pandas as pd

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import frames, tuning
from fdesl_tasks.learning.accuracy import Baseline, LabelAccuracy, check_label_accuracy
from fdesl_tasks.learning.arrays import has_readings
from fdesl_tasks.learning.columns import fit_columns, word_columns
from fdesl_tasks.learning.encoding import fit_encoding
from fdesl_tasks.learning.estimation import AccuracyEstimator, Estimate
from fdesl_tasks.learning.learners import fit_references
from fdesl_tasks.learning.teacher_gaps import filled, without_unlearnt_gaps
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Floats, Indices

T = TypeVar("T")


class Teacher(Protocol):
    """A fitted classifier. Without `classes_`, its classes are the positions of its probabilities."""

    @property
    def feature_names_in_(self) -> Any: ...

    def predict_proba(self, rows: Any, /) -> Any: ...


@dataclass(frozen=True)
class Answers:
    """A teacher's `probabilities` [rows, classes] for the `rows` that it could answer, in its columns."""

    rows: pd.DataFrame
    classes: list[Any]
    probabilities: Floats

    @property
    def labels(self) -> frames.Labels:
        return np.asarray(frames.class_array(self.classes)[self.probabilities.argmax(axis=1)])


def rows_to_ask(
    teacher: Any, method: str, evolving: pd.DataFrame, current: pd.DataFrame | None, rng: np.random.Generator
) -> pd.DataFrame:
    """A bounded sample of the overlap in the teacher's columns, and in the types that the caller's frame has.

    Raises:
        TrainingError: If it is no fitted model of these rows, or lacks the `method`.
    """
    wanted = _feature_names(teacher, method)
    columns = _find_columns(wanted, evolving)
    retiring = [name for name in columns if current is None or name not in current.columns] or columns
    rows = evolving.loc[evolving[retiring].notna().any(axis=1).to_numpy(), columns]
    if rows.empty:
        raise TrainingError(f"No row of evolving has a reading of the model's {abbreviate(retiring)}.")
    return rows.iloc[frames.bounded_sample(rows, rng)].replace([np.inf, -np.inf], np.nan)


def despite_gaps(ask: Callable[[Any, pd.DataFrame], T], teacher: Any, rows: pd.DataFrame) -> T:
    try:
        return ask(teacher, without_unlearnt_gaps(teacher, rows))
    except TrainingError:  # Some other part of it refuses gaps.
        return ask(teacher, filled(rows))


def ask_teacher(teacher: Teacher, rows: pd.DataFrame) -> Answers:
    """Raises TrainingError if it cannot classify them."""
    probabilities = despite_gaps(_probabilities, teacher, rows)
    listed = getattr(teacher, "classes_", None)
    classes = np.asarray(range(probabilities.shape[1]) if listed is None else listed).tolist()
    if len(classes) != probabilities.shape[1]:
        raise TrainingError(
            f"The model has {len(classes)} classes, but gives {probabilities.shape[1]} probabilities a row."
        )
    if len(named := np.unique(probabilities.argmax(axis=1))) < 2:
        raise TrainingError(
            f"The model gives every row of the overlap the class {classes[named[0]]!r}, so nothing shows "
            "what the others look like. Run old and new side by side until they occur."
        )
    return Answers(rows, classes, probabilities)


def _feature_names(teacher: Any, method: str) -> list[str]:
    kind = type(teacher).__name__
    if not hasattr(teacher, method):
        raise TrainingError(
            f"fit_from needs a fitted model with {method}, which this {kind} lacks. "
            "It never loads a model from a file."
        )
    if getattr(teacher, "feature_names_in_", None) is None:
        raise TrainingError(
            f"This {kind} has no feature_names_in_, so it is not fitted, or was fitted on an array. "
            "Fit it on a frame, or set that attribute to the names of its columns, in order."
        )
    return [str(name) for name in teacher.feature_names_in_]


def _find_columns(wanted: Sequence[str], evolving: pd.DataFrame) -> list[Any]:
    """LightGBM writes `_` for each space in a name."""
    names = dict(zip(frames.column_names(evolving, "evolving"), evolving.columns, strict=True))
    names = {name.replace(" ", "_"): column for name, column in names.items()} | names
    if absent := [name for name in wanted if name not in names]:
        raise TrainingError(
            f"evolving lacks the model's {abbreviate(absent)}. It needs all of its columns beside the new "
            "ones. Add one that has no readings as a column of NaN."
        )
    return [names[name] for name in wanted]


def _probabilities(teacher: Teacher, rows: pd.DataFrame) -> Floats:
    try:
        found = np.asarray(teacher.predict_proba(rows), np.float32)
    except (ValueError, TypeError) as error:
        raise TrainingError(f"The model cannot classify the rows of evolving: {error}") from error
    if found.ndim != 2 or len(found) != len(rows) or not np.allclose(found.sum(axis=1), 1, atol=0.01):
        raise TrainingError(
            f"The model's predict_proba must give each of {len(rows)} rows probabilities that sum to 1, "
            f"and gave an array of shape {found.shape} that does not."
        )
    return found


def assess_teacher(rows: pd.DataFrame, probabilities: Floats) -> LabelAccuracy:
    """Estimates a classifier's accuracy from its answers alone.

    Its confidence is not enough, as boosted trees are sure of everything. So that is joined with how well
    other learners can predict its answers: one that follows noise, or is out of its depth, is hard to copy.
    """
    step = len(rows) // (tuning.PROBE_ROWS + 1) + 1
    rows, probabilities = rows.iloc[::step], probabilities[::step]
    codes = np.unique(probabilities.argmax(axis=1), return_inverse=True)[1]
    confidence = float(probabilities.max(axis=1).mean())
    copied = _copied_share(rows, codes) if len(rows) >= tuning.FEWEST_PAIRS and codes.any() else confidence
    accuracy = tuning.TEACHER_CEILING * math.sqrt(confidence * copied)
    return _around(accuracy, *tuning.TEACHER_REACH)


def stated_accuracy(stated: float | LabelAccuracy) -> LabelAccuracy:
    """A single figure gets the interval within which days differ."""
    if isinstance(stated, Real):
        if not 0 <= float(stated) <= 1:
            raise TrainingError(f"teacher_accuracy must be from 0 to 1, not {stated}.")
        fixed, per_error = tuning.DAILY_REACH
        return _around(float(stated), fixed, fixed, per_error)
    check_label_accuracy(cast(LabelAccuracy, stated), "teacher_accuracy")
    accuracy, low, high = map(float, cast(LabelAccuracy, stated))
    return accuracy, low, high


def estimate_teacher(
    coded: Floats,
    names: Sequence[str],
    categories: Collection[str],
    classes: Sequence[Any],
    probabilities: Floats,
) -> Estimate:
    """The same for a batch as the ONNX input takes it, with the figures for each class."""
    rows = pd.DataFrame(coded, columns=list(names)).astype(dict.fromkeys(categories, "category"))
    even = np.full(len(classes), 1 / len(classes), np.float32)
    baseline = Baseline(*assess_teacher(rows, probabilities), support=1.0, mix=even)
    return AccuracyEstimator(classes, len(names), baseline, references=None).estimate(coded, probabilities)


def _around(accuracy: float, below: float, above: float, per_error: float) -> LabelAccuracy:
    reach = per_error * (1 - accuracy)
    return accuracy, max(0.0, accuracy - below - reach), min(1.0, accuracy + above + reach)


def _copied_share(rows: pd.DataFrame, codes: Indices) -> float:
    """How often a forest and a linear model name the same class, on rows that they did not learn from."""
    names, rng = frames.column_names(rows, "evolving"), np.random.default_rng(0)
    columns = fit_columns(names, word_columns({"evolving": rows}, names), [rows])
    readings = columns.readings(rows, "evolving")
    if not len(observed := frames.by_name(has_readings(readings), columns.sort_keys)):
        return float(np.bincount(codes).max() / len(codes))
    encoding = fit_encoding(readings, codes, readings[:0], observed, rng)
    _, votes = fit_references(encoding, forward.encode(encoding, readings), codes, int(codes.max()) + 1, rng)
    return float(np.mean(votes.argmax(axis=2) == codes))
