"""Lets labels choose between two explanations of a sensor's readings: that they are right, or a fault."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.features.faults import SensorFault

Ruling = Literal["confirmed", "cleared", "relearnt"]
"""`relearnt`: the readings are right, but only a model that has learnt from these labels can use them."""

# From this many labels, training finds out what a sensor's new readings are worth.
_TEACHING = 100
# A wrong correction may still help a little. The right one makes good this share of the model's loss.
_RESTORED = 0.75
# Rows with this share of one label are of one class, since labels seldom change at the very row.
_ONE_CLASS = 0.95


class SensorTrial(NamedTuple):
    """For each labelled row in question."""

    as_read: NDArray[np.bool_]
    """Whether the model is right if the readings are."""
    as_faulty: NDArray[np.bool_]
    """Whether it is right if they are repaired."""
    is_new_class: NDArray[np.bool_]
    is_asked: NDArray[np.bool_]
    labels: NDArray[np.generic]

    @property
    def teaches(self) -> bool:
        return bool(np.count_nonzero(~self.is_asked) >= _TEACHING)

    @property
    def is_one_class(self) -> bool:
        return bool(np.unique(self.labels, return_counts=True)[1].max() >= _ONE_CLASS * self.labels.size)

    @staticmethod
    def joined(trials: Sequence["SensorTrial"]) -> "SensorTrial":
        return SensorTrial(*map(np.concatenate, zip(*trials, strict=True)))


def rule(faults: Sequence[SensorFault], trial: SensorTrial, usual_accuracy: float) -> Ruling | None:
    """On faults that began together. None while the labels leave it open."""
    if not trial.as_read.size:
        return None
    if trial.is_new_class.mean() >= 0.5:
        return "relearnt"
    if _beats(trial.as_read, trial.as_faulty):
        is_as_good = usual_accuracy - trial.as_read.mean() <= trial.as_read.size**-0.5
        return "cleared" if is_as_good else "relearnt"
    repair_helps = _beats(trial.as_faulty, trial.as_read)
    if any(fault.kind == "stuck" for fault in faults):
        # While the class stands still too, the value may be how that class reads, which the model never saw.
        may_be_true = trial.teaches and trial.is_one_class
        return "confirmed" if repair_helps and not may_be_true else None
    is_corrected = any(fault.conversion or fault.new_name for fault in faults)
    is_fair = trial.teaches or not any(fault.is_applied for fault in faults)  # else its hard rows were asked
    is_proven = any(fault.basis == "evidence" for fault in faults)
    if is_corrected and is_fair and not is_proven and _falls_short(trial, usual_accuracy):
        return "relearnt"
    if repair_helps:
        return "relearnt" if trial.teaches and not is_corrected else "confirmed"
    is_open = all(fault.is_open for fault in faults)
    return "cleared" if is_open and trial.as_read.size >= _TEACHING else None


def _beats(one: NDArray[np.bool_], other: NDArray[np.bool_]) -> bool:
    """A sign test, at two standard deviations."""
    wins, losses = np.count_nonzero(one & ~other), np.count_nonzero(other & ~one)
    return bool(wins - losses > 2 * np.sqrt(wins + losses))


def _falls_short(trial: SensorTrial, usual_accuracy: float) -> bool:
    """Whether the model has lost more than chance explains, and the repair does not restore it."""
    gain, loss = (accuracy - trial.as_read.mean() for accuracy in (trial.as_faulty.mean(), usual_accuracy))
    allowed = 0 if trial.teaches else (1 - _RESTORED) * loss
    chance = 2 * np.sqrt((trial.as_faulty.var() + 1 / trial.as_read.size) / trial.as_read.size)
    return bool(loss - gain > max(allowed, chance))
