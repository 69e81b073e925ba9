"""Gives pseudo-labels to the overlap and the current stage, from two kinds of learner.

The committee follows clusters from stage to stage, and gains most where the classes are clusters. The plain
learners assume less. Their two votes are multiplied.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.arrays import normalised, one_hot
from fdesl_tasks.learning.devices import side_by_side
from fdesl_tasks.learning.edm.spaces import TrainingProblem
from fdesl_tasks.learning.references import ReferenceModels
from fdesl_tasks.learning.self_training.committee import Committee, HeldOutEvidence
from fdesl_tasks.learning.self_training.plain import PlainVote, plain_vote
from fdesl_tasks.model.blueprint import Floats, Indices


@dataclass(frozen=True)
class PseudoLabels:
    """Class probabilities [rows, classes] for both stages, and what is known of their quality.

    Attributes:
        member_classes: Each committee member's classes before the vote, on the latest stage [members, rows].
        references: Plain learners of the new space, which have learnt nothing from the committee.
    """

    evolving: Floats
    current: Floats
    evidence: HeldOutEvidence
    member_classes: Indices
    references: ReferenceModels


def pseudo_label(
    sample: TrainingProblem, whole: TrainingProblem, rng: np.random.Generator, generator: torch.Generator
) -> PseudoLabels:
    """Runs the plain learners and the committee, and pools their votes. Only the latter takes all labels."""
    codes = sample.labels.cpu().numpy()
    mix = (np.bincount(codes) / len(codes)).astype(np.float32)

    def plain_votes() -> tuple[PlainVote, PlainVote]:
        first = plain_vote(sample.old, one_hot(codes, len(mix)), mix, rng)
        return first, plain_vote(sample.new, first.probabilities, mix, rng)

    committee, (on_overlap, on_current) = side_by_side(
        [partial(Committee, sample, whole, generator), plain_votes]
    )
    evolving, current, member_classes, evidence = committee.vote((on_overlap, on_current))
    # Both votes hold the prior, and counted twice it ends a rare class.
    prior = mix ** np.interp(mix.max(), (tuning.UNEVEN_CLASSES, 1), (0, 1))
    evolving = _pooled(evolving, normalised(on_overlap.probabilities / prior))
    current = _pooled(current, normalised(on_current.probabilities / prior))
    return PseudoLabels(evolving, current, evidence, member_classes, on_current.references)


def _pooled(self_trained: Floats, plain: Floats) -> Floats:
    """Takes their product. Each vote has a floor, so that neither can veto a class."""
    return normalised(self_trained * plain + tuning.VOTE_FLOOR * (self_trained + plain)).astype(np.float32)
