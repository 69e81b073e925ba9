"""The whole way from three stages to a model of the new space."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from fdesl_tasks.learning import accuracy, devices, tuning
from fdesl_tasks.learning.accuracy import ceiling
from fdesl_tasks.learning.arrays import thinned
from fdesl_tasks.learning.edm.recipes import Recipe
from fdesl_tasks.learning.edm.spaces import encode_problem
from fdesl_tasks.learning.edm.theory import Trace
from fdesl_tasks.learning.edm.training import train
from fdesl_tasks.learning.learners import UNSEEN_LOGIT, calibrated
from fdesl_tasks.learning.novelty import novelty
from fdesl_tasks.learning.references import ReferenceModels
from fdesl_tasks.learning.self_training.committee import HeldOutEvidence
from fdesl_tasks.learning.self_training.labelling import PseudoLabels, pseudo_label
from fdesl_tasks.learning.stages import StageReadings, with_late_columns
from fdesl_tasks.learning.supervised import SupervisedFit, fit_supervised
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Floats, Forest, Indices, Layer, Mixture, Network


@dataclass(frozen=True)
class Adaptation:
    """The model of the new space, its `teacher` g in the old space, and what is known of their quality."""

    mixture: Mixture
    teacher: Mixture
    survivors_share: float
    novelty: float
    evidence: HeldOutEvidence
    references: ReferenceModels
    baseline: accuracy.Baseline
    trace: Trace
    context_share: float = 0.0
    trees_share: float = 0.0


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
    expected, references, share = _expected_accuracy(labels, adapted), labels.references, 0.0
    mixture: Mixture = (h,)
    if recipe.survivors and len(stages.survivors):
        survivors = weigh_survivors(stages, labels.evidence, adapted, rng, device)
        share = survivors.share
        scaled = (replace(part, share=share * part.share) for part in survivors.fit.mixture)
        mixture = tuple(part for part in (replace(h, share=1 - share), *scaled) if part.share)
        expected += share * (survivors.accuracy - expected)
        references = survivors.fit.references if share > 0.5 else references

    novel = novelty(*(thinned(rows).cpu().numpy() for rows in (problem.new.source, problem.new.target)))
    interval = accuracy.without_labels(expected, len(stages.evolving_new), (1 - share) * novel)
    inputs = forward.encode(references.blocks, stages.latest)
    final = forward.probabilities(mixture, stages.latest)
    support = accuracy.support(references.votes(inputs), final)
    mix = (np.bincount(stages.codes) / len(stages.codes)).astype(np.float32)
    on_overlap, on_current = (
        torch.tensor(forward.probabilities(mixture, thinned(rows)), device=device)
        for rows in (stages.evolving_new, stages.current)
    )
    seen = inputs[rng.permutation(len(inputs))[: tuning.KNOWN_ROWS]]
    return Adaptation(
        mixture=mixture,
        teacher=(Network(problem.old.encoding, g.layers()),),
        survivors_share=share,
        novelty=novel,
        evidence=labels.evidence,
        references=replace(references, known=np.vstack([references.known, seen])),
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


@dataclass(frozen=True)
class Survivors:
    """The model on the surviving columns, the accuracy expected of it, and the share it has earned."""

    fit: SupervisedFit
    accuracy: float
    share: float


def weigh_survivors(
    stages: StageReadings,
    evidence: HeldOutEvidence,
    adapted: Indices,
    rng: np.random.Generator,
    device: torch.device,
) -> Survivors:
    """Trains on the survivors alone. `adapted` is the adapted model's classes on the latest stage.

    A model on the survivors learns from true labels but does not adapt. The adapted model adapts, but loses
    something at each step from labels to new features. Held-out rows say which is likelier to be right.
    """
    trained = fit_supervised(stages.previous_new, stages.codes, stages.survivors, stages.latest, rng, device)
    held_out = trained.held_out.argmax(axis=1)
    latest = forward.probabilities(trained.mixture, stages.latest).argmax(axis=1)

    # The two models would differ somewhat in any case. Differences beyond that count against the adapted
    # model where the overlap lacked the class, and otherwise against the survivors, as drift.
    unbridged = (evidence.overlap_mix < 0.15 * np.bincount(stages.codes) / len(stages.codes))[latest]
    differs = latest != adapted
    usual = np.mean(held_out != evidence.previous_classes) + 1 - evidence.agreement + tuning.USUAL_DIFFERENCE
    drift = max(0.0, float(np.mean(differs & ~unbridged) - usual))
    expected = max(0.0, float(np.mean(held_out == stages.codes)) - drift)
    of_adapted = evidence.previous_accuracy - tuning.DISAGREEMENT_COST * (1 - evidence.agreement)
    of_adapted = min(of_adapted, ceiling(evidence.agreement, evidence.chance)) - float(
        np.mean(differs & unbridged)
    )
    # While the overlap lasts, the adapted model has no such way to go, and it reads the new columns too.
    of_adapted += -tuning.HANDICAP if len(stages.current) else tuning.HANDICAP
    share = float(np.interp(expected - of_adapted, tuning.LEADS, (0, 1)))
    # Among uneven classes, a model that only ever names the common one is accurate, and of no use.
    counts = np.bincount(stages.codes)
    balanced, chance = (np.bincount(stages.codes, held_out == stages.codes) / counts).mean(), 1 / len(counts)
    if counts.max() > tuning.UNEVEN_CLASSES * counts.sum():
        share *= float(np.interp((balanced - chance) / (1 - chance), tuning.RARE_RECALLS, (0, 1)))
    return Survivors(trained, expected, share)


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
