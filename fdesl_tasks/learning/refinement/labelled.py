"""The labelled rows that a model is refined with: checked, bounded, and pooled with earlier ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import frames, tuning
from fdesl_tasks.learning.arrays import estimated_rows, fingerprints, has_readings
from fdesl_tasks.learning.columns import ModelColumns
from fdesl_tasks.model.blueprint import Floats, Indices


@dataclass(frozen=True)
class LabelledRows:
    """A bounded sample of `count` labelled rows, oldest first. `codes` index `classes`, which are sorted."""

    readings: Floats
    codes: Indices
    classes: tuple[Any, ...]
    count: int


def read_labelled(
    rows: pd.DataFrame, labels: frames.Labels, columns: ModelColumns, classes: Sequence[Any]
) -> LabelledRows:
    """Checks rows and labels against a model's columns and classes. Labels may name further classes."""
    named, codes = frames.label_codes(labels, len(rows))
    if not named:
        raise TrainingError("Refining needs at least one labelled row, and got none.")
    if isinstance(named[0], str) != isinstance(classes[0], str):
        raise TrainingError(
            f"The model's classes are like {classes[0]!r}, but the labels are like {named[0]!r}. "
            "Convert the labels to the same type."
        )
    novel = [label for label in named if label not in set(classes)]
    if len(novel) > max(tuning.FEWEST_LABELS, len(rows) / 2):
        raise TrainingError(
            f"The {len(rows)} labels name {len(novel)} classes that the model does not have, such as "
            f"{novel[0]!r}. Check that they are classes, and not ids or measurements."
        )
    taken = frames.bounded_sample(rows, np.random.default_rng(0), codes)
    readings = columns.readings(rows.iloc[taken], "rows")
    if not has_readings(readings).any():
        raise TrainingError(
            f"The labelled rows hold no readings of the model's columns, such as {columns.names[0]!r}."
        )
    merged = tuple(frames.class_array(sorted([*classes, *novel])).tolist())
    return LabelledRows(readings, places(named, merged)[codes[taken]], merged, len(rows))


def read_current(current: frames.Frame | None, columns: ModelColumns, what: str) -> Floats:
    """Gives a bounded sample of the unlabelled rows, which may be none."""
    if current is None:
        return np.zeros((0, len(columns.sources)), np.float32)
    current, names = frames.as_pandas(current, what), columns.names
    if set(names).isdisjoint(frames.column_names(current, what)) and len(current):
        raise TrainingError(f"{what} has none of the model's {len(names)} columns, such as {names[0]!r}.")
    return columns.readings(current.iloc[estimated_rows(len(current))], what)


def pooled(earlier: LabelledRows, later: LabelledRows) -> LabelledRows:
    """Joins two sets. A row that is in both counts once, with its later label."""
    marks = pd.Series(fingerprints(earlier.readings))
    again = marks.map(pd.Series(fingerprints(later.readings)).value_counts()).fillna(0)
    kept = (marks.groupby(marks).cumcount() >= again).to_numpy()
    readings = np.vstack([earlier.readings[kept], later.readings])
    codes = np.append(places(earlier.classes, later.classes)[earlier.codes[kept]], later.codes)
    taken = frames.bounded_sample(pd.DataFrame(readings, copy=False), np.random.default_rng(0), codes)
    count = round(earlier.count * kept.mean()) + later.count
    return LabelledRows(readings[taken], codes[taken], later.classes, count)


def places(some: Sequence[Any], classes: Sequence[Any]) -> Indices:
    """Gives the position of each of `some` among `classes`."""
    return np.array([classes.index(label) for label in some], np.int64)
