"""What can be said of a model's predictions on some rows, without their labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ClassEstimate:
    """One class among the rows. Each figure runs from 0 to 1.

    Attributes:
        share: Of the rows that truly are of this class.
        recall: Of those, how many the model finds. None if the rows seem to hold none.
        precision: Of the rows that the model gives this class, how many are right. None if it gives none.
    """

    share: float
    recall: float | None
    precision: float | None


@dataclass(frozen=True)
class Estimate:
    """The quality to expect of a model on some rows. Each figure runs from 0 to 1.

    Attributes:
        interval: The low and high ends of `accuracy`. It aims to hold the truth nine times in ten.
        balanced_accuracy: The mean recall of the classes that the rows seem to hold.
        novelty: The share of the rows that are unlike all that training saw.
        doubts: Short sentences on why the predictions should not be relied on. Usually there are none.
    """

    accuracy: float
    interval: tuple[float, float]
    balanced_accuracy: float
    per_class: Mapping[Any, ClassEstimate]
    novelty: float
    doubts: tuple[str, ...]
