"""Finds a drop in accuracy that has not been made good."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from math import sqrt
from statistics import median

from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry.ledger import Ledger

# The usual level is the median of this many days. A drop that lasts as long has become the usual level.
_USUAL_DAYS = 30
# How many standard errors of a day's accuracy may be put down to chance.
_ERRORS = 2


@dataclass(frozen=True)
class DailyAccuracy:
    day: date
    accuracy: float
    labels: int | None
    """How many labels measured it. None for an estimate."""


@dataclass(frozen=True)
class AccuracyDrop:
    first: DailyAccuracy
    usual: float

    @property
    def words(self) -> str:
        what = f"Accuracy on {self.first.labels:,} labels" if self.first.labels else "Estimated accuracy"
        return f"{what} fell from {self.usual:.0%} to {self.first.accuracy:.0%} on {self.first.day}."


def standing_drop(ledger: Ledger, least: float, *, turns_over: bool) -> AccuracyDrop | None:
    """By labels, and by the estimate on the days that they have not reached.

    Degraded and disputed days are left out, since their cause is known. So is the estimate of a stream whose
    features turn over, since it moves with every new set of them.
    """
    measured, estimated = [], []
    for day, entry in ledger.days.items():
        is_whole = entry.accepted and entry.accepted.verdict != Verdict.DEGRADED
        if is_whole and entry.scores and not entry.scores.disputed:
            estimated.append(DailyAccuracy(day, entry.scores.estimated_accuracy, None))
            if entry.grade and entry.grade.accuracy is not None:
                measured.append(DailyAccuracy(day, entry.grade.accuracy, entry.grade.labelled))
    by_labels = last_drop(measured, least)
    by_estimate = None if turns_over else last_drop(estimated, least)
    if by_estimate and (not measured or measured[-1].day < by_estimate.first.day):
        return by_labels or by_estimate
    return by_labels


def last_drop(days: Iterable[DailyAccuracy], least: float) -> AccuracyDrop | None:
    """A drop stands until half of it is made good, and gives way to a further drop from the new level."""
    level: list[float] = []
    drop = None
    for found in days:
        usual = median(level[-_USUAL_DAYS:]) if level else found.accuracy
        chance = _ERRORS * sqrt(0.25 / found.labels) if found.labels else 0.0
        if usual - found.accuracy >= least + chance:
            drop, level = AccuracyDrop(found, usual), []
        elif drop and found.accuracy >= drop.usual - least / 2:
            drop, level = None, []
        elif len(level) >= _USUAL_DAYS:
            drop = None
        level.append(found.accuracy)
    return drop
