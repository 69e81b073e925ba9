"""The accuracy to expect, with its interval: from training, and from the labels of a refinement."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq, minimize
from scipy.special import expit, log_expit, logit

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.novelty import Vicinity
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Block, Doubles, Floats, Indices, Mixture

LabelAccuracy = tuple[float, float, float]
"""How often the labels themselves are right: an estimate, and its low and high ends."""


@dataclass(frozen=True)
class Baseline:
    """The accuracy to expect on the rows that training last saw.

    Attributes:
        support: How often the references agreed with the model there.
        mix: The share of each class among the labels.
    """

    accuracy: float
    low: float
    high: float
    support: float
    mix: Floats

    def moved_to(self, support: float) -> float:
        """Gives the accuracy of rows with another support. Errors grow in proportion to what it lacks."""
        slope = min((1 - self.accuracy) / max(1 - self.support, 1e-6), 1.0) if support > self.support else 1.0
        return float(np.clip(self.accuracy + slope * (support - self.support), 0, 1))

    def interval_at(self, accuracy: float, rows: int, novelty: float) -> tuple[float, float]:
        """Moves the interval to a batch's accuracy, and widens it for few rows and for novel ones."""
        chance = 1.64 * math.sqrt((accuracy * (1 - accuracy) + 1 / rows) / rows)
        daily = tuning.DAILY_REACH[0] + tuning.DAILY_REACH[1] * (1 - accuracy)
        below = math.hypot(max(self.accuracy - self.low, daily), chance, novelty * accuracy / 2)
        above = math.hypot(max(self.high - self.accuracy, daily), chance)
        return max(0.0, accuracy - below), min(1.0, accuracy + above)

    def given_labels(self, labels: LabelAccuracy | None) -> "Baseline":
        """Counts in the errors of labels that were another model's predictions.

        The two models' errors neither add up nor coincide, as both fail on hard rows and a student undoes
        some of its teacher's slips. A norm joins them, which lies between their maximum and their sum.
        """
        if labels is None:
            return self
        errors = 1 - np.array([(self.accuracy, self.low, self.high), labels])
        accuracy, low, high = (1 - np.linalg.norm(errors, tuning.INHERITED_ERRORS, axis=0)).clip(0).tolist()
        return replace(self, accuracy=accuracy, low=low, high=high)


def check_label_accuracy(labels: LabelAccuracy | None, name: str = "label_accuracy") -> None:
    """Raises TrainingError unless `labels` is None or an estimate within its interval."""
    if labels is not None and not (
        np.shape(labels) == (3,) and 0 <= labels[1] <= labels[0] <= labels[2] <= 1
    ):
        raise TrainingError(
            f"{name} must be (estimate, low, high) from 0 to 1, and the estimate must lie "
            f"between the other two. It is {labels}."
        )


def support(votes: Floats, probabilities: Floats, weights: Floats | None = None) -> float:
    """How often the references' `votes` [references, rows, classes] name the class that the model does."""
    agreed = (votes.argmax(axis=2) == probabilities.argmax(axis=1)).mean(axis=0)
    return float(np.average(agreed, weights=None if weights is None else weights + 1e-6))


def from_held_out(held_out: Floats, codes: Indices, support: float) -> Baseline:
    """Measures accuracy on held-out probabilities. However many they are, later days will differ."""
    accuracy, mix = float(np.mean(held_out.argmax(axis=1) == codes)), np.bincount(codes) / len(codes)
    exact = Baseline(accuracy, accuracy, accuracy, support, mix.astype(np.float32))
    low, high = exact.interval_at(accuracy, len(codes), novelty=0)
    return replace(exact, low=low, high=high)


def without_labels(accuracy: float, pairs: float, novelty: float) -> tuple[float, float]:
    """Puts an interval around an estimate. Its width is empirical, and aims to hold nine cases in ten.

    On rows that are unlike the overlap, models agree on their mistakes, so the low end falls further.
    """
    fixed, per_error, per_pair = tuning.INTERVAL_REACH
    reach = fixed + per_error * (1 - accuracy) + per_pair / math.sqrt(pairs)
    return max(0.0, accuracy - reach - 2 * novelty**2), min(1.0, accuracy + reach)


@dataclass(frozen=True)
class ConfidenceCurve:
    """A logistic curve from the log odds of confidence, less `center`, to the chance of being right.

    Counting hits would mislead, since the rows that were asked for are the hard ones. So the labels fit this
    curve, and it is averaged over the rows in question.
    """

    center: float
    level: float
    slope: float

    def chances(self, probabilities: Floats) -> Doubles:
        """Gives each row's chance of being right, from its probabilities [rows, classes]."""
        return np.asarray(expit(_design(probabilities.max(axis=1), self.center) @ (self.level, self.slope)))


def fit_confidence_curve(
    confidences: Floats, is_right: NDArray[np.bool_], current: Floats, expected: float
) -> tuple[ConfidenceCurve, LabelAccuracy]:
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
    return ConfidenceCurve(center, *curve.tolist()), (accuracy, low, high)


def _design(confidences: Floats, center: float) -> Doubles:
    odds = logit(confidences.astype(np.float64).clip(*tuning.CONFIDENCES))
    return np.column_stack([np.ones_like(odds), odds - center])


@dataclass(frozen=True)
class RefinedAccuracy:
    """A refined model's accuracy on a batch.

    Labels speak for rows like theirs. On other rows the model is worth what the carried one is: the reference
    models say how much, less what the labels found that estimate to be too high by.

    Attributes:
        near_labels: The accuracy on rows like the labelled ones, when those came. Its support is the
            carried model's there.
        carried: The carried model's own baseline.
        credit: The share of its estimated accuracy that the labels bore out.
    """

    mixture: Mixture
    placement: Floats
    blocks: tuple[Block, ...]
    vicinity: Vicinity
    curve: ConfidenceCurve
    near_labels: Baseline
    carried: Baseline
    credit: float

    def assess(
        self, readings: Floats, probabilities: Floats, votes: Floats | None, rows: int, novelty: float
    ) -> LabelAccuracy:
        """Gives the accuracy on a batch of `rows` with its interval, from a sample and the `votes` on it."""
        like = self.vicinity.likeness(forward.encode(self.blocks, readings), tuning.ASSESSED_REACH)
        carried = forward.probabilities(self.mixture, readings)
        accuracy = float(np.average(self.curve.chances(probabilities), weights=like + 1e-6))
        if votes is not None:
            # The references know only the carried model, so they count where its answer still stands.
            unchanged = np.mean((carried @ self.placement).argmax(axis=1) == probabilities.argmax(axis=1))
            lost = self.near_labels.support - support(votes, carried, like)
            if lost > 0:
                accuracy = max(0.0, min(accuracy, self.near_labels.accuracy - float(unchanged) * lost))
        figures = accuracy, *self.near_labels.interval_at(accuracy, rows, novelty)
        return self.overall(
            figures, like, without_refining(self.carried, votes, carried, 1 - like), rows, novelty
        )

    def overall(
        self, near_labels: LabelAccuracy, like: Floats, expected: float, rows: int, novelty: float
    ) -> LabelAccuracy:
        """Joins the figures for rows like the labelled ones with the carried model's estimate for others."""
        accuracy = max(self.credit * expected, min(expected, 1 / self.placement.shape[1]))
        low, high = self.carried.interval_at(accuracy, rows, novelty)
        others = accuracy, low, max(high, expected, near_labels[2])
        # A shift that takes rows away from the labels puts others in the place of another class's.
        share = float(like.mean() * min(1, like.mean() / tuning.SPACED_SHARE))
        accuracy, low, high = (share * np.array(near_labels) + (1 - share) * np.array(others)).tolist()
        return accuracy, low, high


def without_refining(baseline: Baseline, votes: Floats | None, carried: Floats, weights: Floats) -> float:
    """Gives the carried model's estimate without labels, for rows with these weights."""
    return baseline.accuracy if votes is None else baseline.moved_to(support(votes, carried, weights))
