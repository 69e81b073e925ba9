"""Labels the overlap and the current stage by self-training, to guide the networks.

Each member is a pair of discriminants, one for each space, in a feature map of its own. Members follow the
classes from stage to stage by annealed expectation maximisation. On the overlap a member's two halves
teach each other. Members then vote, weighted by held-out accuracy, and all start again from the vote.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fdesl_tasks.common.progress import track
from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.edm.spaces import TrainingProblem
from fdesl_tasks.learning.self_training.discriminant import (
    Discriminant,
    Moments,
    held_out_posteriors,
    posteriors,
)
from fdesl_tasks.learning.self_training.feature_maps import Views, view
from fdesl_tasks.learning.self_training.plain import PlainVote
from fdesl_tasks.model.blueprint import Floats, Indices


@dataclass(frozen=True)
class HeldOutEvidence:
    """What held-out rows say of each step from labels to new features.

    Attributes:
        previous_classes: The old space's held-out class for each previous row.
        previous_accuracy: Of those against the labels.
        agreement: Of the new space against classes that the old space alone gave the overlap.
        overlap_mix: The share of each class among those.
        separation: Near 1 if the classes separate cleanly in both spaces, and near 0 if they overlap.
    """

    previous_classes: Indices
    previous_accuracy: float
    agreement: float
    overlap_mix: Floats
    separation: float

    @property
    def chance(self) -> float:
        """The agreement that always naming the overlap's most common class would reach."""
        return float(self.overlap_mix.max())


class Committee:
    """Holds every member's view of a problem, and how far each deserves to be trusted."""

    def __init__(
        self, problem: TrainingProblem, votes: tuple[PlainVote, PlainVote], generator: torch.Generator
    ) -> None:
        """Takes the class mix to expect in the overlap and the current stage from the plain learners."""
        self._old = view(problem.old, problem.old.source[:0], generator)
        self._new = view(problem.new, problem.anchors, generator)
        self._labels = one_hot(problem.labels, problem.class_count).float().unsqueeze(0)
        self._expected = [(self._labels.new_tensor(vote.mix[None]), vote.drift) for vote in votes]
        self._separation = 0.0
        # Soft pseudo-labels blur a rare class into the common one, and it never finds itself again.
        commonest = float(self._labels.mean(dim=1).max())
        self._first_temperature = float(
            np.interp(commonest, (tuning.UNEVEN_CLASSES, 1), (tuning.FIRST_TEMPERATURE, 1))
        )
        self._labelled = Moments.of(self._old.source, self._labels)
        self._squares = [rows.mT @ rows for rows in (self._old.target, self._new.source, self._new.target)]
        before, pairs, after = len(problem.labels), len(problem.new.source), len(problem.new.target)
        self._overlap_weight = min(max(1, before / (tuning.STAGE_RATIO * pairs)), before / pairs)
        self._current_weight = min(1, tuning.STAGE_RATIO * pairs / max(1, after))
        if len(problem.anchors):
            self._anchors = Moments.of(self._new.anchors, self._labels)
            self._anchor_weight = 1 / self._overlap_weight
        else:
            self._anchors = _mapped_classes(self._labelled, self._old, self._new)
            self._anchor_weight = tuning.MAPPED_ROWS

        previous = held_out_posteriors(self._old.source, self._labels, self._old.shrinkage)
        previous_skill = _hits(previous, problem.labels)
        # The new space has no say in these classes, or it would agree with them even on shuffled pairs.
        alone = _vote(self._anneal(new_space_weight=0)[0], previous_skill).argmax(dim=1)
        targets = one_hot(alone, problem.class_count).float().unsqueeze(0)
        overlap = held_out_posteriors(self._new.source, targets, self._new.shrinkage)
        self._skill = previous_skill * _hits(overlap, alone)
        kappa = _kappa(_vote(previous, self._skill), problem.labels) * _kappa(
            _vote(overlap, self._skill), alone
        )
        self._separation = kappa**tuning.SEPARATION_POWER
        self.evidence = HeldOutEvidence(
            previous_classes=_classes(_vote(previous, self._skill)),
            previous_accuracy=float(_hits(_vote(previous, self._skill), problem.labels)),
            agreement=float(_hits(_vote(overlap, self._skill), alone)),
            overlap_mix=targets[0].mean(dim=0).cpu().numpy(),
            separation=self._separation,
        )

    def vote(self) -> tuple[Floats, Floats, Indices]:
        """Gives probabilities for the overlap and the current stage, and each member's own latest classes."""
        weight = tuning.NEW_SPACE_WEIGHT if self._new.target.shape[1] else 2 * tuning.NEW_SPACE_WEIGHT
        evolving, current = self._anneal(weight)
        member_classes = current if current.shape[1] else evolving
        evolving, current = (_vote(part, self._skill).unsqueeze(0) for part in (evolving, current))
        for _ in range(tuning.CONSENSUS_ROUNDS):
            evolving, current = self._round(evolving, current, 1, 1, weight)
        evolving, current = _vote(evolving, self._skill), _vote(current, self._skill)
        return evolving.cpu().numpy(), current.cpu().numpy(), _classes(member_classes)

    def _anneal(self, new_space_weight: float) -> tuple[Tensor, Tensor]:
        """Starts from the labels alone with soft pseudo-labels, then trusts them more each round."""
        first = Discriminant.fit(self._labelled, self._old.shrinkage)
        evolving = self._posteriors(first(self._old.target) / self._first_temperature, stage=0)
        current = evolving.new_zeros(1, self._new.target.shape[1], evolving.shape[2])
        for number in track(range(tuning.ROUNDS), "self-training"):
            trust = number / tuning.ROUNDS
            temperature = max(1, self._first_temperature - 1.5 * trust * (self._first_temperature - 1))
            evolving, current = self._round(evolving, current, trust, temperature, new_space_weight)
        return evolving, current

    def _round(
        self, evolving: Tensor, current: Tensor, trust: float, temperature: float, new_space_weight: float
    ) -> tuple[Tensor, Tensor]:
        """Refits the discriminants to the pseudo-labels, and then the pseudo-labels to the discriminants."""
        old, new = self._old, self._new
        pairs_old = Moments.of(old.target, evolving, self._squares[0])
        g = Discriminant.fit(self._labelled.plus(pairs_old, trust * self._overlap_weight), old.shrinkage)
        scores = g(old.target)
        if new_space_weight:
            known = Moments.of(new.source, evolving, self._squares[1]).plus(
                self._anchors, self._anchor_weight
            )
            later = Moments.of(new.target, current, self._squares[2])
            h = Discriminant.fit(known.plus(later, trust * self._current_weight), new.shrinkage)
            scores = scores + new_space_weight * h(new.source)
            current = self._posteriors(h(new.target) / temperature, stage=1)
        return self._posteriors(scores / temperature, stage=0), current

    def _posteriors(self, scores: Tensor, stage: int) -> Tensor:
        """Classes that separate cleanly need little help from a prior, which may be wrong."""
        mix, drift = self._expected[stage]
        return posteriors(scores + tuning.PRIOR_WEIGHT * (1 - self._separation) * mix.log(), mix, drift)


def _mapped_classes(labelled: Moments, old: Views, new: Views) -> Moments:
    """Maps each class's previous mean into the new space, by ridge regression on the paired rows.

    For a class that the overlap lacks, this is all that says where to look for it.
    """
    old_center, new_center = old.target.mean(dim=1, keepdim=True), new.source.mean(dim=1, keepdim=True)
    centred = old.target - old_center
    squares = centred.mT @ centred
    squares.diagonal(dim1=1, dim2=2).add_(tuning.MAPPING_RIDGE * centred.shape[1])
    mapping = torch.linalg.solve_ex(squares, centred.mT @ (new.source - new_center))[0]
    means = (labelled.sums / labelled.counts - old_center) @ mapping + new_center
    return Moments(torch.ones_like(labelled.counts), means, means.mT @ means)


def _classes(soft: Tensor) -> Indices:
    return soft.argmax(dim=-1).cpu().numpy()


def _hits(soft: Tensor, codes: Tensor) -> Tensor:
    return (soft.argmax(dim=-1) == codes).float().mean(dim=-1)


def _kappa(soft: Tensor, codes: Tensor) -> float:
    """Accuracy on a scale from always naming the commonest class, 0, to no errors, 1."""
    guess = float(codes.bincount().max()) / len(codes)
    return max(0.0, float(_hits(soft, codes)) - guess) / max(1 - guess, 1e-6)


def _vote(soft: Tensor, skill: Tensor) -> Tensor:
    weights = (tuning.VOTE_POWER * skill.clamp(min=1e-3).log()).softmax(dim=0)
    return (weights.view(-1, 1, 1) * soft).sum(dim=0)
