"""Ridge regression for every penalty at once, and the held-out parts of the rows that choose among them."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fdesl_tasks.learning.regression import tuning
from fdesl_tasks.model.blueprint import Doubles, Floats

Splits = Sequence[NDArray[np.bool_]]
"""Each marks the rows that one trial leaves out. Held-out answers come in this order, end to end."""


def spans(rows: int, count: int) -> Splits:
    """Of consecutive rows. Shuffled ones would have their neighbours in training."""
    span = np.arange(rows) * count // rows
    return [span == number for number in np.unique(span)]


def blocked_splits(inputs: Floats, ahead: Floats) -> Splits:
    """Spans, and last the rows furthest in the direction `ahead`, for which a learner must extrapolate."""
    rank = (inputs @ ahead).argsort(kind="stable").argsort()
    return [*spans(len(rank), tuning.FOLDS), spans(len(rank), tuning.FOLDS)[-1][rank]]


def held(values: Floats, splits: Splits) -> Floats:
    """Each split's rows, end to end."""
    return np.concatenate([values[is_held] for is_held in splits])


def shares_of(errors: Floats | Doubles, power: float, divisors: ArrayLike = 1) -> Floats:
    """Votes that fall with the held-out error. An average is steadier than picking the least."""
    odds = ((errors.min() + 1e-9) / (errors + 1e-9)) ** power / divisors
    return np.asarray(odds / odds.sum(), np.float32)


def ridge_paths(
    inputs: Floats, targets: Floats, splits: Splits, weights: Doubles | None = None
) -> Iterator[tuple[Doubles, Doubles]]:
    """Fits [rows, outputs] without each split, and last with all rows.

    Yields:
        The weights [penalties, inputs, outputs] and the offsets [penalties, 1, outputs].
    """
    width = inputs.shape[1]
    table = np.column_stack([inputs, targets, np.ones(len(inputs))])
    table *= 1 if weights is None else np.sqrt(weights)[:, None]
    everything = table[:, [*range(width), -1]].T @ table
    for rows in (*(table[is_held] for is_held in splits), table[:0]):
        moments = everything - rows[:, [*range(width), -1]].T @ rows
        moments /= moments[-1, -1]
        means = moments[-1, :-1]
        covariance = moments[:-1, :-1] - np.outer(means[:width], means)
        strengths, axes = np.linalg.eigh(covariance[:, :width])
        shrinkage = 1 / (strengths.clip(0) + tuning.PENALTIES[:, None])
        path = axes @ (shrinkage[:, :, None] * (axes.T @ covariance[:, width:]))
        yield path, (means[width:] - means[:width] @ path)[:, None]


def fit_ridge(inputs: Floats, targets: Floats, splits: Splits) -> tuple[Floats, float, Floats]:
    """Gives the weights, the offset and the held-out answers.

    A second pass has Huber's weights, since the error that counts is the absolute one.
    """
    weights = None
    for _ in range(2):
        *trials, (path, offsets) = ridge_paths(inputs, targets[:, None], splits, weights)
        answers = np.vstack(
            [inputs[at] @ w[..., 0].T + b.ravel() for at, (w, b) in zip(splits, trials, strict=True)]
        )
        errors = np.abs(answers - held(targets, splits)[:, None]).mean(axis=0)
        shares = shares_of(errors, tuning.PENALTY_POWER)
        linear, offset = shares @ path[..., 0], float(shares @ offsets.ravel())
        misses = np.abs(inputs @ linear + offset - targets) + 1e-6
        weights = np.minimum(1, tuning.HUBER * np.median(misses) / misses)
    return linear.astype(np.float32), offset, (answers @ shares).astype(np.float32)
