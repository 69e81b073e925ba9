"""The accuracy to expect at training time, with its interval."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import tuning
from fdesl_tasks.model.blueprint import Floats, Indices

LabelAccuracy = tuple[float, float, float]
"""How often the labels themselves are right: an estimate, and its low and high ends."""


@dataclass(frozen=True)
class Baseline:
    """The accuracy to expect on the rows that training last saw.

    Attributes:
        support: How often the judges agreed with the model there.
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
    """How often the judges' `votes` [judges, rows, classes] name the class that the model does."""
    agreed = (votes.argmax(axis=2) == probabilities.argmax(axis=1)).mean(axis=0)
    return float(np.average(agreed, weights=None if weights is None else weights + 1e-6))


def from_held_out(held_out: Floats, codes: Indices, support: float) -> Baseline:
    """Measures accuracy on held-out probabilities, with Wilson's 95% interval."""
    predicted, rows, z = held_out.argmax(axis=1), len(codes), 1.96
    accuracy = float(np.mean(predicted == codes))
    centre, reach = accuracy * rows + z * z / 2, z * math.sqrt(rows * accuracy * (1 - accuracy) + z * z / 4)
    low, high = (float(np.clip((centre + side * reach) / (rows + z * z), 0, 1)) for side in (-1, 1))
    mix = (np.bincount(codes) / rows).astype(np.float32)
    return Baseline(accuracy, min(low, accuracy), max(high, accuracy), support, mix)


def ceiling(agreement: float, chance: float) -> float:
    """The most accuracy that the overlap can pass on: near chance, if its pairs are shuffled."""
    return agreement + min(tuning.AGREEMENT_SLACK, max(0.0, agreement - chance))


def without_labels(accuracy: float, pairs: int, novelty: float) -> tuple[float, float]:
    """Puts an interval around an estimate. Its width is empirical, and aims to hold nine cases in ten.

    On rows that are unlike the overlap, models agree on their mistakes, so the low end falls further.
    """
    fixed, per_error, per_pair = tuning.INTERVAL_REACH
    reach = fixed + per_error * (1 - accuracy) + per_pair / math.sqrt(pairs)
    return max(0.0, accuracy - tuning.LOW_SIDE * reach - 2 * novelty**2), min(1.0, accuracy + reach)
