"""A day's estimate, made for each group of rows where two models share them or none can read some."""

from dataclasses import dataclass, replace

import numpy as np

from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.faults import repair_profile
from fdesl_tasks.features.profiling import profile
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.model.routing import Router
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.registry.days import read_profile
from fdesl_tasks.registry.entries import RowGroup
from fdesl_tasks.registry.forecasts import find_forecast
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.scores import ScoringJob
from fdesl_tasks.registry.versions import read_card
from fdesl_tasks.rows.tables import Rows, observed
from fdesl_tasks.scoring.assessment import Assessment, assess
from fdesl_tasks.storage import Store
from fdesl_tasks.stream import Stream


@dataclass(frozen=True)
class _Group:
    version: str | None
    """None for the rows that no model can read."""
    size: int
    assessed: Assessment


def assess_groups(
    history: History, stream: Stream, job: ScoringJob, router: Router, rows: Rows, handed: int, guessed: int
) -> tuple[Assessment, tuple[RowGroup, ...]]:
    """`rows` are a sample of the day's, of which so many were `handed` to the companion, or `guessed`."""
    count, readable = job.rows.count, observed(rows, router.feature_names)
    if not (stream.kind.has_sensors and readable.any()):  # the estimate allows for them
        guessed = 0
    today = repair_profile(read_profile(history.store, job.day, job.rows), job.faults)
    if not (handed or guessed):
        return assess(history, stream, job, router.live, rows, today), ()

    is_handed = router.handed_over(rows)
    shares = (
        (job.version, count - handed - guessed, ~is_handed),
        ((job.companion or job).version, handed, is_handed),
    )
    groups = [
        _Group(version, size, _assess_version(history, stream, job, version, scorer, own, today))
        for scorer, (version, size, chosen) in zip(router.scorers, shares, strict=False)
        if (own := rows.filter(chosen & readable)).height
    ]
    largest = max(groups, key=lambda group: group.size).assessed.estimate
    if guessed:
        guessing = _guessing(largest, len(router.widest.classes), guessed)
        groups.append(_Group(None, guessed, Assessment(guessing, impaired=False)))
    return _combined(groups, largest, stream.settings.features.change_share * count)


def _assess_version(
    history: History,
    stream: Stream,
    job: ScoringJob,
    version: str,
    scorer: Scorer,
    rows: Rows,
    today: Profile,
) -> Assessment:
    """On the `rows` that it scored."""
    rollout = history.ledger.accepted()[job.day].rollout
    if rollout and rollout.spread.uneven:
        seen = profile(rows)
    else:  # where things move among the sensors, those that a group lacks are not silent
        seen = today if version == job.version else read_card(history.store, version).reference
    assessed = assess(history, stream, job.replace(version=version), scorer, rows, seen)
    return _minding_forecast(history.store, version, assessed) if rollout and rollout.spread.new else assessed


def _combined(groups: list[_Group], scale: Quality, least: float) -> tuple[Assessment, tuple[RowGroup, ...]]:
    """A group's doubts are the day's if it has at `least` so many rows."""
    parts = ((group, group.assessed.estimate.on_scale_of(scale)) for group in groups)
    entries = tuple(
        RowGroup(
            version=group.version, rows=group.size, estimated_accuracy=part.value, interval=part.interval
        )
        for group, part in parts
    )
    figures = [(entry.estimated_accuracy, *entry.interval) for entry in entries]
    value, low, high = map(float, np.average(figures, axis=0, weights=[group.size for group in groups]))
    weighty = [group.assessed for group in groups if group.size >= least]
    doubts = tuple(dict.fromkeys(doubt for each in weighty for doubt in each.estimate.doubts))
    estimate = replace(scale, value=value, interval=(low, high), doubts=doubts)
    disputed = any(group.assessed.disputed for group in groups)
    return Assessment(estimate, any(each.impaired for each in weighty), disputed), entries


def _minding_forecast(store: Store, version: str, assessed: Assessment) -> Assessment:
    """Ids may lose their old features although the forecast said that they should not."""
    forecast = find_forecast(store, version)
    if not (forecast and forecast.obstacle):
        return assessed
    doubts = (*assessed.estimate.doubts, f"Some ids have given up their old features. {forecast.obstacle}")
    return replace(assessed, estimate=replace(assessed.estimate, doubts=doubts))


def _guessing(like: Quality, classes: int, rows: int) -> Quality:
    doubt = f"No model can read {rows:,} of the rows, so their scores are guesses."
    value, interval = (1 / classes, (0.0, 1.0)) if classes else (0.0, (-1.0, 0.5))
    return Quality(value, interval, doubts=(doubt,), units=like.units)
