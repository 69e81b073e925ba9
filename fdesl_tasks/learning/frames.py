"""Checks the frames and labels that callers pass, and turns them into arrays."""

from collections import Counter
from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any, Protocol, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdesl_tasks.errors import FdeslError, TrainingError
from fdesl_tasks.learning import tuning
from fdesl_tasks.model.blueprint import Floats, Indices
from fdesl_tasks.model.categories import word_code
from fdesl_tasks.model.target import bands, implied_target

Labels = Sequence[Any] | NDArray[Any] | pd.Series


class Convertible(Protocol):
    """A polars frame or an Arrow table."""

    def to_pandas(self) -> pd.DataFrame: ...


Frame = pd.DataFrame | Convertible


def as_pandas(frame: Frame, what: str, error: type[FdeslError] = TrainingError) -> pd.DataFrame:
    """Takes a caller's frame. `what` names it in an error."""
    is_foreign = not isinstance(frame, pd.DataFrame) and hasattr(frame, "to_pandas")
    converted = cast(Convertible, frame).to_pandas() if is_foreign else frame
    if not isinstance(converted, pd.DataFrame):
        raise error(
            f"{what} must be a pandas frame or a polars one, with named columns, "
            f"not a {type(frame).__name__}."
        )
    return converted


def column_names(frame: pd.DataFrame, what: str, error: type[FdeslError] = TrainingError) -> list[str]:
    """Gives the frame's column names as text."""
    names = [str(name) for name in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise error(f"{what} has more than one column named {repeated[0]!r}. Give each its own name.")
    return names


def by_name(chosen: NDArray[np.bool_], names: Sequence[str]) -> Indices:
    """Gives the chosen columns' positions in order of name, so that a frame's own order changes no model."""
    return np.array(sorted(np.flatnonzero(chosen).tolist(), key=names.__getitem__), np.int64)


def readings(
    frame: pd.DataFrame,
    names: Sequence[str],
    what: str,
    error: type[FdeslError] = TrainingError,
    words: Collection[str] = (),
) -> Floats:
    """Gives the named columns as [rows, columns]. Absent columns and values that are not finite are NaN.

    The columns that are named in `words` give their words' codes.
    """
    positions = pd.Index(column_names(frame, what, error)).get_indexer(pd.Index(names))
    present = frame.iloc[:, positions[positions >= 0]]
    result = np.full((len(frame), len(names)), np.nan, np.float32)
    for name, dtype in present.dtypes.items():
        if str(name) in words:
            places, distinct = pd.factorize(present[name].replace([np.inf, -np.inf], np.nan))
            present[name] = np.array([*map(word_code, distinct), np.nan], np.float32)[places]
        elif dtype.kind in "biuf":
            continue
        elif _holds_numbers(present[name]):
            present[name] = present[name].astype(object).fillna(np.nan)
        else:
            raise error(f"Column {name!r} of {what} holds {dtype} values. Make it numeric or leave it out.")
    with np.errstate(over="ignore"):
        result[:, positions >= 0] = present.to_numpy(np.float32, na_value=np.nan)
    result[np.isinf(result)] = np.nan
    return result


def _holds_numbers(column: pd.Series) -> bool:
    kinds = ("empty", "boolean", "integer", "floating", "mixed-integer-float", "decimal")
    return bool(column.isna().all()) or pd.api.types.infer_dtype(column) in kinds


def holds_text(column: pd.Series) -> bool:
    """Whether the cells are text, or text among numbers."""
    cells = column.dropna()
    if pd.api.types.infer_dtype(cells) in ("mixed", "mixed-integer"):
        return all(isinstance(cell, str | int | float | np.number) for cell in cells)
    return not cells.empty and pd.api.types.infer_dtype(cells) == "string"


def encode_labels(labels: Labels, row_count: int) -> tuple[NDArray[Any], Indices]:
    """Gives the sorted classes, and each row's index into them, if they are enough to train on."""
    classes, codes = label_codes(labels, row_count)
    _require_labels(row_count)
    if len(classes) < 2:
        raise TrainingError(f"Training needs at least two classes, but the labels hold only {classes}.")
    if not isinstance(classes[0], str) and implied_target(np.array(classes, float)) == "number":
        raise TrainingError(
            f"The labels are {len(classes):,} different numbers, from {classes[0]:g} to {classes[-1]:g}. For "
            "a quantity, use EDMRegressor or SupervisedRegressor. If they do name classes, pass them as text."
        )
    return class_array(classes), codes


def numeric_labels(labels: Labels, row_count: int, *, to_train: bool = True) -> NDArray[np.float64]:
    """Checks that each row has a finite number and, `to_train` on them, that they are enough and vary."""
    distinct, codes = label_codes(labels, row_count)
    if distinct and isinstance(distinct[0], str):
        raise TrainingError(
            f"The labels are text, such as {distinct[0]!r}. Convert them with pandas.to_numeric or, if they "
            "name classes, use EDMClassifier or SupervisedClassifier."
        )
    values = np.array(distinct, float)[codes]
    if wild := int((np.abs(values) > np.finfo(np.float32).max).sum()):
        raise TrainingError(f"{wild} of {row_count} labels are infinite. Leave those rows out.")
    if to_train:
        _require_labels(row_count)
        if len(np.unique(bands(values))) < 2:
            raise TrainingError(f"Training needs labels that vary, but all are {values[0]:g}.")
    return np.asarray(values)


def _require_labels(row_count: int) -> None:
    if row_count < tuning.FEWEST_LABELS:
        raise TrainingError(
            f"Training needs at least {tuning.FEWEST_LABELS} labelled rows, and got {row_count}."
        )


def label_codes(labels: Labels, row_count: int) -> tuple[list[Any], Indices]:
    """Gives the sorted classes, and each row's index into them. Labels match rows by position."""
    if np.ndim(labels) != 1 or len(labels) != row_count:
        raise TrainingError(f"Expected one label for each of {row_count} rows, got shape {np.shape(labels)}.")
    codes, found = pd.factorize(pd.Series(labels).to_numpy(), sort=True)
    if missing := int((codes < 0).sum()):
        raise TrainingError(f"{missing} of {row_count} labels are missing. Leave those rows out.")
    classes = [label.item() if isinstance(label, np.generic) else label for label in found.tolist()]
    if not any(all(isinstance(label, kind) for label in classes) for kind in (str, (int, float))):
        raise TrainingError("Labels must be all text or all numbers. Convert them to one of the two.")
    return classes, codes.astype(np.int64)


def class_array(classes: Sequence[Any]) -> NDArray[Any]:
    """Holds text as objects and numbers as numbers, as scikit-learn does."""
    return np.array(classes, dtype=object if isinstance(classes[0], str) else None)


def check_max_rows(max_rows: int) -> None:
    """Refuses a limit that is no number of rows to learn from."""
    if not isinstance(max_rows, Integral) or max_rows < tuning.FEWEST_PAIRS:
        raise TrainingError(
            f"max_rows must be a whole number, {tuning.FEWEST_PAIRS} or more, not {max_rows!r}."
        )


def bounded_sample(
    frame: pd.DataFrame,
    rng: np.random.Generator,
    codes: Indices | None = None,
    half_life: float | None = None,
    most: int | None = None,
    width: float | None = None,
) -> Indices:
    """Picks, in order, up to `most` rows, by default `MOST_ROWS`, and fewer if a row's `width` is great.

    With `codes`, every class keeps some rows. With `half_life`, a row's chance halves for every that many
    rows after it, so that whatever trains on the sample obeys the decay.
    """
    limit = min(most or tuning.MOST_ROWS, max(1000, int(tuning.MOST_CELLS / max(1, width or frame.shape[1]))))
    chosen = np.arange(len(frame))
    if half_life is not None:
        chosen = chosen[rng.random(len(chosen)) < np.exp2(-chosen[::-1] / half_life)]
    if len(chosen) > limit:
        chosen = rng.choice(chosen, limit, replace=False)
    if codes is not None:
        for code in np.flatnonzero(
            np.bincount(codes[chosen], minlength=codes.max() + 1) < tuning.ROWS_KEPT_OF_A_CLASS
        ):
            chosen = np.append(chosen, np.flatnonzero(codes == code)[-tuning.ROWS_KEPT_OF_A_CLASS :])
    return np.flatnonzero(np.bincount(chosen))
