"""Estimates of accuracy, with their intervals."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.self_training.committee import HeldOutEvidence, PseudoLabels
from fdesl_tasks.serving.blueprint import Indices


@dataclass(frozen=True)
class Estimate:
    """An accuracy from 0 to 1, and the interval around it."""

    accuracy: float
    low: float
    high: float


def from_held_out(accuracy: float, rows: int) -> Estimate:
    """Puts Wilson's 95% interval around an accuracy that was measured on held-out rows."""
    interval = binomtest(round(accuracy * rows), rows).proportion_ci(method="wilson")
    return Estimate(accuracy, min(accuracy, float(interval.low)), max(accuracy, float(interval.high)))


def of_adapted(evidence: HeldOutEvidence, guidance: PseudoLabels, adapted: Indices) -> float:
    """Estimates the accuracy of the classes `adapted` on the latest stage, from none of its labels.

    Confidence is no guide, since self-training makes a model sure of its mistakes. This multiplies the
    old space's held-out accuracy by how well independently built models agree with the adapted one.
    """
    with_members = float(np.mean(guidance.member_classes == adapted))
    unadapted = guidance.unadapted
    with_unadapted = float(np.mean(unadapted == adapted)) if len(unadapted) else evidence.agreement
    chained = math.pow(evidence.previous_accuracy * (with_members + with_unadapted) / 2, tuning.SHARED_ERRORS)
    return min(chained, ceiling(evidence))


def ceiling(evidence: HeldOutEvidence) -> float:
    """The most accuracy that the overlap can be believed to carry: near chance, if its pairs are shuffled."""
    return evidence.agreement + min(tuning.AGREEMENT_SLACK, max(0.0, evidence.agreement - evidence.chance))


def without_labels(accuracy: float, pairs: int, novelty: float) -> Estimate:
    """Puts an interval around an estimate. Its width is empirical, and aims to hold nine cases in ten.

    On rows that are novel to the overlap, models agree on their mistakes, so the low end falls further.
    """
    fixed, per_error, per_pair = tuning.INTERVAL_REACH
    reach = fixed + per_error * (1 - accuracy) + per_pair / math.sqrt(pairs)
    low = accuracy - 1.25 * (reach + novelty)
    return Estimate(accuracy, max(0.0, low), min(1.0, accuracy + 0.9 * reach))
