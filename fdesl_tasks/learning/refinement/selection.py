"""Chooses the rows whose labels would teach most.

Rows are taken one at a time. Each is the one that most lowers the variance of a Gaussian process over all
rows. Doubtful rows and those of rare classes count more, so the choice covers the day and leans to them.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdesl_tasks.errors import InputError
from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.arrays import fingerprints, squared_distances
from fdesl_tasks.learning.columns import ModelColumns
from fdesl_tasks.learning.encoding import encoding_of
from fdesl_tasks.learning.refinement.regression import coordinates, geometry_of, softened
from fdesl_tasks.model.blueprint import Floats, Indices
from fdesl_tasks.model.forward import encode

Predictor = Callable[[Floats], Floats]
"""Maps readings [rows, columns] to probabilities [rows, classes]."""


def choose_rows(
    predict: Predictor, columns: ModelColumns, rows: pd.DataFrame, count: int, known: Floats
) -> Indices:
    """Gives `count` positions in `rows`, best first. `known` has the readings of rows asked for before."""
    order = np.random.default_rng(0).permutation(len(rows))
    blank = np.full((1, len(columns.sources)), np.nan, np.float32)
    useless = np.concatenate([fingerprints(known), fingerprints(blank)])
    distinct, copies, repeats = _distinct(rows, columns, order, count, useless)
    best = distinct[:0]
    if len(distinct):
        pool = slice(tuning.CANDIDATE_ROWS)
        readings = columns.readings(rows.iloc[distinct[pool]], "rows", InputError)
        known = known[:: len(known) // tuning.MOST_LANDMARKS + 1]
        best = distinct[_most_informative(predict, readings, copies[pool], known, count)]
    return np.asarray(pd.unique(np.concatenate([best, distinct, repeats, order[:count]]))[:count], np.int64)


def doubt(probabilities: Floats) -> Floats:
    """Gives 1 for a row whose two likeliest classes are level, and 0 for a certain one."""
    ranked = np.sort(probabilities, axis=1)
    return np.asarray(1 - ranked[:, -1] + ranked[:, -2])


def _distinct(
    rows: pd.DataFrame, columns: ModelColumns, order: Indices, count: int, useless: NDArray[np.uint64]
) -> tuple[Indices, Indices, Indices]:
    """Reads on in `order` until `count` rows differ, so that a long day costs no more than a short one.

    Returns:
        The positions of the distinct rows, how many copies of each were met, and one position for each
        distinct row that is `useless`.
    """
    marks, step = useless[:0], tuning.CANDIDATE_ROWS
    while len(marks) < len(order) and (~np.isin(pd.unique(marks), useless)).sum() < count:
        chunk = rows.iloc[order[len(marks) : len(marks) + step]]
        marks = np.append(marks, fingerprints(columns.readings(chunk, "rows", InputError)))
        step = min(2 * step, max(step, tuning.MOST_CELLS // rows.shape[1]))
    first = np.flatnonzero(~pd.Index(marks).duplicated())
    is_useful = ~np.isin(marks[first], useless)
    return order[first[is_useful]], np.bincount(pd.factorize(marks)[0])[is_useful], order[first[~is_useful]]


def _most_informative(
    predict: Predictor, readings: Floats, copies: Indices, known: Floats, count: int
) -> Indices:
    """Ranks the best of distinct rows, each of which stands for `copies`."""
    size, readings = len(readings), np.vstack([readings, known])
    probabilities = predict(readings)
    inputs = encode(encoding_of(readings[:size], probabilities[:size]), readings)
    points = coordinates(geometry_of(inputs[:size], probabilities[:size]).metric(), inputs)
    points = np.hstack([points / tuning.ASKING_REACH**0.5, probabilities * tuning.ASKING_CLASS_WEIGHT**0.5])
    kernel = np.exp(-squared_distances(points, points))

    noise = tuning.ASKING_NOISE * np.eye(len(known), dtype=np.float32)
    explained = kernel[:size, size:] @ np.linalg.solve(kernel[size:, size:] + noise, kernel[size:, :size])
    covariance = kernel[:size, :size] - explained
    unsure = doubt(softened(probabilities[:size]))
    rarity = (
        probabilities[:size] @ (np.average(probabilities[:size], 0, copies) + tuning.RAREST_CLASS) ** -0.5
    )
    weights = (copies * rarity * (unsure + tuning.LEAST_DOUBT * unsure.mean() + 1e-6)).astype(np.float32)

    chosen: list[int] = []
    for _ in range(min(count, size, tuning.MOST_RANKED_ROWS)):
        variances = covariance.diagonal() + tuning.ASKING_NOISE
        gains = covariance**2 @ weights / variances
        gains[chosen] = -1
        best = int(gains.argmax())
        chosen.append(best)
        covariance -= np.outer(covariance[best], covariance[best] / variances[best])
    return np.array(chosen, np.int64)
