"""Tries a change on labelled history: trains each scenario's model, and grades them all on the last rows."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.common import progress
from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.config.stream import Labelling
from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning.tuning import UNEVEN_CLASSES
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.model.target import Labels, coverage
from fdesl_tasks.registry.forecasts import COVERING_ROWS
from fdesl_tasks.rehearsal.advice import conclude, enough
from fdesl_tasks.rehearsal.change import Cut, PlannedChange
from fdesl_tasks.rehearsal.findings import (
    EstimateCalibration,
    Findings,
    LabelBand,
    OverlapLength,
    OverlapTrial,
    Period,
    Rehearsal,
    Scenario,
    Stage,
)
from fdesl_tasks.rehearsal.grading import (
    Graded,
    Interval,
    Measure,
    NumberFigures,
    ScenarioFigures,
    is_by_chance,
)
from fdesl_tasks.rehearsal.history import LabelledHistory
from fdesl_tasks.rehearsal.models import Trainer
from fdesl_tasks.rehearsal.rollout import ids_to_visit, try_rollout
from fdesl_tasks.rows.tables import Rows
from fdesl_tasks.training import learner
from fdesl_tasks.training.stages import Labelled

_SHORTER_OVERLAPS = (8, 4, 2)
"""The overlap is tried again at its length divided by each of these."""
_BY_COST: tuple[Scenario, ...] = "guess", "do_nothing", "carried", "carried_with_labels"
_PERIODS, _ROWS_A_PERIOD = 10, 50
_BANDS = 20
_USUAL_GAPS = 0.99
_BEYOND = 0.05
"""From this share, labels outside the range that was taught are worth a note."""


def rehearse(
    history: LabelledHistory, change: PlannedChange, cut: Cut, *, rollout: bool = False
) -> Rehearsal:
    """Raises `TrainingError` if a stage's rows give no model."""
    trainer, ids = Trainer(history, change, cut), ids_to_visit(history, change, cut) if rollout else None
    later = trainer.labelled(cut.graded, change.new)
    with progress.task("rehearsing", 4 + len(_SHORTER_OVERLAPS) * bool(change.add)) as task:
        graded, carried, asked = _scenarios(trainer, task)
        is_uneven = np.unique(later.labels, return_counts=True)[1].max() > UNEVEN_CLASSES * len(later.labels)
        by: Measure = "skill" if trainer.units else "balanced_accuracy" if is_uneven else "accuracy"
        overlap = _overlap_length(trainer, graded["carried"].figures, by, task) if change.add else None
    scale = Quality(0, (0, 0), units=trainer.units)
    comparable = {
        name: found for name, found in graded.items() if name != "unchanged" or not cut.has_happened
    }
    stages = {"previous": cut.previous, "overlap": cut.overlap, "current": cut.current, "graded": cut.graded}
    periods = _periods(carried, later, comparable, scale)
    estimate = _calibration(carried, later.rows, graded["carried"].merits, scale)
    holds = is_by_chance(sum(not period.estimate.honest for period in periods), len(periods))
    findings = Findings(
        source=history.name,
        retire=change.retire,
        add=change.add,
        kept=tuple(name for name in history.columns if name not in {*change.retire, *change.add}),
        stages={name: _stage(history, rows) for name, rows in stages.items() if rows},
        scenarios={scenario: found.figures for scenario, found in graded.items()},
        leads=leads(graded, by),
        has_happened=cut.has_happened,
        labels_asked=asked,
        measure=by,
        overlap=overlap,
        estimate=estimate.replace(honest=estimate.honest and holds),
        periods=periods,
        notes=(*history.notes, *_caveats(trainer, later)),
        units=trainer.units,
        predicted=_bands(later.labels, graded["carried"].predictions) if trainer.units else None,
    )
    return conclude(findings).replace(rollout=try_rollout(trainer, ids, by) if ids else None)


def leads(graded: Mapping[Scenario, Graded], by: Measure) -> dict[Scenario, dict[Scenario, Interval]]:
    return {
        one: {other: graded[one].lead_over(graded[other], by) for other in _BY_COST[:place]}
        for place, one in enumerate(_BY_COST)
        if one.startswith("carried")
    }


def _scenarios(trainer: Trainer, task: progress.Task) -> tuple[dict[Scenario, Graded], bytes, int]:
    """Also gives the carried model, and the number of labels that it asked for."""
    change, cut = trainer.change, trainer.cut
    task.description = "training the old model"
    before = _explained("before the change", trainer.before)
    task.description, task.done = "carrying it across", 1
    carried = _explained("across the change", lambda: trainer.carried(cut.overlap))
    task.description, task.done = "asking for labels", 2
    refined, asked = trainer.with_labels(carried, Labelling().rows)
    task.description, task.done = "training with full labels", 3
    full = _explained("after the change", trainer.fully_labelled)
    task.done = 4

    graded: dict[Scenario, Graded] = {
        "guess": trainer.guessed(),
        "unchanged": trainer.graded(before, cut.graded_unchanged, change.old),
        "do_nothing": _graded(trainer, before),
        "carried": _graded(trainer, carried),
        "carried_with_labels": _graded(trainer, refined),
        "fully_labelled": _graded(trainer, full),
    }
    return graded, carried, asked


def _explained(when: str, train: Callable[[], bytes]) -> bytes:
    try:
        return train()
    except TrainingError as error:
        raise TrainingError(
            f"No model can be trained {when}. {error} --before and --overlap move the cuts."
        ) from error


def _graded(trainer: Trainer, model: bytes) -> Graded:
    return trainer.graded(model, trainer.cut.graded, trainer.change.new)


def _overlap_length(
    trainer: Trainer, whole: ScenarioFigures | NumberFigures, by: Measure, task: progress.Task
) -> OverlapLength:
    """A shorter overlap starts later, and ends when the whole one does."""
    overlap, shorter = trainer.cut.overlap, []
    for divisor in _SHORTER_OVERLAPS:
        task.description = f"trying 1/{divisor} of the overlap"
        part, figures = overlap[-max(len(overlap) // divisor, 1) :], None
        with suppress(TrainingError):
            figures = _graded(trainer, trainer.carried(part)).figures
        shorter.append(_trial(trainer, part, figures))
        task.done += 1
    trials = *shorter, _trial(trainer, overlap, whole)
    return OverlapLength(trials=trials, enough=enough(trials, by))


def _trial(trainer: Trainer, part: range, figures: ScenarioFigures | NumberFigures | None) -> OverlapTrial:
    stage = _stage(trainer.history, part)
    rows = coverage(trainer.taught, trainer.labelled(part, ()).labels, trainer.history.unit)
    least = COVERING_ROWS * stage.labelled_rows / stage.rows  # the rows without labels have classes too
    return OverlapTrial(
        **dict(stage),
        uncovered_classes=tuple(name for name, count in rows.items() if count < max(least, 1)),
        **figures.model_dump(include={"accuracy", "balanced_accuracy", "skill", "error"}) if figures else {},
    )


def _rounded(figure: float, scale: Quality) -> float:
    return float(figure) if scale.units else round(float(figure), 4)


def _calibration(
    carried: bytes, rows: Rows, merits: NDArray[np.float64], scale: Quality
) -> EstimateCalibration:
    said = learner.estimate(carried, rows, scale.units.unit if scale.units else "")
    expected, measured = (
        _rounded(said.figure(said.value), scale),
        _rounded(scale.figure(merits.mean()), scale),
    )
    low, high = sorted(_rounded(said.figure(end), scale) for end in said.interval)
    return EstimateCalibration(
        accuracy=None if scale.units else expected,
        error=expected if scale.units else None,
        interval=(low, high),
        doubts=said.doubts,
        measured=measured,
        honest=low <= measured <= high,
    )


def _periods(
    carried: bytes, later: Labelled, graded: Mapping[Scenario, Graded], scale: Quality
) -> tuple[Period, ...]:
    count = max(min(_PERIODS, later.rows.height // _ROWS_A_PERIOD), 1)
    periods = []
    for start, end in pairwise(np.linspace(0, later.rows.height, count + 1).astype(int).tolist()):
        rows, merits = (
            later.rows[start:end],
            {name: found.merits[start:end] for name, found in graded.items()},
        )
        figures = {name: _rounded(scale.figure(own.mean()), scale) for name, own in merits.items()}
        periods.append(
            Period(
                rows=rows.height,
                first=rows.get_column("time")[0],
                accuracy=None if scale.units else figures,
                error=figures if scale.units else None,
                estimate=_calibration(carried, rows, merits["carried"], scale),
            )
        )
    return tuple(periods)


def _bands(truth: Labels, predictions: Labels) -> tuple[LabelBand, ...]:
    """Of equal width, over the labels' range."""
    edges = np.histogram_bin_edges(truth, _BANDS)
    place, bands = np.digitize(truth, edges[1:-1]), []
    for number, ends in enumerate(pairwise(edges.tolist())):
        own = predictions[place == number]
        mean, interval = (own.mean(), tuple(np.quantile(own, [0.05, 0.95]))) if len(own) else (None, None)
        bands.append(LabelBand(truth=sum(ends) / 2, rows=len(own), mean=mean, interval=interval))
    return tuple(bands)


def _stage(history: LabelledHistory, rows: range) -> Stage:
    times, labels = history.rows["time"], history.labels[rows.start : rows.stop]
    first, last, gaps = times[rows[0]], times[rows[-1]], times.unique().sort().diff().drop_nulls()
    days = None
    if len(gaps):  # A gap counts for no more than the longest usual one, and the last row for a typical one.
        own = times[rows.start : rows.stop].unique().sort().diff().drop_nulls()
        seconds, usual = (each.dt.total_microseconds().to_numpy() / 1e6 for each in (own, gaps))
        covered = np.minimum(seconds, np.quantile(usual, _USUAL_GAPS, method="lower")).sum() + np.median(
            usual
        )
        days = round(timedelta(seconds=covered) / timedelta(days=1), 5)
    return Stage(rows=len(rows), labelled_rows=labels.count(), first=first, last=last, days=days)


def _caveats(trainer: Trainer, later: Labelled) -> list[str]:
    caveats, (taught, graded) = (
        [],
        (set() if trainer.units else set(each.tolist()) for each in (trainer.taught, later.labels)),
    )
    if (
        trainer.units
        and (beyond := np.mean(later.labels != later.labels.clip(min(trainer.taught), max(trainer.taught))))
        >= _BEYOND
    ):
        caveats.append(f"{beyond:.0%} of the graded labels lie beyond the range of those before the change")
    if unseen := sorted(graded - taught):
        caveats.append(
            f"Only new labels can teach the classes that first come after the change: {abbreviate(unseen)}"
        )
    if absent := sorted(taught - graded):
        caveats.append(f"The figures say nothing of classes that the graded rows lack: {abbreviate(absent)}")
    if trainer.cut.moved_to:
        before, overlap = trainer.cut.moved_to
        caveats.append(
            f"The usual cuts would leave a stage without some {'values' if trainer.units else 'classes'}, "
            f"so these are `--before {before} --overlap {overlap}`"
        )
    if trainer.cut.has_happened:
        caveats.append(
            f"The readings of {abbreviate(trainer.change.retire)} really end, so 'old columns stay' is "
            "graded on their last rows, and not on the same rows as the others"
        )
    return caveats
