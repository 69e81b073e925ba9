"""The reasons to train on a stable day, in words. Each function gives None if its reason does not hold."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import NamedTuple

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.drift import Drift, Profile
from fdesl_tasks.registry.entries import Attempt
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.versions import Card


class Causes(NamedTuple):
    labels: str | None = None
    sensors: str | None = None
    drift: str | None = None


def freshly_labelled(ledger: Ledger, last_trained: date, tonight: date) -> list[date]:
    """The days whose labels came after the last training."""
    spans = [
        found.covers for found in ledger.labels.values() if found.copy_id and found.counts_from > last_trained
    ]
    graded = (day for day, entry in ledger.days.items() if entry.grade and day < tonight)
    return [day for day in graded if any(first <= day <= end for first, end in spans)]


def label_cause(
    ledger: Ledger, live: Card | None, fresh: list[date], last_trained: date, last: Attempt | None
) -> str | None:
    if fresh:
        return f"New labels cover {abbreviate([str(day) for day in reversed(fresh)], 3)}."
    if live is None:
        return "There is no model yet."
    for day, found in ledger.labels.items():
        if found.withdrawn and found.withdrawn.learnt_by == live.version and found.counts_from > last_trained:
            return f"The labels of {day} were withdrawn."
    if last and last.outcome == "held" and last.version != ledger.live and not ledger.pinned:
        return "The last candidate was held back."
    return None


def sensor_cause(
    live: Card, today: Profile, sick: set[str], change_share: float, needed: tuple[str, ...] = ()
) -> str | None:
    """`today` is the profile of the repaired rows."""
    if relied_on := sorted(sick & set(live.features)):
        return f"The model relies on sensors that are sick: {abbreviate(relied_on)}."
    if healed := [name for name in live.without if name in today.features]:
        return f"Sensors that the model leaves out work again: {abbreviate(healed)}."
    lost = silences(live.reference.rates, today.rates, today.rows)
    if needed or lost.share >= change_share:
        return f"The model relies on features that are gone: {abbreviate(lost.features)}."
    return None


def revision_cause(live: Card, repairs: Mapping[date, str], stored: Collection[date]) -> str | None:
    """`repairs` are those that stand now."""
    days = sorted({day for stage in live.stages.values() for day in stage}.intersection(stored))
    if revised := [str(day) for day in days if repairs.get(day) != live.repairs.get(day)]:
        return f"The model learnt from readings that are now read otherwise: {abbreviate(revised, 3)}."
    return None


def drift_cause(drift: Drift | None, settings: StreamSettings) -> str | None:
    if drift and settings.training.adapt_to_drift and drift.size >= settings.features.drift_threshold:
        most = abbreviate(drift.features, 3)
        return f"The rows have drifted by {drift.size:.2f} standard deviations, most in {most}."
    return None
