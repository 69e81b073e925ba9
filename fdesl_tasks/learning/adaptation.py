"""EDM's way from three stages to a model of the new space."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from fdesl_tasks.learning import devices, tuning
from fdesl_tasks.learning.accuracy import Baseline
from fdesl_tasks.learning.arrays import thinned
from fdesl_tasks.learning.edm.recipes import Recipe
from fdesl_tasks.learning.edm.spaces import encode_problem, with_all_labels
from fdesl_tasks.learning.edm.theory import Trace
from fdesl_tasks.learning.edm.training import train
from fdesl_tasks.learning.learners import UNSEEN_LOGIT, calibrated
from fdesl_tasks.learning.novelty import novelty
from fdesl_tasks.learning.references import ReferenceModels
from fdesl_tasks.learning.self_training.committee import HeldOutEvidence
from fdesl_tasks.learning.self_training.labelling import pseudo_label
from fdesl_tasks.learning.stages import StageReadings, with_late_columns
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Floats, Forest, Indices, Layer, Mixture, Network


@dataclass(frozen=True)
class Adaptation:
    """The model of the new space, its `teacher` g in the old space, and what is known of their quality.

    Attributes:
        baseline: Until `compete` completes it, only its mix is known.
        consensus: How often the committee's members name h's class, on the latest stage.
    """

    mixture: Mixture
    teacher: Mixture
    novelty: float
    evidence: HeldOutEvidence
    references: ReferenceModels
    baseline: Baseline
    consensus: float
    trace: Trace
    survivors_share: float = 0.0
    context_share: float = 0.0
    trees_share: float = 0.0


def adapt(
    stages: StageReadings, recipe: Recipe, rng: np.random.Generator, device: torch.device
) -> Adaptation:
    """Encodes the stages, gives them pseudo-labels, and trains g and h."""
    generator = devices.spawn_generator(rng, device)
    stages = with_late_columns(stages, rng)
    sample = encode_problem(stages, recipe.importance, rng, device)
    problem = with_all_labels(sample, stages, recipe.importance, rng)
    labels = pseudo_label(sample, problem, rng, generator)
    guidance = torch.tensor(labels.evolving, device=device), torch.tensor(labels.current, device=device)
    g, student, checkpoints = train(problem, guidance if recipe.guidance else None, recipe, generator)

    new = problem.new
    latest, targets = (new.target, labels.current) if len(new.target) else (new.source, labels.evolving)
    with torch.no_grad():
        scores = student(latest)[0].numpy(force=True)
    *layers, last = student.layers()
    if recipe.guidance:  # Training's input noise leaves h too unsure, most of all of a rare class.
        last, scores = calibrated(last, scores, targets)
    # Self-training makes h sure of its mistakes. Learners that went other ways seldom make the same ones.
    consensus = float(np.mean(labels.member_classes == scores.argmax(axis=1)))
    mix = (np.bincount(stages.codes) / len(stages.codes)).astype(np.float32)
    h = (Network(new.encoding, (*layers, last)),)
    on_overlap, on_current = (
        torch.tensor(forward.probabilities(h, thinned(rows)), device=device)
        for rows in (stages.evolving_new, stages.current)
    )
    return Adaptation(
        mixture=h,
        teacher=(Network(problem.old.encoding, g.layers()),),
        novelty=novelty(*(thinned(rows).cpu().numpy() for rows in (new.source, new.target))),
        evidence=labels.evidence,
        references=labels.references,
        baseline=Baseline(0, low=0, high=1, support=1, mix=mix),
        consensus=consensus,
        trace=Trace(problem, recipe, checkpoints, (on_overlap, on_current), int(rng.integers(2**62))),
    )


def with_all_classes(adapted: Adaptation, places: Indices, class_count: int) -> Adaptation:
    """Adds outputs for classes that the model never saw, and never predicts.

    `places` has the position of each of its own classes among all.
    """

    def spread(values: Floats, others: float) -> Floats:
        result = np.full((*values.shape[:-1], class_count), others, np.float32)
        result[..., places] = values
        return result

    def layer(last: Layer) -> Layer:
        return Layer(spread(last.weight, 0), spread(last.bias, 1e3 * UNSEEN_LOGIT))

    def network(part: Network) -> Network:
        return replace(part, layers=(*part.layers[:-1], layer(part.layers[-1])))

    def forest(part: Forest) -> Forest:
        logits = None if part.logits is None else spread(part.logits, 1e3 * UNSEEN_LOGIT)
        return replace(part, values=spread(part.values, 0), logits=logits)

    def mixture(parts: Mixture) -> Mixture:
        return tuple(network(part) if isinstance(part, Network) else forest(part) for part in parts)

    references, baseline = adapted.references, adapted.baseline
    return replace(
        adapted,
        mixture=mixture(adapted.mixture),
        teacher=mixture(adapted.teacher),
        references=replace(references, linear=layer(references.linear), forest=forest(references.forest)),
        baseline=replace(baseline, mix=spread(baseline.mix, tuning.RAREST_CLASS)),
    )
