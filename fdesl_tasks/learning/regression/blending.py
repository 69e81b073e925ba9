"""From labelled rows, or from three stages, to a blend of learners and the error to expect of it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from fdesl_tasks.learning import devices
from fdesl_tasks.learning import tuning as shared
from fdesl_tasks.learning.edm import regression as edm
from fdesl_tasks.learning.edm.recipes import Recipe
from fdesl_tasks.learning.edm.spaces import space_of
from fdesl_tasks.learning.regression import tuning
from fdesl_tasks.learning.regression.learners import Contender, Lesson, mapped_contenders, plain_contenders
from fdesl_tasks.learning.regression.ridge import Splits, held, shares_of
from fdesl_tasks.learning.stages import StageReadings, with_late_columns, without_passing_gaps
from fdesl_tasks.model import forward
from fdesl_tasks.model.blend import Blend, Distance, GapCosts, SkipNetwork, Uncertainty, weighted_sum
from fdesl_tasks.model.blueprint import Floats
from fdesl_tasks.model.target import COVERAGE, NORMAL_REACH


@dataclass(frozen=True)
class Learnt:
    """A blend in standard units, with the share of the vote that each kind of learner has earned."""

    blend: Blend
    shares: dict[str, float]

    @property
    def error(self) -> float:
        """On held-out rows, against what it was taught."""
        return self.blend.uncertainty.error


@dataclass(frozen=True)
class Carried:
    teacher: Learnt
    student: Learnt
    curves: dict[str, list[float]]


def learn(lesson: Lesson, rng: np.random.Generator, device: torch.device) -> Learnt:
    """From labels."""
    return blended(lesson, plain_contenders(lesson, rng, device), lesson.splits, tuning.TEACHER_POWER)


def carry(
    stages: StageReadings,
    labels: Floats,
    context: set[str],
    recipe: Recipe,
    loss: edm.NumberLoss,
    rng: np.random.Generator,
    device: torch.device,
) -> Carried:
    """`context` names the columns of means over a row's neighbours."""
    stages = with_late_columns(without_passing_gaps(stages), rng)
    own = stages.without(context)
    old = Lesson.of(stages.previous, labels, stages.evolving_old, own.old_columns, stages.old_columns, rng)
    teacher = learn(old, rng, device)
    taught = forward.numbers(teacher.blend, stages.evolving_old)[:, 0]
    new = Lesson.of(stages.evolving_new, taught, stages.current, own.new_columns, stages.new_columns, rng)

    # On their own, the networks are tried on the latest span alone: they may be large, and have no rival.
    old_splits, splits = (each.splits if recipe.competitors else each.splits[-2:-1] for each in (old, new))
    old_space, new_space = (
        space_of(each.blocks, each.readings, each.later, recipe.importance, rng, device)
        for each in (old, new)
    )
    guidance, generator = taught if recipe.guidance else None, devices.spawn_generator(rng, device)
    trained = edm.train(
        (old_space, new_space), (old_splits, splits), labels, guidance, loss, recipe, generator
    )
    contenders = [_of_copies(trained.h, new, splits)]
    if recipe.competitors:
        survivors = None
        if recipe.survivors and len(stages.survivors):
            survivors = forward.encode(new.blocks, stages.previous_new), old.inputs
        contenders += plain_contenders(new, rng, device)
        if smooth := _smooth_part(teacher.blend):
            contenders += mapped_contenders(new, smooth, old.later_inputs, survivors)
    else:
        teacher = blended(old, [_of_copies(trained.g, old, old_splits)], old_splits, 1)
        new = replace(new, targets=trained.g[-1](old.later_inputs))
    return Carried(teacher, blended(new, contenders, splits, tuning.STUDENT_POWER), trained.curves)


def blended(lesson: Lesson, contenders: Sequence[Contender], splits: Splits, power: float) -> Learnt:
    truth, answers = held(lesson.targets, splits), np.column_stack([each.held_out for each in contenders])
    kinds = [each.kind for each in contenders]  # A kind gains nothing by running twice.
    shares = shares_of(np.abs(answers - truth[:, None]).mean(axis=0), power, list(map(kinds.count, kinds)))
    kept = np.flatnonzero(shares >= tuning.LEAST_SHARE).tolist()
    shares, answers = shares[kept] / shares[kept].sum(), answers[:, kept]
    mean = answers @ shares
    disagreement = float(np.sqrt(np.square(answers - mean[:, None]) @ shares).mean())
    error = max(float((misses := np.abs(mean - truth)).mean()), 1e-6)
    reach = max(float(np.quantile(misses, COVERAGE)) / error, NORMAL_REACH)
    doubt = Uncertainty(error, distance_from(lesson.inputs, lesson.views[0][1]), disagreement, reach)
    by_kind = defaultdict[str, float](float)
    for at, share in zip(kept, shares.tolist(), strict=True):
        by_kind[contenders[at].kind] += share
    members = tuple(contenders[at].member for at in kept)
    blend = Blend(lesson.blocks, members, shares, 0.0, 1.0, doubt)
    return Learnt(replace(blend, gaps=_gap_costs(blend, lesson)), dict(by_kind))


def _gap_costs(blend: Blend, lesson: Lesson) -> GapCosts | None:
    """Hides each column in turn. Gaps that training had are in the held-out error already."""
    readings, columns = lesson.readings, lesson.views[-1][0]
    columns = columns[np.isnan(readings[:, columns]).mean(axis=0) <= shared.USUAL_GAPS]
    count = min(tuning.GAP_ROWS, shared.MOST_CELLS // max(len(columns) * readings.shape[1], 1))
    if not len(columns) or count < shared.FEWEST_PAIRS:
        return None
    rows = readings[np.linspace(0, len(readings) - 1, count).astype(int)]
    hidden = np.tile(rows, (len(columns) + 1, 1, 1))
    hidden[np.arange(len(columns)), :, columns] = np.nan
    answers = forward.numbers(blend, hidden.reshape(-1, rows.shape[1]))[:, 0].reshape(-1, count)
    axes, sizes, _ = np.linalg.svd(answers[:-1] - answers[-1], full_matrices=False)
    return GapCosts(columns, (axes * sizes * np.sqrt(2 / np.pi / count)).astype(np.float32))  # as a mean size


def distance_from(inputs: Floats, width: int) -> Distance:
    """From these rows, in their first `width` inputs."""
    center = inputs.mean(axis=0)
    centred = (inputs - center)[:, :width].astype(np.float64)
    strengths, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    spreads = strengths.clip(0) + tuning.WHITENING_RIDGE * max(strengths.mean(), 1e-3)
    whitening = axes / np.sqrt(spreads * max((strengths / spreads).sum(), 1e-3))
    whitening = np.pad(whitening, ((0, inputs.shape[1] - width), (0, 0))).astype(np.float32)
    return Distance(whitening, -center @ whitening)


def _of_copies(copies: Sequence[SkipNetwork], lesson: Lesson, splits: Splits) -> Contender:
    answers = [copy(lesson.inputs[at]) for copy, at in zip(copies, splits, strict=False)]
    return Contender("edm", copies[-1], np.concatenate(answers))


def _smooth_part(blend: Blend) -> SkipNetwork | None:
    """Its networks as one. Trees cannot follow a map, since they read the readings themselves."""
    pairs = [
        pair for pair in zip(blend.members, blend.shares, strict=True) if isinstance(pair[0], SkipNetwork)
    ]
    if not pairs:
        return None
    networks, shares = zip(*pairs, strict=True)
    return weighted_sum(networks, [share / sum(shares) for share in shares])
