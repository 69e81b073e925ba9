"""Asks the other sensors whether a sensor's unusual readings can be true."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.rows.tables import Rows, matrix

Values = NDArray[np.float64]

# They are reliable if, on days that they have not seen, their error is this share of the sensor's spread.
RELIABLE = 0.6
# They contradict a reading that lies this many times their largest usual error from what they expect.
_FAR = 2.0


def contradicted(name: str, witnesses: Sequence[str], earlier: Sequence[Rows], now: Rows) -> float:
    """The share of the rows `now` in which `witnesses` that predicted the sensor `earlier` no longer do.

    Witnesses that have left their own range have seen something too, and contradict nothing.
    """
    tables = (matrix(rows, [name, *witnesses]).astype(np.float64) for rows in (*earlier, now))
    *days, today = (table[~np.isnan(table[:, 0])] for table in tables)
    if len(days := [day for day in days if len(day)]) < 2 or not len(today):
        return 0.0
    past = np.vstack(days)
    usable = np.isfinite(past).any(axis=0)
    center, spread = np.nanmean(past[:, usable], axis=0), np.nanstd(past[:, usable], axis=0) + 1e-30
    *days, today, past = (np.nan_to_num((part[:, usable] - center) / spread) for part in (*days, today, past))

    errors = np.concatenate(
        [_errors(np.vstack(days[:at] + days[at + 1 :]), day) for at, day in enumerate(days)]
    )
    if np.sqrt(np.mean(errors**2)) > RELIABLE:
        return 0.0
    low, high = past[:, 1:].min(axis=0), past[:, 1:].max(axis=0)
    is_calm = (np.abs(today[:, 1:] - (low + high) / 2) <= high - low).all(axis=1)
    return float(np.mean(is_calm & (_errors(past, today) > _FAR * np.quantile(errors, 0.995))))


def _errors(learnt: Values, judged: Values) -> Values:
    """Of a ridge regression of the first column on the others."""
    mean = learnt.mean(axis=0)
    learnt, judged = learnt - mean, judged - mean
    inputs = learnt[:, 1:]
    weights = np.linalg.solve(inputs.T @ inputs + np.eye(inputs.shape[1]), inputs.T @ learnt[:, 0])
    return np.asarray(np.abs(judged[:, 0] - judged[:, 1:] @ weights))
