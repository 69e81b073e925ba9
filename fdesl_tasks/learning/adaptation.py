"""The whole way from three stages to a model of the new space."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from fdesl_tasks.learning import devices, tuning
from fdesl_tasks.learning.edm.recipes import Recipe
from fdesl_tasks.learning.edm.spaces import encode_problem
from fdesl_tasks.learning.edm.theory import Trace
from fdesl_tasks.learning.edm.training import train
from fdesl_tasks.learning.estimation import accuracy
from fdesl_tasks.learning.estimation.judges import Judges
from fdesl_tasks.learning.estimation.novelty import novelty
from fdesl_tasks.learning.frames import thinned
from fdesl_tasks.learning.learners import calibrated
from fdesl_tasks.learning.self_training.committee import HeldOutEvidence
from fdesl_tasks.learning.self_training.labelling import PseudoLabels, pseudo_label
from fdesl_tasks.learning.self_training.survivors import weigh_survivors
from fdesl_tasks.learning.stages import StageReadings, with_late_columns
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Indices, Mixture, Network


@dataclass(frozen=True)
class Adaptation:
    """The model of the new space, its `teacher` g in the old space, and what is known of their quality."""

    mixture: Mixture
    teacher: Network
    survivors_share: float
    novelty: float
    evidence: HeldOutEvidence
    judges: Judges
    baseline: accuracy.Baseline
    trace: Trace


def adapt(
    stages: StageReadings, recipe: Recipe, rng: np.random.Generator, device: torch.device
) -> Adaptation:
    """Encodes the stages, gives them pseudo-labels, trains g and h, and mixes in the survivors."""
    generator = devices.spawn_generator(rng, device)
    stages = with_late_columns(stages, rng)
    problem = encode_problem(stages, recipe.importance, rng, device)
    labels = pseudo_label(problem, rng, generator)
    guidance = torch.tensor(labels.evolving, device=device), torch.tensor(labels.current, device=device)
    g, student, checkpoints = train(problem, guidance if recipe.guidance else None, recipe, generator)

    h = Network(problem.new.encoding, student.layers())
    with torch.no_grad():
        scores = student(problem.new.target if len(stages.current) else problem.new.source)[0].numpy(
            force=True
        )
    if recipe.guidance:  # Training's input noise leaves h too unsure, most of all of a rare class.
        targets = labels.current if len(labels.current) else labels.evolving
        last, scores = calibrated(h.layers[-1], scores, targets)
        h = replace(h, layers=(*h.layers[:-1], last))
    adapted = scores.argmax(axis=1)
    expected, judges, share = _expected_accuracy(labels, adapted), labels.judges, 0.0
    mixture: Mixture = (h,)
    if recipe.survivors and len(stages.survivors):
        survivors = weigh_survivors(stages, labels.evidence, adapted, rng, device)
        share = survivors.share
        scaled = (replace(part, share=share * part.share) for part in survivors.fit.mixture)
        mixture = tuple(part for part in (replace(h, share=1 - share), *scaled) if part.share)
        expected += share * (survivors.accuracy - expected)
        judges = survivors.fit.judges if share > 0.5 else judges

    novel = novelty(*(thinned(rows).cpu().numpy() for rows in (problem.new.source, problem.new.target)))
    interval = accuracy.without_labels(expected, len(stages.evolving_new), (1 - share) * novel)
    inputs = forward.encode(judges.blocks, stages.latest)
    final = forward.probabilities(mixture, stages.latest)
    support = accuracy.support(judges.votes(inputs), final)
    mix = (np.bincount(stages.codes) / len(stages.codes)).astype(np.float32)
    on_overlap, on_current = (
        torch.tensor(forward.probabilities(mixture, thinned(rows)), device=device)
        for rows in (stages.evolving_new, stages.current)
    )
    seen = inputs[rng.permutation(len(inputs))[: tuning.KNOWN_ROWS]]
    return Adaptation(
        mixture=mixture,
        teacher=Network(problem.old.encoding, g.layers()),
        survivors_share=share,
        novelty=novel,
        evidence=labels.evidence,
        judges=replace(judges, known=np.vstack([judges.known, seen])),
        baseline=accuracy.Baseline(expected, *interval, support, mix),
        trace=Trace(problem, recipe, checkpoints, (on_overlap, on_current), int(rng.integers(2**62))),
    )


def _expected_accuracy(labels: PseudoLabels, adapted: Indices) -> float:
    """Estimates the accuracy of the classes `adapted` on the latest stage, from none of its labels.

    Confidence is no guide, since self-training makes a model sure of its mistakes. This multiplies one
    agreement for each step of the way: old model to labels, to the overlap, to the new space, and onward.
    """
    evidence = labels.evidence
    with_members = np.mean(labels.member_classes == adapted)
    steps = evidence.previous_accuracy, labels.teacher_support, evidence.agreement, with_members
    return min(
        float(np.prod(np.power(steps, tuning.STEP_POWERS))),
        evidence.previous_accuracy + tuning.LABEL_SLACK,
        accuracy.ceiling(evidence.agreement, evidence.chance),
    )
