"""Theorem 1 of Zhang et al. (2020) as numbers.

The sum is a diagnostic and never a guarantee. Its suprema are found by gradient steps, so they are too low,
and adversaries stand in for the unknown labels. It is of use in comparing evolutions of one stream.

Two classes have one output, 2p − 1. More classes have one such output each, against the rest, and losses
and distances are summed over the outputs. That extends the paper, whose theory is binary.
"""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fdesl_tasks.errors import ConfigError
from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.arrays import thinned
from fdesl_tasks.learning.descent import Descent, tapered
from fdesl_tasks.learning.edm import objective
from fdesl_tasks.learning.edm.recipes import Recipe
from fdesl_tasks.learning.edm.spaces import Space, TrainingProblem
from fdesl_tasks.learning.edm.training import Checkpoint, Outputs
from fdesl_tasks.learning.networks import Ensemble, draw_batches

EPSILON = 0.1


@dataclass(frozen=True)
class Loss:
    """A σ-admissible loss ℓ(output, label), for outputs in [-1, 1] and labels of -1 or +1.

    Attributes:
        sigma: σ in |ℓ(a, y) − ℓ(b, y)| ≤ σ·|a − b|. On this range it is also the Lipschitz constant L.
        bound: M, the loss's largest value.
    """

    value: Callable[[Tensor, Tensor], Tensor]
    sigma: float
    bound: float


LOSSES = {
    "hinge": Loss(lambda output, label: (1 - output * label).relu(), sigma=1, bound=2),
    "squared": Loss(lambda output, label: (output - label).square(), sigma=4, bound=4),
    "epsilon_insensitive": Loss(
        lambda output, label: ((output - label).abs() - EPSILON).relu(), sigma=1, bound=2 - EPSILON
    ),
}


NOTE = (
    "A diagnostic, not a guarantee: its suprema are found by gradient steps, and adversaries stand in "
    "for the unknown labels. Compare it between evolutions of one stream."
)


@dataclass(frozen=True)
class Terms:
    """The objective's literal terms. `evolving_to_current` is None while the current stage is empty."""

    previous_risk: float
    previous_to_evolving: float
    alignment: float
    evolving_to_current: float | None

    @property
    def discrepancy(self) -> float:
        """The evolving discrepancy: the sum of its three terms."""
        return self.previous_to_evolving + self.alignment + (self.evolving_to_current or 0.0)


@dataclass(frozen=True)
class Theory:
    """Theorem 1's right-hand side, term by term.

    Attributes:
        rademacher: The empirical Rademacher complexity of h's class, summed over outputs.
        complexity: 2·L·rademacher.
        confidence: M·sqrt(log(1/δ) / 2n).
        bound: previous_risk + discrepancy + complexity + confidence.
        worst_loss: M summed over outputs. A bound above it says nothing.
    """

    loss: str
    sigma: float
    delta: float
    previous_risk: float
    previous_to_evolving: float
    alignment: float
    evolving_to_current: float | None
    discrepancy: float
    rademacher: float
    complexity: float
    confidence: float
    bound: float
    worst_loss: float
    note: str = NOTE


@dataclass(frozen=True)
class Trace:
    """What `fit` leaves behind for the theory, which the CPU computes.

    Attributes:
        final_new: The whole model's probabilities on the probe rows of the overlap and the current stage.
    """

    problem: TrainingProblem
    recipe: Recipe
    checkpoints: list[Checkpoint]
    final_new: tuple[Tensor, Tensor]
    seed: int


def evaluate(trace: Trace, loss_name: str, delta: float) -> Theory:
    """Trains fresh adversaries against the fitted g and h, and adds up the bound."""
    loss = _loss_named(loss_name)
    if not 0 < delta < 1:
        raise ConfigError(f"delta is a probability between 0 and 1, and {delta} is not.")
    problem, g = trace.problem, trace.checkpoints[-1].old
    generator = torch.Generator().manual_seed(trace.seed)
    old = _with_adversary(problem.old, g.source, g.target, generator)
    new = _with_adversary(problem.new, *trace.final_new, generator)
    terms = _terms(problem, old, new, loss)

    outputs = 1 if problem.class_count == 2 else problem.class_count
    rows = torch.cat([problem.new.source, problem.new.target])
    rademacher = outputs * _rademacher(thinned(rows), trace.recipe, generator)
    rademacher *= math.sqrt(len(thinned(rows)) / len(rows))
    complexity = 2 * loss.sigma * rademacher
    confidence = outputs * loss.bound * math.sqrt(math.log(1 / delta) / (2 * len(rows)))
    return Theory(
        loss=loss_name,
        sigma=loss.sigma,
        delta=delta,
        **asdict(terms),
        discrepancy=terms.discrepancy,
        rademacher=rademacher,
        complexity=complexity,
        confidence=confidence,
        bound=terms.previous_risk + terms.discrepancy + complexity + confidence,
        worst_loss=outputs * loss.bound,
    )


def training_curves(trace: Trace, loss_name: str) -> dict[str, list[float]]:
    """Gives the terms at each checkpoint, against the auxiliary classifiers of that moment."""
    loss = _loss_named(loss_name)
    result: dict[str, list[float]] = {}
    for checkpoint in trace.checkpoints:
        terms = _terms(trace.problem, checkpoint.old, checkpoint.new, loss)
        for name, value in {
            "step": checkpoint.step,
            **asdict(terms),
            "discrepancy": terms.discrepancy,
        }.items():
            if value is not None:
                result.setdefault(name, []).append(value)
    return result


def _loss_named(name: str) -> Loss:
    if name not in LOSSES:
        raise ConfigError(f"Unknown loss {name!r}. Use one of: {', '.join(LOSSES)}.")
    return LOSSES[name]


def _terms(problem: TrainingProblem, old: Outputs, new: Outputs, loss: Loss) -> Terms:
    def risk(probabilities: Tensor, codes: Tensor, weights: Tensor) -> float:
        labels = _scores(one_hot(codes, problem.class_count))
        return _mean(loss.value(_scores(probabilities), labels).sum(dim=1), weights)

    alpha, beta = thinned(problem.old.weights), thinned(problem.new.weights)
    previous_risk = risk(old.source, thinned(problem.labels), alpha)
    distance = (_scores(old.target) - _scores(new.source)).abs().sum(dim=1)
    third = None
    if len(new.target):
        on_overlap = risk(new.source, old.target.argmax(dim=1), beta)
        third = abs(on_overlap - risk(new.target, new.adversary, beta.new_ones(len(new.target))))
    return Terms(
        previous_risk=previous_risk,
        previous_to_evolving=abs(previous_risk - risk(old.target, old.adversary, beta)),
        alignment=loss.sigma * _mean(distance, beta),
        evolving_to_current=third,
    )


def _scores(probabilities: Tensor) -> Tensor:
    return 2 * (probabilities[:, 1:] if probabilities.shape[1] == 2 else probabilities) - 1


def _mean(values: Tensor, weights: Tensor) -> float:
    return float(values @ weights / weights.sum().clamp(min=1e-30))


def _with_adversary(
    space: Space, on_source: Tensor, on_target: Tensor, generator: torch.Generator
) -> Outputs:
    """Trains a classifier to contradict the main one on the later stage, while it agrees on the earlier one.

    Left free, it would contradict every row, and the term would be the same whatever the shift.
    """
    if not len(on_target):
        return Outputs(on_source, on_target, on_target.argmax(dim=1))
    source, target = thinned(space.source), thinned(space.target)
    adversary = Ensemble([source.shape[1], tuning.ADVERSARY_WIDTH, on_source.shape[1]], 1, generator)
    optimiser = Descent(adversary.parameters())
    draws = [
        draw_batches(odds, tuning.ADVERSARY_STEPS, tuning.ADVERSARY_BATCH, generator)
        for odds in (thinned(space.weights) + 1e-30, target.new_ones(len(target)))
    ]
    for step, (earlier, later) in enumerate(zip(*draws, strict=True), start=1):
        logits = adversary(torch.cat([source[earlier], target[later]])).squeeze(0)
        loss = objective.disparity(torch.cat([on_source[earlier], on_target[later]]), logits)
        optimiser.step(loss, tapered(0.02, step, tuning.ADVERSARY_STEPS))
    return Outputs(on_source, on_target, adversary(target).squeeze(0).argmax(dim=1))


def _rademacher(rows: Tensor, recipe: Recipe, generator: torch.Generator) -> float:
    """Fits networks of h's shape to random signs, and gives their mean correlation with them."""
    signs = 2.0 * torch.randint(2, (tuning.SIGN_DRAWS, len(rows), 1), generator=generator) - 1
    network = Ensemble([rows.shape[1], *[recipe.width] * recipe.head_layers, 1], tuning.SIGN_DRAWS, generator)
    optimiser = Descent(network.parameters(), recipe.weight_decay)
    for _ in range(tuning.SIGN_STEPS):
        optimiser.step(-(signs * network(rows).tanh()).mean(), rate=2 / recipe.width)
    with torch.no_grad():
        return max(0.0, float((signs * network(rows).tanh()).mean()))
