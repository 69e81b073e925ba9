"""Decides how far to lean on the columns that survive an evolution.

A model on the survivors learns from true labels but does not adapt. The adapted model adapts, but loses
something at each step from labels to new features. Held-out rows say which is likelier to be right.
"""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from fdesl_tasks.learning import inference, tuning
from fdesl_tasks.learning.encoding import inputs_of
from fdesl_tasks.learning.estimation.accuracy import ceiling
from fdesl_tasks.learning.networks import folds_of
from fdesl_tasks.learning.self_training.committee import HeldOutEvidence
from fdesl_tasks.learning.stages import StageReadings
from fdesl_tasks.learning.supervised import TrainedExpert, train_expert
from fdesl_tasks.serving.blueprint import Expert, Floats, Indices, Layer


@dataclass(frozen=True)
class Survivors:
    """The expert on the surviving columns, the accuracy expected of it, and the share it has earned."""

    expert: Expert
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
    trained = train_expert(stages.previous_new, stages.codes, stages.survivors, stages.latest, rng, device)
    if len(stages.codes) <= tuning.MOST_LINEAR_ROWS and np.bincount(stages.codes).min() >= tuning.MEMBERS:
        linear = _linear(trained.expert, stages.previous_new, stages.codes)
        # The simpler model bears drift better, so the network has to win by about a standard error.
        if _log_loss(linear, stages.codes) < _log_loss(trained, stages.codes) + len(stages.codes) ** -0.5:
            trained = linear
    held_out = trained.held_out.argmax(axis=1)
    latest = inference.probabilities((trained.expert,), stages.latest, device).argmax(axis=1)

    # The two models would differ somewhat in any case. Differences beyond that count against the adapted
    # model where the overlap lacked the class, and otherwise against the survivors, as drift.
    unbridged = (evidence.overlap_mix < 0.15 * np.bincount(stages.codes) / len(stages.codes))[latest]
    differs = latest != adapted
    usual = np.mean(held_out != evidence.previous_classes) + 1 - evidence.agreement + tuning.USUAL_DIFFERENCE
    drift = max(0.0, float(np.mean(differs & ~unbridged) - usual))
    expected = max(0.0, float(np.mean(held_out == stages.codes)) - drift)
    rival = evidence.previous_accuracy - tuning.DISAGREEMENT_COST * (1 - evidence.agreement)
    rival = min(rival, ceiling(evidence)) - float(np.mean(differs & unbridged))
    # While the overlap lasts, the adapted model has no such way to go, and it reads the new columns too.
    rival += -tuning.HANDICAP if len(stages.current) else tuning.HANDICAP
    share = float(np.interp(expected - rival, tuning.LEADS, (0, 1)))
    return Survivors(trained.expert, expected, share)


def _linear(like: Expert, readings: Floats, codes: Indices) -> TrainedExpert:
    """Fits logistic regression on the same inputs and folds as the network `like`."""
    inputs = inputs_of(like.blocks, readings).astype(np.float64)
    folds = PredefinedSplit(folds_of(torch.tensor(codes), tuning.MEMBERS).numpy())
    model = LogisticRegression(max_iter=1000, tol=1e-3)
    held_out = cross_val_predict(model, inputs, codes, cv=folds, method="predict_proba")
    model.fit(inputs, codes)
    weight, bias = model.coef_, model.intercept_
    if len(weight) == 1:
        weight, bias = np.vstack([-weight, weight]) / 2, np.hstack([-bias, bias]) / 2
    layer = Layer(weight.T[None].astype(np.float32), bias[None, None].astype(np.float32))
    return TrainedExpert(Expert(like.blocks, (layer,)), held_out)


def _log_loss(trained: TrainedExpert, codes: Indices) -> float:
    return float(-np.log(trained.held_out[np.arange(len(codes)), codes] + 1e-6).mean())
