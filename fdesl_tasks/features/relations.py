"""Finds a sensor that no longer relates to the others as it did, as after a swap or a recalibration.

Each sensor is regressed on the others. A day's means and covariances are all that this takes, so a night
keeps those, and reads no earlier rows.
"""

from collections.abc import Collection, Sequence
from datetime import date

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.faults import Conversion, SensorFault
from fdesl_tasks.features.witnesses import RELIABLE
from fdesl_tasks.rows.tables import matrix

Values = NDArray[np.float64]

_ROWS, _FEW_ROWS, _FEW_DAYS, _MOST_SENSORS = 2000, 30, 3, 32
# The share of the rows that must have a sensor.
_DENSE = 0.8
# A relation breaks when most rows miss it by this many times the error of the worst day before.
_FAR = 2.5
_RIDGE = 0.01


class SensorMoments(Frozen):
    """Of one day's rows that have all these sensors."""

    features: tuple[str, ...]
    mean: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]

    def of(self, names: Sequence[str]) -> tuple[Values, Values]:
        at = [self.features.index(name) for name in names]
        return np.array(self.mean)[at], np.array(self.covariance)[np.ix_(at, at)]


def sample_of(rows: Blocks, skipped: Collection[str]) -> tuple[list[str], Values]:
    """The sensors that nearly all rows have, and some rows that have them all."""
    rates = rows.profile.rates
    dense = [name for name in rates if rates[name] >= _DENSE and name not in skipped]
    if len(names := sorted(dense, key=lambda name: (-rates[name], name))[:_MOST_SENSORS]) < 2:
        return [], np.empty((0, 0))
    values = matrix(rows.gather_every(1 + rows.height // _ROWS, names), names).astype(np.float64)
    return names, values[np.isfinite(values).all(axis=1)]


def moments_of(names: Sequence[str], values: Values) -> SensorMoments | None:
    if len(values) < _FEW_ROWS:
        return None
    return SensorMoments(
        features=names, mean=values.mean(axis=0).tolist(), covariance=np.cov(values.T).tolist()
    )


def find_unrelated(
    day: date,
    names: Sequence[str],
    values: Values,
    earlier: Sequence[SensorMoments],
    known: SensorFault | None = None,
) -> SensorFault | None:
    """The sensor without which the others still agree. If that holds of several, the one that moved most.

    One that is `known` from yesterday stays, until most rows are within the usual error again.
    """
    earlier = [past for past in earlier if 2 * len(set(past.features) & set(names)) > len(names)]
    shared = [name for name in names if all(name in past.features for past in earlier)]
    if len(earlier) < _FEW_DAYS or len(values) < _FEW_ROWS or len(shared) < 2:
        return None
    means, covariances = map(np.array, zip(*(past.of(shared) for past in earlier), strict=True))
    center, covariance = _pooled(means, covariances)
    spread = np.sqrt(np.diag(covariance)) + 1e-30
    means, covariances = (means - center) / spread, covariances / np.outer(spread, spread)
    today = (values[:, [names.index(name) for name in shared]] - center) / spread

    def is_broken(at: NDArray[np.intp]) -> NDArray[np.bool_]:
        errors, usual, worst = _errors(means[:, at], covariances[:, at][:, :, at], today[:, at])
        return np.asarray((usual <= RELIABLE) & (errors > _FAR * worst))

    if known and known.feature in shared:
        errors, usual, _ = _errors(means, covariances, today)[:, shared.index(known.feature)]
        if errors > usual:
            return known
    every = np.arange(len(shared))
    suspects = [at for at in every[is_broken(every)] if not is_broken(np.delete(every, at)).any()]
    if not suspects:
        return None
    at = max(suspects, key=lambda at: abs(today[:, at].mean()) + abs(today[:, at].std() - 1))
    expected = today[:, at] - today @ _residuals(_pooled(means, covariances)[1])[at]
    conversion = _recalibration(*(each * spread[at] + center[at] for each in (today[:, at], expected)))
    return SensorFault(
        feature=shared[at], kind="unrelated", since=day, basis="suspicion", conversion=conversion
    )


def _pooled(means: Values, covariances: Values) -> tuple[Values, Values]:
    apart = means - means.mean(axis=0)
    return means.mean(axis=0), covariances.mean(axis=0) + apart.T @ apart / len(means)


def _residuals(covariance: Values) -> Values:
    """Each row turns centred readings into what the other sensors leave unexplained of one."""
    precision = np.linalg.inv(covariance + _RIDGE * np.eye(len(covariance)))
    return np.asarray(precision / np.diag(precision)[:, None])


def _errors(means: Values, covariances: Values, today: Values) -> Values:
    """[3, sensors]: today's median error, then the usual and the worst of an earlier day that is held out."""
    squares = []
    for at in range(len(means)):
        center, covariance = _pooled(np.delete(means, at, 0), np.delete(covariances, at, 0))
        weights = _residuals(covariance)
        squares.append(np.diag(weights @ covariances[at] @ weights.T) + (weights @ (means[at] - center)) ** 2)
    errors = np.median(np.abs(today @ _residuals(_pooled(means, covariances)[1]).T), axis=0)
    before = np.sqrt(np.maximum([np.mean(squares, axis=0), np.max(squares, axis=0)], _RIDGE))
    return np.vstack([errors, before])


def _recalibration(read: Values, expected: Values) -> Conversion | None:
    """The gain and offset that would restore the relation, if the sensor still rises with what it should."""
    if not (read.std() and expected.std()) or np.corrcoef(read, expected)[0, 1] < np.sqrt(1 - RELIABLE**2):
        return None
    scale = float(f"{expected.std() / read.std():.3g}")
    offset = float(f"{expected.mean() - scale * read.mean():.4g}")
    return Conversion(name="as the other sensors suggest", scale=scale, offset=offset)
