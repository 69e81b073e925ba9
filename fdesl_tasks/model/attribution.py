"""Which features a model relies on, and which decided a row. Both come from asking its ONNX file."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.model.blueprint import Doubles, Floats, Indices
from fdesl_tasks.model.quality import Weight
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.sequences import Sequences
from fdesl_tasks.model.target import Labels, NumberTarget

_MOST_WEIGHED, _MOST_DECIDING = 64, 16
"""Of a wider model, only so many features are told apart."""
_MOST_ROWS, _MOST_CELLS, _RUN = 1000, 500_000, 25
_SCREENING_ROUNDS = 2


def regret(scorer: Scorer, answers: Floats, predictions: Labels) -> float:
    """How much worse other `predictions` are on the scale of a quality, if the `answers` are calibrated."""
    if isinstance(target := scorer.target, NumberTarget):
        expected = np.maximum((answers[:, 2] - answers[:, 1]) / (2 * target.reach), target.error)
        return float(np.mean(np.hypot(expected, predictions - answers[:, 0]) - expected) / target.spread)
    is_named = np.array(scorer.classes, np.str_) == predictions[:, None]
    return float(np.mean(answers.max(axis=1) - (answers * is_named).sum(axis=1)))


def rows_to_weigh(sequences: Sequences, width: int) -> Indices:
    """The positions of a sample, in runs, since a model with history needs a row's neighbours."""
    count, most = len(sequences.order), int(np.clip(_MOST_CELLS // width, 4 * _RUN, _MOST_ROWS))
    if count <= most:
        return np.arange(count)
    starts = np.linspace(0, count - _RUN, most // _RUN).astype(int)
    return np.sort(sequences.order[(starts[:, None] + np.arange(_RUN)).ravel()])


def weigh(scorer: Scorer, readings: Floats, sequences: Sequences) -> list[Weight]:
    """The most important first. It needs no labels."""

    def ask(values: Floats) -> Floats:
        return scorer.follow(values.__getitem__, sequences) if scorer.persistence else scorer.answers(values)

    def harm(features: Indices, others: Floats) -> float:
        changed = readings.copy()
        changed[:, features] = others[:, features]
        return regret(scorer, answers, scorer.target.predictions(scorer.classes, ask(changed)))

    answers, silent = ask(readings), np.full_like(readings, np.nan)
    shuffled = np.random.default_rng(0).permutation(readings)
    features = _leading(np.arange(readings.shape[1]), lambda group: harm(group, shuffled), _MOST_WEIGHED)
    harms, costs = ([harm(one, others) for one in features[:, None]] for others in (shuffled, silent))
    scale = scorer.target.spread if isinstance(scorer.target, NumberTarget) else 1
    weights = (
        Weight(scorer.feature_names[at], round(own / (sum(harms) or 1), 4), round(cost, 4) * scale)
        for at, own, cost in zip(features, harms, costs, strict=True)
    )
    return sorted(weights, key=lambda weight: (-weight.importance, -weight.cost))


def contributions(scorer: Scorer, rows: Floats, others: Floats, columns: Indices) -> Doubles:
    """Sampled Shapley values [rows, features]: what each feature adds to one column of each row's answers.

    In each round, a row of `others` [rounds, rows, inputs] is turned into the row, one feature after another.
    `rows` [rows, inputs] have a model's columns of context, which go with their feature.
    """
    width, own = len(scorer.feature_names), np.arange(len(rows))
    sources = np.append(np.arange(width), scorer.persistence.sources if scorer.persistence else []).astype(
        int
    )

    def value(is_own: NDArray[np.bool_], other: Floats) -> Floats:
        """[steps, features] to [steps, rows]."""
        mixed = np.where(is_own[:, None, sources], rows, other)
        answers = scorer.answers(mixed.reshape(-1, len(sources))).reshape(len(is_own), len(rows), -1)
        return answers[:, own, columns]

    def effect(group: Indices) -> float:
        """Alone and left out, since features that repeat each other show only the first way."""
        is_in, total = np.isin(np.arange(width), group), 0.0
        for other, (none, whole) in zip(others, ends, strict=False):
            alone, without = value(np.array([is_in, ~is_in]), other)
            total += float(np.abs(alone - none).sum() + np.abs(whole - without).sum())
        return total

    ends = [value(np.repeat([[False], [True]], width, axis=1), other) for other in others[:_SCREENING_ROUNDS]]
    is_read = ~(np.isnan(rows).all(axis=0) & np.isnan(others).all(axis=(0, 1)))
    features = _leading(np.unique(sources[is_read]), effect, _MOST_DECIDING)
    found, rng = np.zeros((len(rows), width)), np.random.default_rng(0)
    for other in others:
        turns = np.full(width, rng.integers(len(features) + 1))  # all other features take one turn together
        turns[features] = rng.permutation(np.delete(np.arange(len(features) + 1), turns[0]))
        steps = np.diff(value(turns < np.arange(len(features) + 2)[:, None], other), axis=0)
        found[:, features] += steps[turns[features]].T / len(others)
    return found


def _leading(features: Indices, effect: Callable[[Indices], float], most: int) -> Indices:
    """Tries them in groups, and then the members of the groups with most effect, until `most` are left."""
    while len(features) > most:
        groups = sorted(np.array_split(features, min(len(features), 2 * most)), key=effect, reverse=True)
        fitting = int(np.searchsorted(np.cumsum([len(group) for group in groups]), most, "right"))
        features = np.sort(np.concatenate(groups[: max(fitting, len(groups) // 8)]))
    return features
