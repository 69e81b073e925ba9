"""The min-max loop of EDM.

Every batch is drawn and sent to the device before the first step, and no step reads a value back, so on a GPU
the host only ever queues work.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from fdesl_tasks.common.progress import track
from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.arrays import thinned
from fdesl_tasks.learning.descent import Descent, tapered
from fdesl_tasks.learning.edm import objective
from fdesl_tasks.learning.edm.recipes import Recipe
from fdesl_tasks.learning.edm.spaces import Space, TrainingProblem
from fdesl_tasks.learning.networks import Branch, draw_batches, with_noise


@dataclass(frozen=True)
class Outputs:
    """A network's view of its two stages: its probabilities, and its adversary's classes on the later one."""

    source: Tensor
    target: Tensor
    adversary: Tensor


@dataclass(frozen=True)
class Checkpoint:
    """Both networks' outputs on the probe rows, after `step` steps."""

    step: int
    old: Outputs
    new: Outputs


def train(
    problem: TrainingProblem,
    guidance: tuple[Tensor, Tensor] | None,
    recipe: Recipe,
    generator: torch.Generator,
) -> tuple[Branch, Branch, list[Checkpoint]]:
    """Minimises the weighted previous risk plus the evolving discrepancy.

    `guidance` holds soft pseudo-labels of the overlap and the current stage, which g and h learn as well.
    """
    old, new = problem.old, problem.new
    g, h = (
        Branch(space.source.shape[1], recipe.width, recipe.head_layers, problem.class_count, generator)
        for space in (old, new)
    )
    optimiser = optimiser_of([*g.parameters(), *h.parameters()], recipe)
    has_current = len(new.target) > 0
    latest = new.target if has_current else new.source
    # Drawing rows in proportion to α and β makes a batch's plain mean the weighted risk.
    draws = [
        draw_batches(weights, recipe.steps, recipe.batch, generator)
        for weights in (old.weights, new.weights, latest.new_ones(len(latest)))
    ]
    checkpoints = [Checkpoint(0, _probe(g, old), _probe(h, new))]

    steps = track(range(1, recipe.steps + 1), "training EDM")
    for step, (before, pairs, after) in zip(steps, zip(*draws, strict=True), strict=True):
        progress = step / recipe.steps
        reversal = objective.reversal_at(progress)
        old_rows = torch.cat([old.source[before], old.target[pairs]])
        new_rows = torch.cat([new.source[pairs], latest[after]])
        g_main, g_auxiliary = g(with_noise(old_rows, recipe.noise, generator), reversal)
        h_main, h_auxiliary = h(with_noise(new_rows, recipe.noise, generator), reversal)
        (g_previous, g_pairs), (h_pairs, h_current) = g_main.chunk(2), h_main.chunk(2)

        loss = cross_entropy(g_previous, problem.labels[before])
        if recipe.previous_term:
            loss = loss + objective.disparity(g_main, g_auxiliary)
        if recipe.alignment_term:
            loss = loss + objective.alignment(h_pairs, g_pairs)
        if recipe.current_term and has_current:
            loss = loss + objective.disparity(h_main, h_auxiliary)
        if guidance is not None:
            soft = guidance[1 if has_current else 0][after]
            taught = cross_entropy(g_pairs, guidance[0][pairs]) + cross_entropy(h_current, soft)
            loss = loss + tuning.GUIDANCE * recipe.guidance * taught

        optimiser.step(loss, rate_at(step, recipe))
        if step % max(1, recipe.steps // tuning.CHECKPOINTS) == 0 or step == recipe.steps:
            checkpoints.append(Checkpoint(step, _probe(g, old), _probe(h, new)))
    return g, h, checkpoints


def optimiser_of(parameters: Iterable[nn.Parameter], recipe: Recipe) -> Descent:
    return Descent(parameters, recipe.weight_decay, nesterov=recipe.optimiser == "sgd")


def rate_at(step: int, recipe: Recipe) -> float:
    if recipe.optimiser == "sgd":
        return float(recipe.rate * (1 + 10 * step / recipe.steps) ** -0.75)
    return tapered(recipe.rate, step, recipe.steps)


@torch.no_grad()
def _probe(branch: Branch, space: Space) -> Outputs:
    source, _ = branch(thinned(space.source))
    target, adversary = branch(thinned(space.target))
    return Outputs(source.softmax(dim=1), target.softmax(dim=1), adversary.argmax(dim=1))
