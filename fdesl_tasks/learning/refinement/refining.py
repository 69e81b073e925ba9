"""The whole way from a model and some labels to a correction, and to what that correction is worth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import frames, tuning
from fdesl_tasks.learning.estimation.accuracy import Baseline
from fdesl_tasks.learning.estimation.audit import Audit, fit_audit
from fdesl_tasks.learning.inference import encode
from fdesl_tasks.learning.refinement import trust
from fdesl_tasks.learning.refinement.arithmetic import blended, coordinates, regressed
from fdesl_tasks.learning.refinement.clusters import with_clusters
from fdesl_tasks.learning.refinement.geometry import Geometry, encoding_of, fingerprints, geometry_of
from fdesl_tasks.learning.refinement.labelled import LabelledRows, places
from fdesl_tasks.learning.refinement.regression import Examples, fit_regression
from fdesl_tasks.learning.refinement.selection import Predictor
from fdesl_tasks.serving.blueprint import Correction, Floats, Indices, Regression


@dataclass(frozen=True)
class Refinement:
    """A correction, and the accuracy on the current rows `before` and `after` it."""

    correction: Correction
    labelled: LabelledRows
    audit: Audit
    before: float
    after: Baseline
    more_would_help: bool

    def facts(self) -> dict[str, Any]:
        """Gives the entries of a model's summary that refining adds or changes."""
        classes = np.array(self.labelled.classes, dtype=object)
        return {
            "classes": classes.tolist(),
            "estimated_accuracy": self.after.accuracy,
            "accuracy_interval": [self.after.low, self.after.high],
            "refinement": {
                "labels": self.labelled.count,
                "accuracy_before": self.before,
                "accuracy_after": self.after.accuracy,
                "more_would_help": self.more_would_help,
                "trust": self.correction.trust,
                "new_classes": classes[~self.correction.placement.any(axis=0)].tolist(),
                "untouched_classes": classes[self.correction.released < 0.5].tolist(),
            },
        }


def refine(
    predict: Predictor, classes: Sequence[Any], expected: float, labelled: LabelledRows, current: Floats
) -> Refinement:
    """Corrects the carried model, and judges the correction on labels that it did not see.

    Args:
        predict, classes, expected: The carried model, its classes, and its estimated accuracy.
        current: Readings like those to be scored. Without any, the labelled rows stand in.
    """
    placement = np.eye(len(labelled.classes), dtype=np.float32)[places(classes, labelled.classes)]
    size, readings = len(labelled.codes), np.vstack([labelled.readings, current])
    carried = predict(readings) @ placement
    blocks = encoding_of(readings, carried)
    inputs = encode(blocks, readings)
    geometry = geometry_of(inputs, carried)
    examples = Examples(inputs[:size], carried[:size], labelled.codes)
    if len(current):
        inputs, carried = inputs[size:], carried[size:]
    unlabelled = Examples(inputs, carried, carried.argmax(axis=1))

    anchors, released = _protect_unnamed(examples, unlabelled if len(current) else None, placement, geometry)

    def fit(some: Examples) -> Regression:
        regression = fit_regression(some + anchors, geometry)
        return with_clusters(regression, some, unlabelled) if len(current) else regression

    regression, folds = fit(examples), _folds(labelled)
    held_out = _held_out(fit, examples, folds)
    trusted, others_trust = trust.earned_trust(
        examples.carried, blended(examples.carried, held_out, released, 1), examples.codes
    )
    held_out = blended(examples.carried, held_out, released, others_trust)
    refined = blended(carried, regressed(regression, inputs, carried), released, trusted)
    audit, before, after = _audits(examples, held_out, unlabelled, refined, expected)

    more_would_help = after.high - after.low > tuning.LOOSE_INTERVAL
    if not more_would_help:
        from_half = _held_out(fit, examples, folds, step=2)
        from_half = blended(examples.carried, from_half, released, others_trust)
        more_would_help = float(_of(held_out - from_half, examples.codes).mean()) > tuning.WORTHWHILE_GAIN
    correction = Correction(blocks, placement, regression, released, trusted)
    return Refinement(correction, labelled, audit, before, after, more_would_help)


def _protect_unnamed(
    examples: Examples, unlabelled: Examples | None, placement: Floats, geometry: Geometry
) -> tuple[Examples, Floats]:
    """Gives rows that stand in for the classes without labels, and each class's released share.

    As a rule such classes are simply not released. But a new class has to take its rows from one of them.
    """
    is_novel, nothing = placement.sum(axis=0)[examples.codes] == 0, examples[examples.codes[:0]]
    if unlabelled is None:
        if is_novel.all():
            raise TrainingError(
                "Every label names a new class, so nothing shows where the other classes end. "
                "Pass unlabelled rows as `current`, or label some rows of the other classes too."
            )
        # The rows to come are taken to be as doubtful as the labelled ones, and of every class alike.
        some = frames.thinned(examples.carried) @ placement.T
        even = np.vstack([np.roll(some, shift, axis=1) for shift in range(len(placement))]) @ placement
        return nothing, trust.released_shares(examples, even)
    if not is_novel.any():
        return nothing, trust.released_shares(examples, unlabelled.carried)
    metric = geometry.metric()
    points, novel = coordinates(metric, unlabelled.inputs), coordinates(metric, examples.inputs[is_novel])
    unnamed = np.flatnonzero(trust.unnamed_classes(examples.codes, unlabelled.carried))
    anchors = unlabelled[trust.anchor_rows(points, unlabelled.codes, frames.thinned(novel), unnamed)]
    return anchors, np.ones(placement.shape[1], np.float32)


def _folds(labelled: LabelledRows) -> Indices:
    """Cuts each class into runs, so that neighbours in time share a fold. So do copies of one row."""
    count = int(np.clip(tuning.FOLDED_ROWS // len(labelled.codes), *tuning.REFINING_FOLDS))
    codes = pd.Series(labelled.codes)
    by_class = codes.groupby(codes)
    folds = (by_class.cumcount() * count // by_class.transform("size") + codes) % count
    return np.asarray(folds.groupby(fingerprints(labelled.readings)).transform("first"), np.int64)


def _held_out(
    fit: Callable[[Examples], Regression], examples: Examples, folds: Indices, step: int = 1
) -> Floats:
    """Gives each row's probabilities from a regression on every `step`th row of the other folds."""
    result = examples.carried.copy()
    for fold in np.unique(folds):
        if len(others := np.flatnonzero(folds != fold)[::step]):
            judged = examples[folds == fold]
            result[folds == fold] = regressed(fit(examples[others]), judged.inputs, judged.carried)
    return result


def _audits(
    examples: Examples, held_out: Floats, unlabelled: Examples, refined: Floats, expected: float
) -> tuple[Audit, float, Baseline]:
    """Gives the refined model's audit, and the accuracy before and after refining.

    Both models' predictions are rated by the refined probabilities. So the two figures differ only through
    rows whose class has changed, and a carried model that is sure and wrong is seen to be.
    """
    confidence, in_carried = refined.max(axis=1), _of(refined, unlabelled.codes)
    gain = float((confidence - in_carried).mean())
    expected = min(expected + gain, max(expected, float(confidence.mean())))
    is_right = held_out.argmax(axis=1) == examples.codes
    audit, after = fit_audit(held_out.max(axis=1), is_right, confidence, expected)
    predicted = examples.carried.argmax(axis=1)
    _, before = fit_audit(_of(held_out, predicted), predicted == examples.codes, in_carried, expected - gain)
    return audit, before[0], Baseline(*after, support=float(confidence.mean()), mix=refined.mean(axis=0))


def _of(probabilities: Floats, codes: Indices) -> Floats:
    return np.asarray(probabilities[np.arange(len(codes)), codes])
