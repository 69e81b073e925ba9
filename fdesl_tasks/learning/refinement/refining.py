"""The whole way from a model and some labels to a corrector, and to what that corrector is worth."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.accuracy import (
    Baseline,
    LabelAccuracy,
    RefinedAccuracy,
    fit_confidence_curve,
    support,
    without_refining,
)
from fdesl_tasks.learning.arrays import fingerprints, normalised, thinned
from fdesl_tasks.learning.encoding import encoding_of
from fdesl_tasks.learning.fitted import FittedModel, Refinement
from fdesl_tasks.learning.novelty import Vicinity
from fdesl_tasks.learning.refinement.distilling import Learnt, anonymous_encoding, distil
from fdesl_tasks.learning.refinement.labelled import LabelledRows, places
from fdesl_tasks.learning.refinement.regression import (
    Examples,
    fit_regression,
    geometry_of,
    regressed,
    relevance,
)
from fdesl_tasks.learning.refinement.scope import (
    coverage,
    earned_trust,
    oversampled_mistakes,
    redistributed,
    scope_of,
)
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Corrector, Floats, Indices


def refine(model: FittedModel, labelled: LabelledRows, current: Floats, drawn_from: Floats) -> FittedModel:
    """Corrects a carried model, and tests the correction on labels that it did not see.

    Args:
        current: Readings like those to be scored. Without any, the labelled rows stand in.
        drawn_from: Other readings, from which the labelled rows may have been chosen.
    """
    placement = np.eye(len(labelled.classes), dtype=np.float32)[places(model.classes, labelled.classes)]
    novel = np.flatnonzero(~placement.any(axis=0))
    if not len(current) and np.isin(labelled.codes, novel).all():
        raise TrainingError(
            "Every label names a new class, so nothing shows where the other classes end. "
            "Pass unlabelled rows as `current`, or label some rows of the other classes too."
        )
    size, readings = len(labelled.codes), np.vstack([labelled.readings, current])
    carried = forward.probabilities(model.mixture, readings) @ placement
    blocks = anonymous_encoding(encoding_of(readings, carried), readings, model.mixture)
    both = Examples(forward.encode(blocks, readings), carried, carried.argmax(axis=1))
    examples = replace(both[:size], codes=labelled.codes)
    unlabelled, readings = (both[size:], current) if len(current) else (both, readings)
    geometry = geometry_of(both.inputs, carried)

    def fit(some: Examples) -> Learnt:
        regression = fit_regression(some, geometry)
        # A class with few labels is fitted weakly, and would lose its rows to those with many.
        named = np.bincount(some.codes, minlength=carried.shape[1])
        lift = (1 + tuning.LIFTED_LABELS / np.where(named, named + 1, named.max() + 1)).astype(np.float32)
        return lambda inputs, carried: normalised(lift * regressed(regression, inputs, carried))

    telling = relevance(examples.inputs, np.eye(carried.shape[1], dtype=np.float32)[examples.codes])
    vicinity = Vicinity(thinned(examples.inputs), geometry.relevance + telling + tuning.LEAST_RELEVANCE)
    samples = [thinned(rows) for rows in (current, drawn_from) if len(rows)]
    origins = [forward.probabilities(model.mixture, rows) @ placement for rows in samples]
    covered = [
        coverage(vicinity, thinned(examples.carried), forward.encode(blocks, rows), theirs)
        for rows, theirs in zip(samples, origins, strict=True)
    ]
    fairness = float(np.interp(max(covered, default=0), tuning.FAIR_COVERAGE, (0, 1)))
    scope, folds = scope_of(examples, vicinity, fairness, novel), _folds(labelled)
    teaching = ~oversampled_mistakes(examples, model.baseline.mix @ placement, origins)
    held_out = _held_out(fit, examples, folds, teaching)
    trust = earned_trust(examples.carried[teaching], held_out[teaching], examples.codes[teaching])
    corrector = distil(fit(examples[teaching]), scope, [examples, unlabelled], blocks, placement)
    corrector = replace(corrector, everywhere=trust * corrector.everywhere, nearby=trust * corrector.nearby)

    shares = trust * scope.shares(examples.inputs)
    held_out = redistributed(examples.carried, held_out, shares)
    refined = forward.probabilities(model.mixture, readings, corrector)
    shown, before, after = _assessed(
        model, corrector, vicinity, examples, held_out, readings, refined, fairness
    )
    more_would_help = after[2] - after[1] > tuning.LOOSE_INTERVAL
    if not more_would_help:
        from_half = redistributed(examples.carried, _held_out(fit, examples, folds, teaching, step=2), shares)
        more_would_help = float(_of(held_out - from_half, examples.codes).mean()) > tuning.WORTHWHILE_GAIN

    classes, summary = np.array(labelled.classes, dtype=object), model.summary.copy()
    is_new, is_untouched = ~placement.any(axis=0), corrector.everywhere + corrector.nearby < trust / 2
    summary["classes"] = classes.tolist()
    summary["estimated_accuracy"], summary["accuracy_interval"] = after[0], list(after[1:])
    summary["refinement"] = {
        "labels": labelled.count,
        "accuracy_before": before,
        "accuracy_after": after[0],
        "more_would_help": more_would_help,
        "trust": trust,
        "new_classes": classes[is_new].tolist(),
        "untouched_classes": classes[is_untouched & ~is_new].tolist(),
        "distilled": True,
    }
    rows = labelled.readings, labelled.codes
    refinement = Refinement(corrector, shown.curve, model.baseline, shown.credit, vicinity.relevance, rows)
    return replace(model, summary=summary, baseline=shown.near_labels, refinement=refinement)


def _folds(labelled: LabelledRows) -> Indices:
    """Cuts each class into runs, so that neighbours in time share a fold. So do copies of one row."""
    count = int(np.clip(tuning.FOLDED_ROWS // len(labelled.codes), *tuning.REFINING_FOLDS))
    codes = pd.Series(labelled.codes)
    by_class = codes.groupby(codes)
    folds = (by_class.cumcount() * count // by_class.transform("size") + codes) % count
    return np.asarray(folds.groupby(fingerprints(labelled.readings)).transform("first"), np.int64)


def _held_out(
    fit: Callable[[Examples], Learnt],
    examples: Examples,
    folds: Indices,
    teaching: NDArray[np.bool_],
    step: int = 1,
) -> Floats:
    """Gives each row's probabilities from a fit to every `step`th `teaching` row of the other folds."""
    result = examples.carried.copy()
    for fold in np.unique(folds):
        if len(others := np.flatnonzero(teaching & (folds != fold))[::step]):
            held = examples[folds == fold]
            result[folds == fold] = fit(examples[others])(held.inputs, held.carried)
    return result


def _assessed(
    model: FittedModel,
    corrector: Corrector,
    vicinity: Vicinity,
    examples: Examples,
    held_out: Floats,
    readings: Floats,
    refined: Floats,
    fairness: float,
) -> tuple[RefinedAccuracy, float, LabelAccuracy]:
    """Gives what the labels show, and the accuracy on `readings` before and after refining.

    Both models' predictions are rated by the refined probabilities. So the two figures differ only through
    rows whose class has changed, and a carried model that is sure and wrong is seen to be.
    """
    references, placement = model.references, corrector.placement
    carried = forward.probabilities(model.mixture, readings)
    votes = references.votes(forward.encode(references.blocks, readings)) if references else None
    like = vicinity.likeness(forward.encode(corrector.blocks, readings), tuning.ASSESSED_REACH)
    alike, expected = like >= like.max() / 2, without_refining(model.baseline, votes, carried, like)

    confidence, in_carried = (
        refined.max(axis=1)[alike],
        _of(refined, (carried @ placement).argmax(axis=1))[alike],
    )
    gain = float((confidence - in_carried).mean())
    hoped = min(expected + gain, max(expected, float(confidence.mean())))
    curve, after = fit_confidence_curve(
        held_out.max(axis=1), held_out.argmax(axis=1) == examples.codes, confidence, hoped
    )
    # Labels that are no fair sample may be a list of mistakes, which does not rule out what was hoped.
    _, high = model.baseline.interval_at(hoped, len(like), 0)
    after = after[0], after[1], after[2] + (1 - fairness) * max(0.0, high - after[2])
    predicted = examples.carried.argmax(axis=1)
    _, before = fit_confidence_curve(
        _of(held_out, predicted), predicted == examples.codes, in_carried, hoped - gain
    )

    named = np.bincount(examples.codes, minlength=placement.shape[1]) / len(examples)
    mix = np.where(placement.any(axis=0), model.baseline.mix @ placement, named).astype(np.float32)
    agreed = 1.0 if votes is None else support(votes, carried, like)
    near_labels, credit = Baseline(*after, agreed, mix / mix.sum()), min(1.0, before[0] / max(expected, 1e-6))
    shown = RefinedAccuracy(
        model.mixture, placement, corrector.blocks, vicinity, curve, near_labels, model.baseline, credit
    )
    others = without_refining(model.baseline, votes, carried, 1 - like)
    before, after = (shown.overall(figures, like, others, len(like), 0) for figures in (before, after))
    return shown, before[0], after


def _of(probabilities: Floats, codes: Indices) -> Floats:
    return np.asarray(probabilities[np.arange(len(codes)), codes])
