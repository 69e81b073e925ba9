"""Trains a `Corrector` to answer as the kernel regression does, so that no labelled row is exported.

It learns from altered copies of rows, and never from a label. The network is so small that torch would
spend most of its time between the operations, so the gradients are written out.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit, softmax

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.arrays import fingerprints
from fdesl_tasks.learning.refinement.regression import Examples
from fdesl_tasks.learning.refinement.scope import Scope
from fdesl_tasks.model.blueprint import (
    LEAST_PROBABILITY,
    LIMIT,
    Corrector,
    Encoding,
    Floats,
    Mixture,
    Network,
)
from fdesl_tasks.model.forward import chunks

Learnt = Callable[[Floats, Floats], Floats]
"""Maps encoded rows and their carried probabilities to those that the labels lead to."""


def anonymous_encoding(fitted: Encoding, readings: Floats, mixture: Mixture) -> Encoding:
    """Gives `fitted`, unless its means and axes come from so few `readings` that they would spell them out.

    The carried model's own encoding then serves, which is exported anyway.
    """
    axes = sum(block.width for block in fitted if block.projection is not None)
    if len(np.unique(fingerprints(readings))) >= max(tuning.FEWEST_PAIRS, 2 * axes):
        return fitted
    return next(part.blocks for part in mixture if isinstance(part, Network))


def distil(
    teacher: Learnt, scope: Scope, sources: Sequence[Examples], blocks: Encoding, placement: Floats
) -> Corrector:
    """Gives a corrector that answers as `teacher` does, within `scope`, on rows like those of `sources`."""
    inputs, carried = _copies(sources, np.random.default_rng(0))
    learnt = np.vstack(list(map(teacher, chunks(inputs), chunks(carried))))
    shares = np.vstack(list(map(scope.shares, chunks(inputs))))
    return fit_corrector(inputs, carried, learnt, shares, blocks, placement)


def fit_corrector(
    inputs: Floats, carried: Floats, learnt: Floats, shares: Floats, blocks: Encoding, placement: Floats
) -> Corrector:
    """Each class's least and greatest share are kept exactly, and the gate learns what lies between."""
    least, span, classes = shares.min(axis=0), np.ptp(shares, axis=0), carried.shape[1]
    features = np.hstack([inputs, np.log(carried + LEAST_PROBABILITY)])
    moved = (carried * shares).sum(axis=1, keepdims=True)
    hidden, hidden_bias, last, last_bias, skip = _train(
        features, learnt, (shares - least) / (span + 1e-6), moved
    )
    output = np.vstack([last[:, :classes], skip]), last_bias[:classes]
    gate = last[:, classes:].copy(), last_bias[classes:]
    return Corrector(blocks, placement, hidden, hidden_bias, *output, *gate, least, span)


def _copies(sources: Sequence[Examples], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draws rows, each moved a little towards another and by noise. Some are moved far, with any class."""
    inputs, carried = np.vstack([one.inputs for one in sources]), np.vstack([one.carried for one in sources])
    odds = np.concatenate([np.full(len(one), len(one) ** -0.5) for one in sources])
    count, width = tuning.COPIES, inputs.shape[1]
    first, second = rng.choice(len(inputs), (2, count), p=odds / odds.sum())
    way = rng.random((count, 1), np.float32) ** 3 / 2
    inputs, carried = ((1 - way) * part[first] + way * part[second] for part in (inputs, carried))
    noise = rng.standard_normal((count, width), np.float32) * rng.random((count, 1), np.float32)
    far = round(tuning.FAR_SHARE * count)
    inputs[far:] += tuning.COPY_NOISE * noise[far:]
    inputs[:far] += LIMIT * noise[:far] * (rng.random((far, width)) < rng.random((far, 1)) ** 2)
    carried[: far // 2] = rng.permuted(carried[: far // 2], axis=1)
    return inputs.clip(-LIMIT, LIMIT), carried


def _train(features: Floats, learnt: Floats, gates: Floats, moved: Floats) -> list[Floats]:
    """Minimises both cross-entropies with Adam. A row's classes count as far as it is `moved`.

    The last layer's first half gives the classes, and its second half the gates.
    """
    rng = np.random.default_rng(0)
    width, units, classes = features.shape[1], tuning.CORRECTOR_WIDTH, learnt.shape[1]
    center, targets = features.mean(axis=0), np.hstack([learnt, gates])
    features, counts = (
        features - center,
        np.hstack([moved + 0 * learnt, 0 * gates + tuning.GATE_WEIGHT / classes]),
    )
    start = [rng.normal(0, width**-0.5, (width, units)), rng.normal(0, 0.5, units)]
    start += [np.zeros((units, 2 * classes)), np.zeros(2 * classes), np.eye(classes) / 2]
    # The parts are views of one array, so that Adam takes one step for them all.
    weights = np.concatenate([part.ravel() for part in start], dtype=np.float32)
    views = np.split(weights, np.cumsum([part.size for part in start[:-1]]))
    parts = [view.reshape(part.shape) for view, part in zip(views, start, strict=True)]
    hidden, hidden_bias, last, last_bias, skip = parts
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    steps = tuning.CORRECTOR_STEPS
    for step, batch in enumerate(rng.integers(len(features), size=(steps, tuning.CORRECTOR_BATCH)), 1):
        rows, wanted, counted = (part.take(batch, axis=0) for part in (features, targets, counts))
        active = np.maximum(rows @ hidden + hidden_bias, 0)
        logits, logs = active @ last + last_bias, rows[:, -classes:]
        # A softmax over a short last axis is several times slower.
        answers = softmax((logits[:, :classes] + logs @ skip).T.copy(), axis=0).T
        errors = (np.hstack([answers, expit(logits[:, classes:])]) - wanted) * counted
        back = errors @ last.T * (active > 0)
        gradients = (
            rows.T @ back,
            back.sum(axis=0),
            active.T @ errors,
            errors.sum(axis=0),
            logs.T @ errors[:, :classes],
        )
        rate = tuning.CORRECTOR_RATE * min(1, 2 * (1 - step / (steps + 1))) * (1 - 0.99**step) ** 0.5
        gradient = np.concatenate([part.ravel() for part in gradients])
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        weights -= rate * mean / (np.sqrt(square) + 1e-4)
    hidden_bias -= center @ hidden
    last_bias[:classes] -= center[-classes:] @ skip
    return parts
