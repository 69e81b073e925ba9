"""Tries a rollout by id: how many must run both instruments, so that the others need not?"""

from contextlib import suppress
from itertools import takewhile

import numpy as np
import polars as pl

from fdesl_tasks.common.progress import track
from fdesl_tasks.errors import FdeslError, TrainingError
from fdesl_tasks.registry.forecasts import HELPFUL_GAIN
from fdesl_tasks.rehearsal.change import Cut, PlannedChange
from fdesl_tasks.rehearsal.findings import RolloutSize, RolloutTrial
from fdesl_tasks.rehearsal.grading import Measure, grade
from fdesl_tasks.rehearsal.history import LabelledHistory
from fdesl_tasks.rehearsal.models import Trainer
from fdesl_tasks.training import learner

_TRIALS = 5


def ids_to_visit(history: LabelledHistory, change: PlannedChange, cut: Cut) -> list[str]:
    """Those that are in the overlap and have labels among the graded rows, in a seeded order."""
    if not change.add:
        raise FdeslError("--rollout tries new hardware. Name its columns with --add.")
    ids, graded = history.rows["id"].cast(pl.String), slice(cut.graded.start, cut.graded.stop)
    lasting = set(ids[cut.overlap.start : cut.overlap.stop]) & set(
        ids[graded].filter(history.labels[graded].is_not_null())
    )
    if len(lasting) < 2:
        raise FdeslError(
            "--rollout needs two or more ids that last from the overlap to the end of the history. "
            "Name the column of the boxes or sites with --id."
        )
    return list(map(str, np.random.default_rng(history.rules.seed).permutation(sorted(lasting))))


def try_rollout(trainer: Trainer, ids: list[str], by: Measure) -> RolloutSize:
    """Up to half of the ids get an overlap, and the other half grade it."""
    half, stage = len(ids) // 2, trainer.cut.graded
    rows, labels = trainer.rows(stage, trainer.change.new), trainer.labelled(stage, ()).labels
    has_label = trainer.history.labels[stage.start : stage.stop].is_not_null().to_numpy()
    is_other = rows["id"].cast(pl.String).is_in(ids[half:]).to_numpy()
    trials = []
    for count in track(
        [*np.unique(np.geomspace(1, half, _TRIALS).round().astype(int)).tolist(), len(ids)], "rolling out"
    ):
        figures = None
        with suppress(TrainingError):
            answers = learner.predict(trainer.carried(trainer.cut.overlap, ids[:count]), rows)
            figures = grade(labels[is_other[has_label]], answers[is_other & has_label], trainer.units).figures
        trials.append(RolloutTrial(ids=count, figures=figures))
    return RolloutSize(trials=tuple(trials), enough=_fewest(trials, by))


def _fewest(trials: list[RolloutTrial], by: Measure) -> int:
    """From which on every trial is as good as that with all ids, so that one lucky id decides nothing."""
    least = whole.of(by) - HELPFUL_GAIN if (whole := trials[-1].figures) else np.inf
    good = takewhile(lambda trial: trial.figures and trial.figures.of(by) > least, reversed(trials))
    return min((trial.ids for trial in good), default=trials[-1].ids)
