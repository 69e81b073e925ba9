"""Takes the accuracy estimator out of a saved model."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from fdesl_tasks.learning import archive, tuning
from fdesl_tasks.learning.estimation.accuracy import Baseline, without_labels
from fdesl_tasks.learning.estimation.audit import Audit
from fdesl_tasks.learning.estimation.estimator import AccuracyEstimator
from fdesl_tasks.learning.estimation.judges import Judges
from fdesl_tasks.learning.estimation.vicinity import Vicinity
from fdesl_tasks.learning.estimation.vouching import Vouching
from fdesl_tasks.model import forward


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
    judges, vouching = saved.extras.get("judges"), _vouching(saved) if "audit" in saved.extras else None
    if judges is not None and vouching is not None:
        judges = judges.knowing(saved.extras["labelled"][0])
    width, words = len(saved.facts["feature_names"]), saved.extras.get("words")
    return AccuracyEstimator(classes, width, baseline, judges, vouching, words)


def carried_baseline(extras: Mapping[str, Any]) -> Baseline:
    """Gives a refined model's baseline from before its labels. Formats 2 and 3 kept only its accuracy."""
    if "carried_baseline" in extras:
        return cast(Baseline, extras["carried_baseline"])
    accuracy, refined = extras["carried_accuracy"], extras["baseline"]
    mix = extras["correction"].placement @ refined.mix
    return Baseline(accuracy, *without_labels(accuracy, tuning.AMPLE_PAIRS, 0), refined.support, mix)


def _vouching(saved: archive.Archive) -> Vouching:
    extras, facts = saved.extras, saved.facts["summary"]["refinement"]
    correction, carried, readings = extras["correction"], carried_baseline(extras), extras["labelled"][0]
    labelled = forward.encode(correction.blocks, readings[:: len(readings) // (tuning.PROBE_ROWS + 1) + 1])
    vicinity = Vicinity(labelled, extras.get("relevance", np.ones(labelled.shape[1], np.float32)))
    credit = extras.get("credit", min(1.0, facts["accuracy_before"] / max(carried.accuracy, 1e-6)))
    return Vouching(
        saved.mixture,
        correction.placement,
        correction.blocks,
        vicinity,
        extras["audit"],
        extras["baseline"],
        carried,
        credit,
    )
