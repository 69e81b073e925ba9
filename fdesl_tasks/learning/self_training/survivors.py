"""Decides how far to lean on the columns that survive an evolution.

A model on the survivors learns from true labels but does not adapt. The adapted model adapts, but loses
something at each step from labels to new features. Held-out rows say which is likelier to be right.
"""

from dataclasses import dataclass

import numpy as np
import torch

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.estimation.accuracy import ceiling
from fdesl_tasks.learning.experts import SupervisedFit, fit_supervised
from fdesl_tasks.learning.self_training.committee import HeldOutEvidence
from fdesl_tasks.learning.stages import StageReadings
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Indices


@dataclass(frozen=True)
class Survivors:
    """The model on the surviving columns, the accuracy expected of it, and the share it has earned."""

    fit: SupervisedFit
    accuracy: float
    share: float


def weigh_survivors(
    stages: StageReadings,
    evidence: HeldOutEvidence,
    adapted: Indices,
    rng: np.random.Generator,
    device: torch.device,
) -> Survivors:
    """Trains on the survivors alone. `adapted` is the adapted model's classes on the latest stage."""
    trained = fit_supervised(stages.previous_new, stages.codes, stages.survivors, stages.latest, rng, device)
    held_out = trained.held_out.argmax(axis=1)
    latest = forward.probabilities(trained.mixture, stages.latest).argmax(axis=1)

    # The two models would differ somewhat in any case. Differences beyond that count against the adapted
    # model where the overlap lacked the class, and otherwise against the survivors, as drift.
    unbridged = (evidence.overlap_mix < 0.15 * np.bincount(stages.codes) / len(stages.codes))[latest]
    differs = latest != adapted
    usual = np.mean(held_out != evidence.previous_classes) + 1 - evidence.agreement + tuning.USUAL_DIFFERENCE
    drift = max(0.0, float(np.mean(differs & ~unbridged) - usual))
    expected = max(0.0, float(np.mean(held_out == stages.codes)) - drift)
    rival = evidence.previous_accuracy - tuning.DISAGREEMENT_COST * (1 - evidence.agreement)
    rival = min(rival, ceiling(evidence.agreement, evidence.chance)) - float(np.mean(differs & unbridged))
    # While the overlap lasts, the adapted model has no such way to go, and it reads the new columns too.
    rival += -tuning.HANDICAP if len(stages.current) else tuning.HANDICAP
    share = float(np.interp(expected - rival, tuning.LEADS, (0, 1)))
    # Among uneven classes, a model that only ever names the common one is accurate, and of no use.
    counts = np.bincount(stages.codes)
    balanced, chance = (np.bincount(stages.codes, held_out == stages.codes) / counts).mean(), 1 / len(counts)
    if counts.max() > tuning.UNEVEN_CLASSES * counts.sum():
        share *= float(np.interp((balanced - chance) / (1 - chance), tuning.RARE_RECALLS, (0, 1)))
    return Survivors(trained, expected, share)
