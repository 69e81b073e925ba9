"""EDM for a number, with the squared or the ε-insensitive loss that the paper's theory covers.

Labels are in standard units. The theory needs a bounded loss, so an adversary gains nothing beyond `BOUND`.
Several copies train side by side: one for each held-out split of the rows, and a last one on all of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fdesl_tasks.common.progress import track
from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.arrays import thinned
from fdesl_tasks.learning.edm.objective import reversal_at
from fdesl_tasks.learning.edm.recipes import Recipe
from fdesl_tasks.learning.edm.spaces import Space
from fdesl_tasks.learning.edm.theory import EPSILON, Terms
from fdesl_tasks.learning.edm.training import optimiser_of, rate_at
from fdesl_tasks.learning.networks import Branch, draw_batches, with_noise
from fdesl_tasks.model.blend import SkipNetwork
from fdesl_tasks.model.blueprint import Floats, Layer

BOUND = 1.0


@dataclass(frozen=True)
class NumberLoss:
    """ℓ of a difference, and its σ."""

    value: Callable[[Tensor], Tensor]
    sigma: float


LOSSES = {
    "squared": NumberLoss(torch.square, sigma=2 * BOUND**0.5),
    "epsilon_insensitive": NumberLoss(lambda miss: (miss.abs() - EPSILON).relu(), sigma=1),
}


def loss_named(name: str) -> NumberLoss:
    if name not in LOSSES:
        raise TrainingError(f"Unknown loss {name!r}. Use one of: {', '.join(LOSSES)}.")
    return LOSSES[name]


@dataclass(frozen=True)
class Trained:
    """The copies of g and of h, and the last copies' literal terms over training."""

    g: list[SkipNetwork]
    h: list[SkipNetwork]
    curves: dict[str, list[float]]


def train(
    spaces: tuple[Space, Space],
    left_out: Sequence[Sequence[NDArray[np.bool_]]],
    labels: Floats,
    guidance: Floats | None,
    loss: NumberLoss,
    recipe: Recipe,
    generator: torch.Generator,
) -> Trained:
    """Minimises `R_Pα(g, y)` plus the evolving discrepancy.

    Args:
        spaces: The old and the new.
        left_out: For each of those, the source rows that each copy but the last never sees.
        guidance: The competing teachers' answers on the overlap, which g and h learn as well.
    """
    (old, new), copies, device = spaces, len(left_out[0]) + 1, generator.device
    g, h = (
        Branch(space.source.shape[1], recipe.width, recipe.head_layers, 1, generator, copies)
        for space in spaces
    )
    optimiser = optimiser_of([*g.parameters(), *h.parameters()], recipe)
    latest = new.target if len(new.target) else new.source
    odds = [
        space.weights * ~torch.tensor(np.stack([*splits, np.zeros_like(splits[0])]), device=device)
        for space, splits in zip(spaces, left_out, strict=True)
    ]
    odds.append(latest.new_ones(copies, len(latest)))
    draws = zip(*(draw_batches(each, recipe.steps, recipe.batch, generator) for each in odds), strict=True)
    truth, taught = (
        None if each is None else torch.tensor(each, device=device) for each in (labels, guidance)
    )
    assert truth is not None

    def risk(answers: Tensor, wanted: Tensor) -> Tensor:
        return loss.value(answers - wanted).mean()

    def disparity(main: Tensor, auxiliary: Tensor) -> Tensor:
        """The adversary agrees on the source and contradicts on the target, and the features resist."""
        on_source, on_target = loss.value(auxiliary - main.detach()).chunk(2, dim=1)
        return tuning.MARGIN * on_source.mean() - on_target.clamp(max=BOUND).mean()

    checkpoints = {0: _terms(g, h, spaces, truth, loss)}
    for step, (before, pairs, after) in zip(
        track(range(1, recipe.steps + 1), "training EDM"), draws, strict=True
    ):
        reversal = reversal_at(step / recipe.steps)
        old_rows = torch.cat([old.source[before], old.target[pairs]], dim=1)
        new_rows = torch.cat([new.source[pairs], latest[after]], dim=1)
        (g_main, g_auxiliary), (h_main, h_auxiliary) = (
            (each[..., 0] for each in branch(with_noise(rows, recipe.noise / 3, generator), reversal))
            for branch, rows in ((g, old_rows), (h, new_rows))
        )
        (g_previous, g_pairs), (h_pairs, _) = g_main.chunk(2, dim=1), h_main.chunk(2, dim=1)

        total = risk(g_previous, truth[before])
        if recipe.previous_term:
            total = total + disparity(g_main, g_auxiliary)
        if recipe.alignment_term:
            total = total + loss.sigma * (h_pairs - g_pairs.detach()).abs().mean()
        if recipe.current_term and len(new.target):
            total = total + disparity(h_main, h_auxiliary)
        if taught is not None:
            misses = sum((each - taught[pairs]).abs().mean() for each in (g_pairs, h_pairs))
            total = total + recipe.guidance * tuning.GUIDANCE * loss.sigma * misses
        # One wild row would otherwise throw plain gradient descent off for good.
        optimiser.step(copies * total, rate_at(step, recipe), longest=BOUND * copies)
        if step % max(1, recipe.steps // tuning.CHECKPOINTS) == 0 or step == recipe.steps:
            checkpoints[step] = _terms(g, h, spaces, truth, loss)

    rows = [
        {"step": step, **asdict(terms), "discrepancy": terms.discrepancy}
        for step, terms in checkpoints.items()
    ]
    curves = {name: [row[name] for row in rows] for name, value in rows[0].items() if value is not None}
    return Trained(_copies(g), _copies(h), curves)


@torch.no_grad()
def _terms(g: Branch, h: Branch, spaces: tuple[Space, Space], labels: Tensor, loss: NumberLoss) -> Terms:
    def risk(answers: Tensor, wanted: Tensor, weights: Tensor) -> float:
        return float(loss.value(answers - wanted).clamp(max=BOUND) @ weights / weights.sum())

    old, new = spaces
    (g_previous, _), (g_pairs, g_adversary), (h_pairs, _), (h_current, h_adversary) = (
        [each[-1, :, 0] for each in branch(thinned(rows))]
        for branch, rows in ((g, old.source), (g, old.target), (h, new.source), (h, new.target))
    )
    alpha, beta = thinned(old.weights), thinned(new.weights)
    previous_risk, third = risk(g_previous, thinned(labels), alpha), None
    if len(h_current):
        third = abs(risk(h_pairs, g_pairs, beta) - risk(h_current, h_adversary, torch.ones_like(h_current)))
    alignment = loss.sigma * float((g_pairs - h_pairs).abs() @ beta / beta.sum())
    return Terms(previous_risk, abs(previous_risk - risk(g_pairs, g_adversary, beta)), alignment, third)


def _copies(branch: Branch) -> list[SkipNetwork]:
    layers = branch.layers()
    copies, width, _ = layers[0].weight.shape
    return [
        SkipNetwork(
            np.zeros(width, np.float32), 0.0, tuple(Layer(one.weight[[at]], one.bias[[at]]) for one in layers)
        )
        for at in range(copies)
    ]
