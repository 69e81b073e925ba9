"""Labels the overlap and the current stage by self-training, to guide the networks.

Each member is a pair of discriminants, one for each space, in a feature map of its own. Members follow the
classes from stage to stage by annealed expectation maximisation. On the overlap a member's two halves
teach each other. Members then vote, weighted by held-out accuracy, and all start again from the vote.
"""

from dataclasses import dataclass
from functools import partial, reduce

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fdesl_tasks.common.progress import track
from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.devices import side_by_side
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
from fdesl_tasks.model.forward import ROWS_IN_A_CHUNK


@dataclass(frozen=True)
class HeldOutEvidence:
    """What held-out rows say of each step from labels to new features.

    Attributes:
        previous_accuracy: Of the old space against the labels.
        agreement: Of the new space against classes that the old space alone gave the overlap.
        overlap_mix: The share of each class among those.
    """

    previous_accuracy: float
    agreement: float
    overlap_mix: Floats

    @property
    def chance(self) -> float:
        """The agreement that always naming the overlap's most common class would reach."""
        return float(self.overlap_mix.max())

    @property
    def ceiling(self) -> float:
        """The most accuracy that the overlap can pass on: near chance, if its pairs are shuffled."""
        return min(1.0, self.agreement + max(0.0, self.agreement - self.chance))


class Committee:
    """Holds every member's view of a problem, and how far each deserves to be trusted."""

    def __init__(self, sample: TrainingProblem, whole: TrainingProblem, generator: torch.Generator) -> None:
        """The members learn from all labelled rows, of the `whole` problem, and are tested on a `sample`."""
        self._old = view(sample.old, sample.old.source[:0], generator)
        self._new = view(sample.new, sample.anchors, generator)
        self._codes, labels = sample.labels, one_hot(whole.labels, whole.class_count).float().unsqueeze(0)
        self._mix = labels.mean(dim=1)

        def moments(views: Views, seen: Tensor, rows: Tensor) -> Moments:
            if whole is sample:
                return Moments.of(seen, labels)
            chunks = zip(
                torch.split(rows, ROWS_IN_A_CHUNK), torch.split(labels, ROWS_IN_A_CHUNK, dim=1), strict=True
            )
            parts: list[Moments] = side_by_side([partial(_moments, views, *each) for each in chunks])
            return reduce(Moments.plus, parts)

        self._labelled = moments(self._old, self._old.source, whole.old.source)
        self._squares = [rows.mT @ rows for rows in (self._old.target, self._new.source, self._new.target)]
        before, pairs, after = len(whole.labels), len(whole.new.source), len(whole.new.target)
        self._overlap_weight = min(max(1, before / (tuning.STAGE_RATIO * pairs)), before / pairs)
        self._current_weight = min(1, tuning.STAGE_RATIO * pairs / max(1, after))
        if len(whole.anchors):
            self._anchors = moments(self._new, self._new.anchors, whole.anchors)
            self._anchor_weight = 1 / self._overlap_weight
        else:
            self._anchors = _mapped_classes(self._labelled, self._old, self._new)
            self._anchor_weight = tuning.MAPPED_ROWS

    def vote(self, plain: tuple[PlainVote, PlainVote]) -> tuple[Floats, Floats, Indices, HeldOutEvidence]:
        """Gives probabilities for the overlap and the current stage, and each member's own latest classes.

        The `plain` votes on those two stages say which mix of classes to expect, and how far they drifted.
        """
        self._expected = [(self._mix.new_tensor(vote.mix[None]), vote.drift) for vote in plain]
        (evolving, current), (skill, evidence) = side_by_side(
            [partial(self._anneal, tuning.NEW_SPACE_WEIGHT), self._assess]
        )
        member_classes = (current if current.shape[1] else evolving).argmax(dim=-1)
        evolving, current = (_vote(part, skill).unsqueeze(0) for part in (evolving, current))
        for _ in range(tuning.CONSENSUS_ROUNDS):
            evolving, current = self._round(evolving, current, 1, 1, tuning.NEW_SPACE_WEIGHT)
        evolving, current = _vote(evolving, skill), _vote(current, skill)
        return evolving.cpu().numpy(), current.cpu().numpy(), member_classes.cpu().numpy(), evidence

    def _assess(self) -> tuple[Tensor, HeldOutEvidence]:
        """Gives each member's skill on held-out rows, and that of their vote."""

        def held_out(views: Views, codes: Tensor) -> Tensor:
            return held_out_posteriors(
                views.source, one_hot(codes, self._mix.shape[1]).float()[None], views.shrinkage
            )

        previous = held_out(self._old, self._codes)
        # The new space has no say in these classes, or it would agree with them even on shuffled pairs.
        alone = _vote(self._anneal(new_space_weight=0)[0], _hits(previous, self._codes)).argmax(dim=1)
        overlap = held_out(self._new, alone)
        skill = _hits(previous, self._codes) * _hits(overlap, alone)
        return skill, HeldOutEvidence(
            previous_accuracy=float(_hits(_vote(previous, skill), self._codes)),
            agreement=float(_hits(_vote(overlap, skill), alone)),
            overlap_mix=one_hot(alone, self._mix.shape[1]).float().mean(dim=0).cpu().numpy(),
        )

    def _anneal(self, new_space_weight: float) -> tuple[Tensor, Tensor]:
        """Starts from the labels alone with soft pseudo-labels, then trusts them more each round."""
        first = Discriminant.fit(self._labelled, self._old.shrinkage)
        evolving = self._posteriors(first(self._old.target) / tuning.FIRST_TEMPERATURE, stage=0)
        current = evolving.new_zeros(1, self._new.target.shape[1], evolving.shape[2])
        for number in track(range(tuning.ROUNDS), "self-training"):
            trust = number / tuning.ROUNDS
            temperature = max(1, tuning.FIRST_TEMPERATURE * (1 - trust))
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
        mix, drift = self._expected[stage]
        return posteriors(scores + tuning.PRIOR_WEIGHT * mix.log(), mix, drift)


def _moments(views: Views, rows: Tensor, labels: Tensor) -> Moments:
    return Moments.of(views.of(rows), labels)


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


def _hits(soft: Tensor, codes: Tensor) -> Tensor:
    return (soft.argmax(dim=-1) == codes).float().mean(dim=-1)


def _vote(soft: Tensor, skill: Tensor) -> Tensor:
    weights = (tuning.VOTE_POWER * skill.clamp(min=1e-3).log()).softmax(dim=0)
    return (weights.view(-1, 1, 1) * soft).sum(dim=0)
