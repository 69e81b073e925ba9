"""A day's quality by the answers to a request, whose rows are the hard ones and no random sample.

An answer stands for those of the day's rows that the model predicted alike, and was about as sure of.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.model.quality import Quality
from fdesl_tasks.model.target import Labels, labels_in, strata

Measure = Callable[[Labels, Labels, NDArray[np.float64]], Quality]

_ANSWERS_A_BAND = 2


def with_sureness(scores: pl.DataFrame) -> pl.DataFrame:
    """A score file's keys and `prediction`, with a `sureness` that only has to rank the rows."""
    is_number = scores["prediction"].dtype.is_float()
    sureness = pl.col("low") - pl.col("high") if is_number else pl.max_horizontal(pl.col("^p_.*$"))
    return scores.select(pl.col("id").cast(pl.String), "time", "prediction", sureness=sureness)


def by_answers(answers: pl.DataFrame, day: pl.DataFrame, measure: Measure, estimate: Quality) -> Quality:
    """`day` is a sample of the scores, and `answers` are those with a `label`. Both have their `sureness`.

    Where no answer is of some predicted class, the `estimate` stands for its rows.
    """
    weights = _weights(answers, day)
    covered, weights = min(float(weights.sum()) / day.height, 1.0), weights + day.height * 1e-6
    found = measure(labels_in(answers["label"]), labels_in(answers["prediction"]), weights)
    found = found.with_labels_worth(effective_count(weights))
    ends = *found.interval, *estimate.interval
    value, low, high = (
        covered * own + (1 - covered) * other
        for own, other in zip(
            (found.value, *found.interval), (estimate.value, min(ends), max(ends)), strict=True
        )
    )
    return replace(found, value=value, interval=(low, high))


def effective_count(weights: NDArray[np.float64], rows: NDArray[np.int64] | int = 1) -> float:
    """How many labels of equal weight would be as precise (Kish). Each weight is that of so many `rows`."""
    return float((weights * rows).sum() ** 2 / (weights**2 * rows).sum())


def _weights(answers: pl.DataFrame, day: pl.DataFrame) -> NDArray[np.float64]:
    """How many of the `day`'s rows each answer stands for."""
    groups = strata(labels_in(pl.concat([answers["prediction"], day["prediction"]])))
    own_groups, day_groups = np.split(groups, [answers.height])
    weights = np.zeros(answers.height)
    for group in np.unique(own_groups):
        own = answers["sureness"].to_numpy()[own_groups == group]
        others = day["sureness"].to_numpy()[day_groups == group]
        bands = np.array_split(np.sort(own), max(len(own) // _ANSWERS_A_BAND, 1))
        edges = np.unique([band[0] for band in bands])[1:]
        place = np.digitize(own, edges)
        rows = np.bincount(np.digitize(others, edges), minlength=len(edges) + 1)
        weights[own_groups == group] = (rows / np.bincount(place))[place]
    return weights
