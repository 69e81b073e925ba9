"""Linear discriminant analysis with soft labels, for all of the committee's members at once."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.learners import folds_of


@dataclass(frozen=True)
class Moments:
    """The sufficient statistics of some softly labelled rows. They add, and scale with the rows' weight.

    Attributes:
        counts: [members, classes, 1].
        sums: [members, classes, width].
        squares: [members, width, width].
    """

    counts: Tensor
    sums: Tensor
    squares: Tensor

    @staticmethod
    def of(rows: Tensor, soft: Tensor, squares: Tensor | None = None) -> "Moments":
        """Sums rows [members, rows, width] under soft labels [members or 1, rows, classes]."""
        counts = soft.sum(dim=1).unsqueeze(-1)
        return Moments(counts, soft.mT @ rows, rows.mT @ rows if squares is None else squares)

    def plus(self, other: "Moments", weight: float = 1.0) -> "Moments":
        """Adds other rows, each counted `weight` times."""
        return Moments(
            self.counts + weight * other.counts,
            self.sums + weight * other.sums,
            self.squares + weight * other.squares,
        )


@dataclass(frozen=True)
class Discriminant:
    """Gaussian classes with one shared covariance, which gives linear log-likelihoods."""

    weight: Tensor
    bias: Tensor

    @staticmethod
    def fit(moments: Moments, shrinkage: Tensor) -> "Discriminant":
        """Solves in closed form. Unlike `solve`, `solve_ex` does not wait for the device."""
        means = moments.sums / (moments.counts + 1e-3)
        total = moments.counts.sum(dim=1, keepdim=True) + 1e-3
        covariance = (moments.squares - means.mT @ moments.sums) / total
        diagonal = covariance.diagonal(dim1=1, dim2=2)
        diagonal += shrinkage[:, 0] * diagonal.sum(dim=1, keepdim=True) + 1e-3
        weight = torch.linalg.solve_ex(covariance, means.mT)[0]
        unseen = moments.counts.mT < 0.01
        return Discriminant(weight, -0.5 * (means.mT * weight).sum(dim=1, keepdim=True) - 1e4 * unseen)

    def __call__(self, rows: Tensor) -> Tensor:
        """Maps [members, rows, width] to log-likelihoods [members, rows, classes]."""
        return torch.baddbmm(self.bias, rows, self.weight)


def posteriors(scores: Tensor, prior: Tensor, drift: float) -> Tensor:
    """Turns scores [members, rows, classes] into probabilities, nudged towards the class mix `prior`.

    Drift moves rows across a boundary, and restoring the mix moves the boundary after them. So as far as
    there is `drift`, the result is pulled towards that mix. But a mix far from it has more likely changed
    for real, so the pull fades as the distance grows.
    """
    if not scores.shape[1]:
        return scores
    scores = scores.mT.contiguous()  # A softmax over a short last axis is several times slower.
    prior = prior.unsqueeze(-1)
    mix = scores.softmax(dim=1).mean(dim=2, keepdim=True)
    distance = (mix - prior).abs().sum(dim=1, keepdim=True) / 2
    pull = tuning.MIX_PULL * drift**tuning.PULL_ONSET / (1 + (distance / tuning.UNCHANGED_MIX) ** 4)
    shift = torch.zeros_like(mix)
    for _ in range(10):
        shift = pull * (shift + (prior / (mix + 1e-6)).log())
        soft = (scores + shift).softmax(dim=1)
        mix = soft.mean(dim=2, keepdim=True)
    result: Tensor = soft.mT
    return result


def held_out_posteriors(rows: Tensor, soft: Tensor, shrinkage: Tensor) -> Tensor:
    """Gives each row the probabilities of a discriminant that was fitted without its fold."""
    fold = torch.tensor(folds_of(soft[0].argmax(dim=1).cpu().numpy()), device=rows.device)
    everything = Moments.of(rows, soft)
    scores = rows.new_empty(*rows.shape[:2], soft.shape[2])
    for number in range(tuning.MEMBERS):
        held = fold == number
        rest = everything.plus(Moments.of(rows[:, held], soft[:, held]), -1)
        scores[:, held] = (
            Discriminant.fit(rest, shrinkage)(rows[:, held]) + rest.counts.mT.clamp(min=1e-6).log()
        )
    return scores.softmax(dim=-1)
