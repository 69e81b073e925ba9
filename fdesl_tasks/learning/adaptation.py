"""The whole way from three stages to a model of the new space."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from fdesl_tasks.learning import devices, inference
from fdesl_tasks.learning.edm.recipes import Recipe
from fdesl_tasks.learning.edm.spaces import encode_problem
from fdesl_tasks.learning.edm.theory import Trace
from fdesl_tasks.learning.edm.training import probe_rows, train
from fdesl_tasks.learning.estimation import accuracy
from fdesl_tasks.learning.estimation.novelty import novelty
from fdesl_tasks.learning.self_training.committee import Committee, HeldOutEvidence
from fdesl_tasks.learning.self_training.survivors import weigh_survivors
from fdesl_tasks.learning.stages import StageReadings, with_late_columns
from fdesl_tasks.serving.blueprint import Expert, Mixture


@dataclass(frozen=True)
class Adaptation:
    """The model of the new space, its `teacher` g in the old space, and what is known of their quality."""

    mixture: Mixture
    teacher: Expert
    survivors_share: float
    novelty: float
    evidence: HeldOutEvidence
    estimate: accuracy.Estimate
    trace: Trace


def adapt(
    stages: StageReadings, recipe: Recipe, rng: np.random.Generator, device: torch.device
) -> Adaptation:
    """Encodes the stages, consults the committee, trains g and h, and mixes in the survivors."""
    generator = devices.spawn_generator(rng, device)
    stages = with_late_columns(stages, rng)
    problem = encode_problem(stages, recipe.importance, rng, device)
    committee = Committee(problem, generator)
    guidance = committee.pseudo_label()
    g, student, checkpoints = train(
        problem, (guidance.evolving, guidance.current) if recipe.guidance else None, recipe, generator
    )

    h = Expert(problem.new.encoding, student.layers())
    adapted = inference.probabilities((h,), stages.latest, device).argmax(axis=1)
    expected = accuracy.of_adapted(committee.evidence, guidance, adapted)
    mixture: Mixture = (h,)
    share = 0.0
    if recipe.survivors and len(stages.survivors):
        survivors = weigh_survivors(stages, committee.evidence, adapted, rng, device)
        share = survivors.share
        experts = replace(h, share=1 - share), replace(survivors.expert, share=share)
        mixture = tuple(expert for expert in experts if expert.share)
        expected += share * (survivors.accuracy - expected)

    on_overlap, on_current = (
        torch.tensor(inference.probabilities(mixture, probe_rows(rows), device), device=device)
        for rows in (stages.evolving_new, stages.current)
    )
    novel = novelty(probe_rows(problem.new.source), probe_rows(problem.new.target))
    return Adaptation(
        mixture=mixture,
        teacher=Expert(problem.old.encoding, g.layers()),
        survivors_share=share,
        novelty=novel,
        evidence=committee.evidence,
        estimate=accuracy.without_labels(expected, len(stages.evolving_new), (1 - share) * novel),
        trace=Trace(problem, recipe, checkpoints, (on_overlap, on_current), int(rng.integers(2**62))),
    )
