"""Trains a `Corrector` to answer as the kernel regression does, so that no labelled row is exported.

It learns from altered copies of rows, and never from a label. The network is so small that torch would
spend most of its time between the operations, so the gradients are written out.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, softmax

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.encoding import Encoding
from fdesl_tasks.learning.inference import ROWS_IN_A_CHUNK, encode, probabilities
from fdesl_tasks.learning.refinement.arithmetic import corrected
from fdesl_tasks.learning.refinement.geometry import fingerprints
from fdesl_tasks.learning.refinement.records import Correction
from fdesl_tasks.learning.refinement.regression import Examples
from fdesl_tasks.serving.blueprint import LEAST_PROBABILITY, LIMIT, Corrector, Expert, Floats, Mixture

Teacher = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""Maps encoded rows and their carried probabilities to learnt ones, and to their nearness [rows, 1]."""


def nameless_encoding(fitted: Encoding, readings: Floats, mixture: Mixture) -> Encoding:
    """Gives `fitted`, unless its means and axes come from so few `readings` that they would spell them out.

    The carried model's own encoding then serves, which is exported anyway.
    """
    axes = sum(block.width for block in fitted if block.projection is not None)
    if len(np.unique(fingerprints(readings))) >= max(tuning.FEWEST_PAIRS, 2 * axes):
        return fitted
    return next(part.blocks for part in mixture if isinstance(part, Expert))


def distil(teacher: Teacher, sources: Sequence[Examples], blocks: Encoding, placement: Floats) -> Corrector:
    """Gives a corrector that moves all of every class. `sources` hold the rows that matter."""
    rng = np.random.default_rng(0)
    inputs, carried = _copies(sources, rng)
    chunks = (slice(at, at + ROWS_IN_A_CHUNK) for at in range(0, len(inputs), ROWS_IN_A_CHUNK))
    learnt, near = map(np.vstack, zip(*(teacher(inputs[at], carried[at]) for at in chunks), strict=True))
    return _student(Examples(inputs, carried, learnt.argmax(axis=1)), learnt, near, blocks, placement)


def without_rows(correction: Correction, mixture: Mixture, labelled: Floats) -> Corrector:
    """Distils what a model of format 2 or 3 holds. Its labelled readings are the only rows at hand."""
    rng = np.random.default_rng(0)
    count = min(tuning.COPIES, tuning.MOST_CELLS // labelled.shape[1])
    first, second, third = (labelled[rng.integers(len(labelled), size=count)] for _ in range(3))
    readings = first + np.nan_to_num(second - third) * rng.random(first.shape, np.float32) ** 2 / 2
    carried = probabilities(mixture, readings)
    learnt, placement = corrected(correction, readings, carried), correction.placement
    blocks = nameless_encoding(correction.blocks, labelled, mixture)
    copies = Examples(encode(blocks, readings), carried @ placement, learnt.argmax(axis=1))
    student = _student(copies, learnt, np.ones((count, 1), np.float32), blocks, placement)
    # The copies say nothing of a class that the model gives to none of them, so that class keeps its rows.
    given = np.bincount(copies.carried.argmax(axis=1), minlength=placement.shape[1])
    return replace(student, everywhere=np.minimum(1, given / tuning.CORRECTOR_BATCH).astype(np.float32))


def _student(
    copies: Examples, learnt: Floats, near: Floats, blocks: Encoding, placement: Floats
) -> Corrector:
    features = np.hstack([copies.inputs, np.log(copies.carried + LEAST_PROBABILITY)])
    hidden, hidden_bias, last, last_bias, skip = _train(features, learnt, near, np.random.default_rng(0))
    output, gate = (np.vstack([last[:, :-1], skip]), last_bias[:-1]), (last[:, -1:].copy(), last_bias[-1:])
    whole = np.ones(len(skip), np.float32)
    return Corrector(blocks, placement, hidden, hidden_bias, *output, *gate, whole, 0 * whole)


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


def _train(features: Floats, learnt: Floats, near: Floats, rng: np.random.Generator) -> list[Floats]:
    """Minimises both cross-entropies with Adam. The last layer's last column is the gate."""
    width, units, classes = features.shape[1], tuning.CORRECTOR_WIDTH, learnt.shape[1]
    center, targets = features.mean(axis=0), np.hstack([learnt, near])
    features = features - center
    start = rng.normal(0, width**-0.5, (width, units)), rng.normal(0, 0.5, units)
    start += np.zeros((units, classes + 1)), np.zeros(classes + 1), np.eye(classes) / 2
    weights = [part.astype(np.float32) for part in start]
    hidden, hidden_bias, last, last_bias, skip = weights
    means, squares = ([np.zeros_like(part) for part in weights] for _ in range(2))
    steps = tuning.CORRECTOR_STEPS
    for step, batch in enumerate(rng.integers(len(features), size=(steps, tuning.CORRECTOR_BATCH)), 1):
        rows = features[batch]
        active = np.maximum(rows @ hidden + hidden_bias, 0)
        logits, logs = active @ last + last_bias, rows[:, -classes:]
        answers = softmax(logits[:, :-1] + logs @ skip, axis=1), expit(logits[:, -1:])
        errors = np.hstack(answers) - targets[batch]
        back = errors @ last.T * (active > 0)
        gradients = (
            rows.T @ back,
            back.sum(axis=0),
            active.T @ errors,
            errors.sum(axis=0),
            logs.T @ errors[:, :-1],
        )
        rate = tuning.CORRECTOR_RATE * min(1, 2 * (1 - step / (steps + 1))) * (1 - 0.99**step) ** 0.5
        for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weight -= rate * mean / (np.sqrt(square) + 1e-4)
    hidden_bias -= center @ hidden
    last_bias[:-1] -= center[-classes:] @ skip
    return weights
