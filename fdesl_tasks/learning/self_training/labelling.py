"""Gives pseudo-labels to the overlap and the current stage, from two kinds of learner.

The committee follows clusters from stage to stage, and gains most where the classes are clusters. The plain
learners assume less. They count for more, the worse the classes separate on held-out rows.
"""

from dataclasses import dataclass

import numpy as np
import torch

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.accuracy import support
from fdesl_tasks.learning.arrays import one_hot
from fdesl_tasks.learning.edm.spaces import TrainingProblem
from fdesl_tasks.learning.references import ReferenceModels
from fdesl_tasks.learning.self_training.committee import Committee, HeldOutEvidence
from fdesl_tasks.learning.self_training.plain import plain_vote
from fdesl_tasks.model.blueprint import Floats, Indices


@dataclass(frozen=True)
class PseudoLabels:
    """Class probabilities [rows, classes] for both stages, and what is known of their quality.

    Attributes:
        member_classes: Each committee member's classes before the vote, on the latest stage [members, rows].
        references: Plain learners of the new space, which have learnt nothing from the committee.
        teacher_support: How often such learners of the old space agree with the overlap's pseudo-labels.
    """

    evolving: Floats
    current: Floats
    evidence: HeldOutEvidence
    member_classes: Indices
    references: ReferenceModels
    teacher_support: float


def pseudo_label(
    problem: TrainingProblem, rng: np.random.Generator, generator: torch.Generator
) -> PseudoLabels:
    """Runs the plain learners, then the committee, and pools their votes."""
    old, new, codes = problem.old, problem.new, problem.labels.cpu().numpy()
    mix = (np.bincount(codes) / len(codes)).astype(np.float32)
    on_overlap = plain_vote(old, one_hot(codes, len(mix)), mix, rng)
    from_plain = plain_vote(new, on_overlap.probabilities, mix, rng)
    committee = Committee(problem, (on_overlap, from_plain), generator)
    evolving, current, member_classes = committee.vote()
    weight = 1 - committee.evidence.separation
    if len(current):
        taught = (evolving + weight * on_overlap.probabilities) / (1 + weight)
        on_current = plain_vote(new, taught.astype(np.float32), mix, rng)
        evolving = _pooled(evolving, on_overlap.probabilities, weight)
        current = _pooled(current, on_current.probabilities, tuning.PLAIN_WEIGHT * weight)
    else:
        # These are all that h will learn. Both votes hold the prior, and counted twice it ends a rare class.
        evened = on_overlap.probabilities / mix ** np.interp(mix.max(), (tuning.UNEVEN_CLASSES, 1), (0, 1))
        evolving = _pooled(evolving, evened / evened.sum(axis=1, keepdims=True), weight)
    agreed = support(on_overlap.references.votes(old.target.cpu().numpy()), evolving)
    return PseudoLabels(evolving, current, committee.evidence, member_classes, from_plain.references, agreed)


def _pooled(self_trained: Floats, plain: Floats, weight: float) -> Floats:
    """Takes a weighted product. Each vote has a floor, so that neither can veto a class."""
    floor = tuning.VOTE_FLOOR
    product = (self_trained + floor) * (plain + floor) ** weight - floor ** (1 + weight)
    product = np.maximum(product, 0)
    return np.asarray(product / product.sum(axis=1, keepdims=True), np.float32)
