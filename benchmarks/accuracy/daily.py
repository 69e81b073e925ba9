"""A model that is trained once on labelled days and left alone, and its estimate for each later day."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.accuracy import datasets
from fdesl_tasks.learning import SupervisedClassifier

Days = tuple[pd.DataFrame, pd.Series, pd.Series]
"""Rows, their labels, and their days."""


def office(folder: Path) -> Days:
    """Whether anyone is in. Nobody comes at weekends, and the humidity wanders."""
    minutes = datasets.recording(folder, "office-occupancy")[::3]
    return minutes.drop(columns=["time", "Occupancy"]), minutes["Occupancy"], minutes["time"].dt.date


def room(folder: Path) -> Days:
    """How many people are in a room, which is empty on most days."""
    readings = datasets.recording(folder, "room-occupancy")
    return readings.drop(columns=["time", "people"]), readings["people"], readings["time"].dt.date


def air(folder: Path) -> Days:
    """The band of carbon monoxide over a year, with a fortnight for a day."""
    hours, bands = datasets.air(folder, "CO(GT)", (2, 4))
    return hours.filter(regex="^PT08|^T$|^RH$"), bands, (hours["time"] - hours["time"].min()).dt.days // 14


STREAMS: dict[Callable[[Path], Days], int] = {office: 4, room: 2, air: 4}
"""Each stream, and how many of its days have labels."""


def left_alone(folder: Path) -> pd.DataFrame:
    """Gives means over the days without labels, in percent. A row is a stream."""
    result = {}
    for stream, labelled_days in STREAMS.items():
        rows, labels, days = stream(folder)
        known = days.isin(days.unique()[:labelled_days])
        model = SupervisedClassifier(random_state=0).fit(rows[known], labels[known])
        peer = HistGradientBoostingClassifier(random_state=0).fit(rows[known], labels[known])
        graded = []
        for _, day in rows[~known].groupby(days):
            truth, estimate = labels[day.index], model.estimate(day)
            accuracy = np.mean(model.predict(day) == truth)
            graded.append(
                {
                    "gradient boosting": peer.score(day, truth),
                    "SupervisedClassifier": accuracy,
                    "estimate error": abs(estimate.accuracy - accuracy),
                    "in interval": estimate.interval[0] <= accuracy <= estimate.interval[1],
                    "width": estimate.interval[1] - estimate.interval[0],
                    "days in doubt": bool(estimate.doubts),
                }
            )
        result[stream.__name__] = 100 * pd.DataFrame(graded).mean()
    return pd.DataFrame(result).T
