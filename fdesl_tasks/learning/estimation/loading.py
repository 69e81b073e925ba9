"""Takes the accuracy estimator out of a saved model."""

import numpy as np

from fdesl_tasks.learning import archive
from fdesl_tasks.learning.estimation.accuracy import Baseline
from fdesl_tasks.learning.estimation.audit import Audit
from fdesl_tasks.learning.estimation.estimator import AccuracyEstimator
from fdesl_tasks.learning.estimation.judges import Judges


def load_estimator(blob: bytes) -> AccuracyEstimator:
    """Reads what a model's `to_bytes` wrote, without torch.

    Raises:
        ModelError: If the blob is damaged, or was not written by `to_bytes`.
    """
    return estimator_of(unpack(blob))


def unpack(blob: bytes) -> archive.Archive:
    """Reads a saved model with its baseline and its judges."""
    return archive.unpack(blob, (Audit, Baseline, Judges))


def estimator_of(saved: archive.Archive) -> AccuracyEstimator:
    """A model of the first format has no judges, so every batch gets its accuracy from training time."""
    summary = saved.facts["summary"]
    classes, baseline = summary["classes"], saved.extras.get("baseline")
    if baseline is None:
        low, high = summary["accuracy_interval"]
        even = np.full(len(classes), 1 / len(classes), np.float32)
        baseline = Baseline(summary["estimated_accuracy"], low, high, support=1.0, mix=even)
    judges, audit = saved.extras.get("judges"), saved.extras.get("audit")
    if judges is not None and audit is not None:
        judges = judges.knowing(saved.extras["labelled"][0])
    width, words = len(saved.facts["feature_names"]), saved.extras.get("words")
    return AccuracyEstimator(classes, width, baseline, judges, audit, words)
