"""Finds a fall in accuracy that has not been made good."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from math import sqrt
from statistics import median

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.registry.ledger import Ledger

# The usual level is the median of this many days. A fall that lasts as long has become the usual level.
_USUAL_DAYS = 30
# How many standard errors of a day's accuracy may be put down to chance.
_ERRORS = 2


@dataclass(frozen=True)
class Reading:
    day: date
    accuracy: float
    labels: int | None
    """How many labels measured it. None for an estimate."""


@dataclass(frozen=True)
class Fall:
    first: Reading
    usual: float

    @property
    def words(self) -> str:
        what = f"Accuracy on {self.first.labels:,} labels" if self.first.labels else "Estimated accuracy"
        return f"{what} fell from {self.usual:.0%} to {self.first.accuracy:.0%} on {self.first.day}."


def standing_fall(ledger: Ledger, settings: StreamSettings) -> Fall | None:
    """By labels, and by the estimate on the days that they have not reached.

    Degraded days are left out, since their cause is known. So is the estimate of a stream whose features
    turn over, since it moves with every new set of them.
    """
    measured, estimated = [], []
    for day, entry in ledger.days.items():
        if entry.scores and entry.accepted and entry.accepted.verdict != Verdict.DEGRADED:
            estimated.append(Reading(day, entry.scores.estimated_accuracy, None))
            if entry.grade and entry.grade.accuracy is not None:
                measured.append(Reading(day, entry.grade.accuracy, entry.grade.labelled))
    drop = settings.alerts.accuracy_drop
    by_labels = last_fall(measured, drop)
    by_estimate = None if kind_of(settings).turns_over else last_fall(estimated, drop)
    if by_estimate and (not measured or measured[-1].day < by_estimate.first.day):
        return by_labels or by_estimate
    return by_labels


def last_fall(readings: Iterable[Reading], drop: float) -> Fall | None:
    """A fall stands until half of it is made good, and gives way to a further fall from the new level."""
    level: list[float] = []
    fall = None
    for reading in readings:
        usual = median(level[-_USUAL_DAYS:]) if level else reading.accuracy
        chance = _ERRORS * sqrt(0.25 / reading.labels) if reading.labels else 0.0
        if usual - reading.accuracy >= drop + chance:
            fall, level = Fall(reading, usual), []
        elif fall and reading.accuracy >= fall.usual - drop / 2:
            fall, level = None, []
        elif len(level) >= _USUAL_DAYS:
            fall = None
        level.append(reading.accuracy)
    return fall
