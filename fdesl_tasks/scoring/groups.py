"""A day's estimate, made for each group of rows where two models share them or none can read some."""

from dataclasses import replace

import numpy as np
from pydantic import ConfigDict

from fdesl_tasks.features.faults import repair_profile
from fdesl_tasks.features.profiling import profile
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.model.routing import Router
from fdesl_tasks.registry.days import read_profile
from fdesl_tasks.registry.entries import RowGroup
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.scores import ScoringJob
from fdesl_tasks.registry.versions import read_card
from fdesl_tasks.rows.tables import Rows, observed
from fdesl_tasks.scoring.assessment import Assessment, assess
from fdesl_tasks.storage import Store, keys, records
from fdesl_tasks.stream import Stream


class _Forecast(records.Record):
    """Of a version's switch-off forecast, what speaks against the switch however long the overlap is."""

    model_config = ConfigDict(extra="ignore")

    obstacle: str | None = None


def assess_groups(
    history: History, stream: Stream, job: ScoringJob, router: Router, rows: Rows, handed: int, guessed: int
) -> tuple[Assessment, tuple[RowGroup, ...]]:
    """`rows` are a sample of the day's, of which so many were `handed` to the companion, or `guessed`.

    A group's doubts are the day's if it has a significant share of the rows.
    """
    count, readable = job.rows.count, observed(rows, router.feature_names)
    guessed = (
        guessed if stream.kind.has_sensors and readable.any() else 0
    )  # else the estimate allows for them
    today = repair_profile(read_profile(history.store, job.day, job.rows), job.faults)
    if not (handed or guessed):
        return assess(history, stream, job, router.live, rows, today), ()

    rollout = history.ledger.accepted()[job.day].rollout
    is_handed, sizes, found = (
        router.handed_over(rows),
        dict[str | None, int](),
        dict[str | None, Assessment](),
    )
    shares = (
        (job.version, count - handed - guessed, ~is_handed),
        ((job.companion or job).version, handed, is_handed),
    )
    for scorer, (version, size, chosen) in zip(router.scorers, shares, strict=False):
        if (own := rows.filter(chosen & readable)).height:
            if rollout and rollout.spread.uneven:
                seen = profile(own)
            else:  # where things move among the sensors, those that a group lacks are not silent
                seen = today if version == job.version else read_card(history.store, version).reference
            found[version] = assess(history, stream, job.replace(version=version), scorer, own, seen)
            sizes[version] = size
            if rollout and rollout.spread.new:
                found[version] = _minding_forecast(history.store, version, found[version])
    largest = found[max(sizes, key=sizes.__getitem__)].estimate
    sizes[None] = guessed
    if guessed:
        found[None] = Assessment(_guessing(largest, len(router.widest.classes), guessed), impaired=False)
    parts = {version: each.estimate.on_scale_of(largest) for version, each in found.items()}
    groups = tuple(
        RowGroup(version=version, rows=sizes[version], estimated_accuracy=part.value, interval=part.interval)
        for version, part in parts.items()
    )
    figures = [(group.estimated_accuracy, *group.interval) for group in groups]
    value, low, high = map(float, np.average(figures, axis=0, weights=[group.rows for group in groups]))
    least = stream.settings.features.change_share * count
    weighty = [each for version, each in found.items() if sizes[version] >= least]
    doubts = tuple(dict.fromkeys(doubt for each in weighty for doubt in each.estimate.doubts))
    estimate = replace(largest, value=value, interval=(low, high), doubts=doubts)
    impaired, disputed = any(each.impaired for each in weighty), any(each.disputed for each in found.values())
    return Assessment(estimate, impaired, disputed), groups


def _minding_forecast(store: Store, version: str, assessed: Assessment) -> Assessment:
    """Ids may lose their old features although the forecast said that they should not."""
    forecast = records.find(store, keys.forecast(version), _Forecast)
    if not (forecast and forecast.obstacle):
        return assessed
    doubts = (*assessed.estimate.doubts, f"Some ids have given up their old features. {forecast.obstacle}")
    return replace(assessed, estimate=replace(assessed.estimate, doubts=doubts))


def _guessing(like: Quality, classes: int, rows: int) -> Quality:
    doubt = f"No model can read {rows:,} of the rows, so their scores are guesses."
    value, interval = (1 / classes, (0.0, 1.0)) if classes else (0.0, (-1.0, 0.5))
    return Quality(value, interval, doubts=(doubt,), units=like.units)
