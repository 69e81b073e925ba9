"""Finds a drop in accuracy that has not been made good."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from statistics import median

from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.registry.ledger import Ledger

# The usual level is the median of this many days. A drop that lasts as long has become the usual level.
_USUAL_DAYS = 30


@dataclass(frozen=True)
class AccuracyDrop:
    day: date
    fallen: Quality
    usual: float

    @property
    def words(self) -> str:
        what = f"Accuracy on {self.fallen.labels:,} labels" if self.fallen.labels else "Estimated accuracy"
        return f"{what} fell from {self.usual:.0%} to {self.fallen.value:.0%} on {self.day}."


def standing_drop(ledger: Ledger, least: float, *, turns_over: bool) -> AccuracyDrop | None:
    """By labels, and by the estimate on the days that they have not reached.

    Degraded and disputed days are left out, since their cause is known. So is the estimate of a stream whose
    features turn over, since it moves with every new set of them.
    """
    measured, estimated = {}, {}
    for day, entry in ledger.days.items():
        is_whole = entry.accepted and entry.accepted.verdict != Verdict.DEGRADED
        if is_whole and entry.scores and not entry.scores.disputed:
            estimated[day] = entry.scores.quality
            if found := entry.measured:
                measured[day] = found
    by_labels = last_drop(measured, least)
    by_estimate = None if turns_over else last_drop(estimated, least)
    if by_estimate and (not measured or max(measured) < by_estimate.day):
        return by_labels or by_estimate
    return by_labels


def last_drop(days: Mapping[date, Quality], least: float) -> AccuracyDrop | None:
    """A drop stands until half of it is made good, and gives way to a further drop from the new level."""
    level: list[float] = []
    drop = None
    for day, found in days.items():
        usual = median(level[-_USUAL_DAYS:]) if level else found.value
        if usual - (found.interval[1] if found.labels else found.value) >= least:
            drop, level = AccuracyDrop(day, found, usual), []
        elif drop and found.value >= drop.usual - least / 2:
            drop, level = None, []
        elif len(level) >= _USUAL_DAYS:
            drop = None
        level.append(found.value)
    return drop
