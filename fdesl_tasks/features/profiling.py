"""Summarises a table of rows, whole or in parts."""

import math

import numpy as np

from fdesl_tasks.features.drift import Profile
from fdesl_tasks.rows.sparse import SparseRows
from fdesl_tasks.rows.tables import Rows, feature_names


class Profiler:
    """Merges the moments of each part by the rule of Chan, Golub and LeVeque, which no large mean upsets."""

    def __init__(self, features: list[str]) -> None:
        self._features, self._rows = features, 0
        self._counts, self._means, self._squares = np.zeros((3, len(features)))

    def add(self, rows: Rows) -> None:
        """The rows have these features, in this order."""
        counts, means, squares = _moments(rows)
        step, share = means - self._means, counts / np.maximum(self._counts + counts, 1)
        self._squares += squares + step**2 * self._counts * share
        self._means += step * share
        self._counts += counts
        self._rows += rows.height

    def profile(self) -> Profile:
        found = zip(self._features, self._counts, self._means, self._squares, strict=True)
        features = {
            name: (int(count), float(f"{mean:.7g}"), float(f"{math.sqrt(squares / count):.5g}"))
            for name, count, mean, squares in found
            if count
        }
        return Profile(rows=self._rows, features=features)


def profile(rows: Rows) -> Profile:
    profiler = Profiler(feature_names(rows))
    profiler.add(rows)
    return profiler.profile()


def _moments(rows: Rows) -> np.typing.NDArray[np.float64]:
    """[3, features]: the number of finite readings, their mean, and their squared distances from it."""
    names = feature_names(rows)
    found = np.zeros((3, len(names)))
    if isinstance(rows, SparseRows):
        finite = np.isfinite(rows.cells.data)
        places, values = rows.cells.indices[finite], rows.cells.data[finite]
        found[0] = np.bincount(places, minlength=len(names))
        found[1] = np.bincount(places, values, len(names)) / np.maximum(found[0], 1)
        found[2] = np.bincount(places, (values - found[1, places]) ** 2, len(names))
        return found
    for place, name in enumerate(names):
        values = rows.get_column(name).to_numpy()
        if (readings := values[np.isfinite(values)].astype(np.float64)).size:
            found[:, place] = readings.size, readings.mean(), readings.var() * readings.size
    return found
