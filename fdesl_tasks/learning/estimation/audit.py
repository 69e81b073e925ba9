"""Accuracy from a few labels that need not be a random sample.

Counting hits would mislead, since the rows that were asked for are the hard ones. So the labels fit a curve
from a row's confidence to its chance of being right, and that curve is averaged over the rows in question.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize
from scipy.special import expit, log_expit, logit

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.estimation.accuracy import LabelAccuracy
from fdesl_tasks.model.blueprint import Floats

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Audit:
    """A logistic curve from the log odds of confidence, less `center`, to the chance of being right."""

    center: float
    level: float
    slope: float

    def chances(self, probabilities: Floats) -> Doubles:
        """Gives each row's chance of being right, from its probabilities [rows, classes]."""
        return np.asarray(expit(_design(probabilities.max(axis=1), self.center) @ (self.level, self.slope)))


def fit_audit(
    confidences: Floats, is_right: NDArray[np.bool_], current: Floats, expected: float
) -> tuple[Audit, LabelAccuracy]:
    """Fits the curve by Laplace's method, and gives the accuracy on `current` with its interval.

    Args:
        confidences, is_right: Of each labelled row's prediction, by a model that never saw its label.
        current: The confidences of the rows that are to be scored.
        expected: The accuracy on them that one would expect without labels. It counts as a handful of labels.
    """
    center = float(_design(current, 0)[:, 1].mean())
    design, overall = _design(confidences, center), _design(current, center)
    expected = float(np.clip(expected, *tuning.CONFIDENCES))
    level = brentq(lambda level: expit(overall @ (level, tuning.USUAL_SLOPE)).mean() - expected, -20, 20)
    prior, precision = np.array([level, tuning.USUAL_SLOPE]), np.array(tuning.CURVE_SPREADS) ** -2

    def loss(curve: Doubles) -> tuple[float, Doubles]:
        odds = design @ curve
        value = precision @ (curve - prior) ** 2 / 2 - log_expit(np.where(is_right, odds, -odds)).sum()
        return value, precision * (curve - prior) + (expit(odds) - is_right) @ design

    curve = minimize(loss, prior, jac=True).x
    chances = expit(design @ curve)
    covariance = np.linalg.inv(np.diag(precision) + (design.T * chances * (1 - chances)) @ design)

    chances = expit(overall @ curve)
    accuracy, variances = float(chances.mean()), chances * (1 - chances)
    gradient = variances @ overall / len(current)
    variance = gradient @ covariance @ gradient + variances.mean() / len(current)
    reach = 1.96 * np.sqrt(variance) / (accuracy * (1 - accuracy))
    slack = tuning.CURVE_SLACK / np.sqrt(len(is_right))
    sides = np.array([-1, 1])
    low, high = (expit(logit(accuracy) + sides * reach) + sides * slack).clip(0, 1).tolist()
    return Audit(center, *curve.tolist()), (accuracy, low, high)


def _design(confidences: Floats, center: float) -> Doubles:
    odds = logit(confidences.astype(np.float64).clip(*tuning.CONFIDENCES))
    return np.column_stack([np.ones_like(odds), odds - center])
