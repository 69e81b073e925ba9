"""The learners that compete for a number. Each fails in other places, and all are tried on the same splits.

A linear model extrapolates, and suits spectra. Random ReLU units bend it. Boosted trees find thresholds, and
stay within what they have seen. A mapped teacher needs the overlap only to convert the new readings.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from fdesl_tasks.learning import tuning as shared
from fdesl_tasks.learning.encoding import fit_encoding
from fdesl_tasks.learning.regression import tuning
from fdesl_tasks.learning.regression.ridge import Splits, blocked_splits, fit_ridge, held, ridge_paths
from fdesl_tasks.model.blend import Member, SkipNetwork
from fdesl_tasks.model.blueprint import Encoding, Floats, Indices, Layer
from fdesl_tasks.model.forward import encode
from fdesl_tasks.model.target import bands


@dataclass(frozen=True)
class Contender:
    """A learner fitted to all rows, and its answers on each split from a fit without that split."""

    kind: str
    member: Member
    held_out: Floats


@dataclass(frozen=True)
class Lesson:
    """What the learners of one feature space are given: rows in time order, with `targets` in standard units.

    Attributes:
        later: Rows on which the result will be used. There may be none.
        views: The columns of a row alone and, if it has a context, those too, each with its number of inputs.
    """

    readings: Floats
    targets: Floats
    later: Floats
    blocks: Encoding
    views: tuple[tuple[Indices, int], ...]

    @classmethod
    def of(
        cls,
        readings: Floats,
        targets: Floats,
        later: Floats,
        own: Indices,
        wide: Indices,
        rng: np.random.Generator,
    ) -> "Lesson":
        """`own` are a row's columns, and `wide` those together with its context."""
        alone, *context = (
            fit_encoding(readings, bands(targets), later, columns, rng, compress=False)
            for columns in (own, wide[~np.isin(wide, own)])
            if len(columns)
        )
        blocks = (*alone, *(block for each in context for block in each))
        views = (own, sum(block.width for block in alone)), (wide, sum(block.width for block in blocks))
        return cls(readings, targets, later, blocks, views[: 1 + len(context)])

    @cached_property
    def inputs(self) -> Floats:
        return encode(self.blocks, self.readings)

    @cached_property
    def later_inputs(self) -> Floats:
        return encode(self.blocks, self.later)

    @cached_property
    def splits(self) -> Splits:
        """Without later rows to lead the way, the learners extrapolate towards higher targets."""
        centred = self.inputs - self.inputs.mean(axis=0)
        ahead = self.targets @ centred
        if len(self.later):
            ahead = self.later_inputs.mean(axis=0) - self.inputs.mean(axis=0)
        own = self.views[0][1]
        return blocked_splits(centred[:, :own], ahead[:own])


def plain_contenders(lesson: Lesson, rng: np.random.Generator, device: torch.device) -> list[Contender]:
    found = []
    for columns, width in lesson.views:
        found += [
            fit_smooth(lesson.inputs, width, lesson.targets, lesson.splits, units, rng)
            for units in (0, tuning.UNITS)
        ]
        if len(columns) <= shared.MOST_DENSE_COLUMNS:
            found.append(_boosted(lesson, columns, int(rng.integers(2**31)), device))
    return found


def fit_smooth(
    inputs: Floats, width: int, targets: Floats, splits: Splits, units: int, rng: np.random.Generator
) -> Contender:
    """Ridge regression on the first `width` inputs, and on that many random ReLU `units` of them."""
    hidden = np.zeros((inputs.shape[1], units), np.float32)
    hidden[:width] = rng.normal(0, width**-0.5, (width, units))
    knots, size = rng.standard_normal(units, np.float32), np.float32(np.sqrt(width / max(units, 1)))
    features = np.hstack([inputs[:, :width], size * np.maximum(inputs @ hidden + knots, 0)])
    weights, offset, held_out = fit_ridge(features, targets, splits)
    linear = np.pad(weights[:width], (0, inputs.shape[1] - width))
    if not units:
        return Contender("linear", SkipNetwork(linear, offset), held_out)
    last = Layer(size * weights[None, width:, None], np.zeros((1, 1, 1), np.float32))
    return Contender(
        "bent", SkipNetwork(linear, offset, (Layer(hidden[None], knots[None, None]), last)), held_out
    )


def _boosted(lesson: Lesson, columns: Indices, seed: int, device: torch.device) -> Contender:
    from fdesl_tasks.learning.regression.trees import fit_trees  # XGBoost is slow to import

    return Contender(
        "trees", *fit_trees(lesson.readings, columns, lesson.targets, lesson.splits, seed, device)
    )


def mapped_contenders(
    lesson: Lesson, teacher: SkipNetwork, old_inputs: Floats, survivors: tuple[Floats, Floats] | None
) -> list[Contender]:
    """Calibration transfer: a linear map from the new inputs to the `old_inputs`, and then the teacher.

    Args:
        survivors: The labelled rows as new inputs and as old ones, if some columns are in both. They give a
            first map, which leaves the overlap only the rest to explain.
    """
    inputs, splits, found = lesson.inputs, lesson.splits, []
    first, start = np.zeros((inputs.shape[1], old_inputs.shape[1])), np.zeros(old_inputs.shape[1])
    if survivors is not None:
        ((path, offsets),) = ridge_paths(*survivors, [])
        first, start = path[len(path) // 3], offsets[len(path) // 3, 0]
    for _, width in lesson.views:
        rest = (old_inputs - inputs @ first - start).astype(np.float32)
        *trials, final = (
            [
                teacher.after(first + np.pad(weight, ((0, len(first) - width), (0, 0))), start + offset[0])
                for weight, offset in zip(*path, strict=True)
            ]
            for path in ridge_paths(inputs[:, :width], rest, splits)
        )
        answers = np.hstack(
            [[each(inputs[at]) for each in path] for at, path in zip(splits, trials, strict=True)]
        )
        best = int(np.abs(answers - held(lesson.targets, splits)).mean(axis=1).argmin())
        found.append(Contender("mapped", final[best], answers[best]))
    return found
