"""Corrects a regressor with labels. Corrections run from none to a new model, and compete as learners do."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fdesl_tasks.learning import frames
from fdesl_tasks.learning import tuning as shared
from fdesl_tasks.learning.arrays import fingerprints
from fdesl_tasks.learning.regression import tuning
from fdesl_tasks.learning.regression.blending import distance_from
from fdesl_tasks.learning.regression.fitted import FittedRegression, NumberRefinement
from fdesl_tasks.learning.regression.learners import Contender, fit_smooth
from fdesl_tasks.learning.regression.ridge import Splits, shares_of, spans
from fdesl_tasks.model import forward
from fdesl_tasks.model.blend import Adjustment, Distance, SkipNetwork, weighted_sum
from fdesl_tasks.model.blueprint import Doubles, Floats


def refine(model: FittedRegression, readings: Floats, labels: Doubles) -> FittedRegression:
    """Pools the labels with the model's earlier ones."""
    count, carried = len(labels), replace(model.blend, adjustment=None)
    if earlier := model.refinement:
        kept = ~np.isin(fingerprints(earlier.labelled[0]), fingerprints(readings))
        readings = np.vstack([earlier.labelled[0][kept], readings])
        labels = np.append(earlier.labelled[1][kept], labels)
        count += round(model.summary["refinement"]["labels"] * kept.mean())
    taken = frames.bounded_sample(pd.DataFrame(readings, copy=False), np.random.default_rng(0))
    readings, labels, size = readings[taken], labels[taken], len(taken)

    predicted, reach = forward.numbers(carried, readings).T
    mean, wanted = (
        ((each - carried.center) / carried.scale).astype(np.float32) for each in (predicted, labels)
    )
    inputs, misses = forward.encode(carried.blocks, readings), wanted - mean
    splits = spans(size, tuning.REFINING_FOLDS)
    # Weights or means from a few rows would spell those out in the exported file.
    is_anonymous = len(np.unique(fingerprints(readings))) >= shared.FEWEST_PAIRS
    contenders = _corrections(np.column_stack([mean, inputs]), misses, splits, freely=is_anonymous)
    answers = np.column_stack([each.held_out for each in contenders])
    errors = np.abs(answers - misses[:, None])
    shares = shares_of(errors.mean(axis=0), min(tuning.POWER_A_LABEL * size, tuning.TEACHER_POWER**2))
    both = weighted_sum(
        [each.member for each in contenders if isinstance(each.member, SkipNetwork)], shares.tolist()
    )

    hoped = float(reach.mean()) / carried.uncertainty.reach / carried.scale
    before, after = (_with_prior(each, hoped) for each in (errors[:, 0], np.abs(answers @ shares - misses)))
    distance = carried.uncertainty.distance
    if is_anonymous:
        own = distance_from(inputs, distance.whitening.shape[1])
        distance = Distance(own.whitening / tuning.LABELS_REACH, own.offset / tuning.LABELS_REACH)
    bias = (1 - float(shares[0])) * float(np.median(misses))
    blend = replace(carried, adjustment=Adjustment(both, bias, distance, after, max(before, after)))
    trust = size / (size + shared.FEWEST_PAIRS)
    summary = model.summary | {
        "refinement": {
            "labels": count,
            "error_before": before * carried.scale,
            "error_after": after * carried.scale,
            "bias_before": -float(misses.mean()) * carried.scale,
            "more_would_help": size < shared.SPACED_LABELS,
            "trust": 1 - float(shares[0]),
        }
    }
    slack = trust * tuning.MEASURED_SLACK + (1 - trust) * tuning.CARRIED_SLACK
    refinement = NumberRefinement((readings, labels))
    return replace(model, blend=blend, summary=summary, slack=slack, refinement=refinement)


def _corrections(inputs: Floats, misses: Floats, splits: Splits, *, freely: bool) -> list[Contender]:
    """The first input is the model's own answer, so a correction can change its gain, or undo it."""
    rng, width = np.random.default_rng(0), inputs.shape[1]
    found = [Contender("none", SkipNetwork(np.zeros(width, np.float32), 0.0), np.zeros_like(misses))]
    if len(misses) >= shared.HALF_TRUST_LABELS:
        found.append(fit_smooth(inputs, 1, misses, splits, 0, rng))
    if freely:
        found += [fit_smooth(inputs, width, misses, splits, units, rng) for units in (0, tuning.UNITS)]
    return found


def _with_prior(misses: Floats, hoped: float) -> float:
    """What was expected without labels counts as a few of them."""
    return float(misses.sum() + shared.HALF_TRUST_LABELS * hoped) / (len(misses) + shared.HALF_TRUST_LABELS)
