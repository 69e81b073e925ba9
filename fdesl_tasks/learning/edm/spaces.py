"""The stages as network inputs on the device, with the weights α and β."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from torch import Tensor

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.encoding import fit_encoding
from fdesl_tasks.learning.stages import StageReadings
from fdesl_tasks.model.blueprint import Encoding, Floats
from fdesl_tasks.model.forward import encode


@dataclass(frozen=True)
class Space:
    """One feature space, across the two stages that have it.

    The old space runs from the previous stage to the overlap, and its weights are α.
    The new space runs from the overlap to the current stage, and its weights are β.

    Attributes:
        source: The earlier stage [rows, width].
        target: The later stage [rows, width]. It has no rows while the current stage is empty.
        weights: One for each source row. They sum to one.
        terms: If the space is all sparse, as text is, both stages before their projection.
    """

    encoding: Encoding
    source: Tensor
    target: Tensor
    weights: Tensor
    terms: tuple[Floats, Floats] | None


@dataclass(frozen=True)
class TrainingProblem:
    """All that training reads. `old.target` and `new.source` are the same rows.

    Attributes:
        labels: The class of each row of `old.source`.
        anchors: The previous rows in the new space, if nearly all of its readings are of survivors, as
            under plain drift. Otherwise it has no rows.
    """

    old: Space
    new: Space
    labels: Tensor
    anchors: Tensor
    class_count: int


def encode_problem(
    stages: StageReadings, weighted: bool, rng: np.random.Generator, device: torch.device
) -> TrainingProblem:
    """Encodes both spaces and moves them to the device, where they stay."""
    old = fit_encoding(stages.previous, stages.codes, stages.evolving_old, stages.old_columns, rng)
    rough = RidgeClassifier(alpha=10).fit(encode(old, stages.previous), stages.codes)
    rough_codes = rough.predict(encode(old, stages.evolving_old))
    new = fit_encoding(stages.evolving_new, rough_codes, stages.current, stages.new_columns, rng)
    sources = stages.new.sources  # A column of words counts once, however many indicators it has.
    observed = np.isfinite(stages.latest).sum(axis=0) / np.bincount(sources)[sources]
    unchanged = observed[stages.survivors].sum() >= tuning.UNCHANGED_SHARE * max(1, observed.sum())
    anchors = encode(new, stages.previous_new if unchanged else stages.previous_new[:0])
    return TrainingProblem(
        old=space_of(old, stages.previous, stages.evolving_old, weighted, rng, device),
        new=space_of(new, stages.evolving_new, stages.current, weighted, rng, device),
        labels=torch.tensor(stages.codes, device=device),
        anchors=torch.tensor(anchors, device=device),
        class_count=len(stages.classes),
    )


def with_all_labels(
    problem: TrainingProblem, stages: StageReadings, weighted: bool, rng: np.random.Generator
) -> TrainingProblem:
    """Puts all previous rows in the place of their sample."""
    if len(stages.long_old.codes) == len(stages.codes):
        return problem
    old, source = problem.old, stages.long_old.encoded(problem.old.encoding)
    weights = importance(source, old.target.cpu().numpy(), rng) if weighted else np.ones(len(source))
    anchors = stages.long_new.encoded(problem.new.encoding) if len(problem.anchors) else source[:0]
    on_device = partial(torch.as_tensor, device=old.source.device)
    shares = on_device(weights / weights.sum()).float()
    return replace(
        problem,
        old=replace(old, source=on_device(source), weights=shares, terms=None),
        labels=on_device(stages.long_old.codes),
        anchors=on_device(anchors),
    )


def space_of(
    encoding: Encoding,
    source: Floats,
    target: Floats,
    weighted: bool,
    rng: np.random.Generator,
    device: torch.device,
) -> Space:
    terms = None
    if all(block.unit_rows for block in encoding):
        whole = [replace(block, projection=None, offset=None) for block in encoding]
        terms = encode(whole, source), encode(whole, target)
    source, target = encode(encoding, source), encode(encoding, target)
    weights = importance(source, target, rng) if weighted else np.ones(len(source))
    parts = (source, target, weights / weights.sum())
    earlier, later, shares = (torch.tensor(part, dtype=torch.float32, device=device) for part in parts)
    return Space(encoding, earlier, later, shares, terms)


def importance(source: Floats, target: Floats, rng: np.random.Generator) -> Floats:
    """Estimates the bounded density ratio of target to source at each source row.

    The ratio is the odds of a logistic model that tells the stages apart. Its square root is taken, which
    trades some of the correction for far less variance.
    """
    if not len(target):
        return np.ones(len(source), np.float32)
    parts = [part[rng.permutation(len(part))[: tuning.SAMPLE_ROWS]] for part in (source, target)]
    stage = np.repeat([0, 1], [len(part) for part in parts])
    discriminator = LogisticRegression(C=0.5 / source.shape[1], class_weight="balanced", max_iter=500)
    log_odds = discriminator.fit(np.vstack(parts), stage).decision_function(source)
    bound = np.log(tuning.WEIGHT_BOUND)
    ratio: Floats = np.exp(np.clip((log_odds - np.median(log_odds)) / 2, -bound, bound))
    return ratio
