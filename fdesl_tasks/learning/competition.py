"""Lets several learners carry the classes across, and weighs them by what held-out rows show.

EDM on each row alone is the one to beat. One rule gives each other learner its say, by its lead on held-out
rows. The folds are runs of rows, so that no row is judged by its neighbours.
"""

from dataclasses import replace

import numpy as np
import torch

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.accuracy import Baseline, without_labels
from fdesl_tasks.learning.adaptation import Adaptation, adapt
from fdesl_tasks.learning.arrays import one_hot
from fdesl_tasks.learning.edm.recipes import Recipe
from fdesl_tasks.learning.stages import StageReadings
from fdesl_tasks.learning.supervised import fit_supervised
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import mixed


def compete(
    stages: StageReadings,
    context: set[str],
    rows_a_stay: float,
    recipe: Recipe,
    rng: np.random.Generator,
    device: torch.device,
) -> Adaptation:
    """`context` names the columns of means over a row's neighbours. Without history, a stay is one row."""
    best = adapt(stages.without(context), recipe, rng, device)
    if context:
        best = _with_context(best, adapt(stages, recipe, rng, device))
    if best.context_share <= 0.5:
        stages = stages.without(context)
    if recipe.competitors:
        best = _with_trees(best, stages, int(rng.integers(2**31)), device)
    steps = np.power((best.evidence.previous_accuracy, best.consensus), tuning.STEP_POWERS)
    best = replace(best, baseline=replace(best.baseline, accuracy=float(steps.prod())))
    if recipe.survivors and len(stages.survivors):
        best = _with_survivors(best, stages, rng, device)

    accuracy, stays = _expected(best, max(rows_a_stay, 1), len(stages.evolving_new))
    interval = without_labels(
        accuracy, max(stays, tuning.FEWEST_PAIRS), (1 - best.survivors_share) * best.novelty
    )
    support = best.references.support(best.mixture, stages.latest)
    return replace(
        best,
        references=best.references.knowing(
            stages.latest[rng.permutation(len(stages.latest))[: tuning.KNOWN_ROWS]]
        ),
        baseline=Baseline(accuracy, *interval, support, best.baseline.mix),
    )


def _expected(best: Adaptation, rows_a_stay: float, pairs: int) -> tuple[float, float]:
    """Gives the accuracy to expect, and the number of stays in the overlap.

    The overlap's ceiling caps the estimate for single rows. Decoding mends slips that both of those count as
    errors, so with long stays they meet halfway. An overlap of a few stays cannot vouch for a rise.
    """
    own = max(best.survivors_share, best.trees_share)  # The overlap's agreement is that of the networks.
    accuracy, stays, decoded = best.baseline.accuracy, pairs / rows_a_stay, (1 - 1 / rows_a_stay) / 2
    gap = own + (1 - own) * best.evidence.ceiling - accuracy
    weight = decoded * min(1, stays / tuning.FEWEST_PAIRS) if gap > 0 else 1 - decoded
    return accuracy + weight * gap, stays


def _earned(lead: float, handicap: int) -> float:
    """Gives half of the vote at a lead of `handicap` margins, none at one less, and all at one more."""
    return float(np.interp(lead / tuning.HELD_OUT_MARGIN - handicap, (-1, 1), (0, 1)))


def _with_context(alone: Adaptation, wide: Adaptation) -> Adaptation:
    """Means of neighbours blur short stays, so they must lead as teacher and student together."""
    before, after = ((one.evidence.previous_accuracy + one.evidence.agreement) / 2 for one in (alone, wide))
    share = _earned(after - before, handicap=1)
    return replace(
        alone,
        mixture=mixed(alone.mixture, wide.mixture, share),
        teacher=mixed(alone.teacher, wide.teacher, 0.5),
        evidence=max(alone.evidence, wide.evidence, key=lambda found: found.previous_accuracy),
        consensus=(1 - share) * alone.consensus + share * wide.consensus,
        context_share=share,
    )


def _with_trees(networks: Adaptation, stages: StageReadings, seed: int, device: torch.device) -> Adaptation:
    """They teach the overlap beside the networks, and learn its new features from both.

    They follow no drift, and a short overlap teaches them less, so their handicap is the largest.
    """
    to_beat, width = (
        networks.evidence.previous_accuracy,
        max(len(stages.old_columns), len(stages.new_columns)),
    )
    if not _earned(1 - to_beat, handicap=3) or width > tuning.MOST_DENSE_COLUMNS:
        return networks
    from fdesl_tasks.learning.boosting import Booster  # XGBoost is slow to import, and often not needed

    old, new = (Booster(columns, seed, device) for columns in (stages.old_columns, stages.new_columns))
    previous, codes = stages.previous, stages.codes
    lead = float(np.mean(old.held_out(previous, codes).argmax(axis=1) == codes)) - to_beat
    if not (share := tuning.MOST_TREES_SHARE * _earned(lead, handicap=3)):
        return networks
    teacher = mixed(networks.teacher, (old.fit(previous, one_hot(codes, len(stages.classes))),), share)
    student = new.fit(stages.evolving_new, forward.probabilities(teacher, stages.evolving_old))
    return replace(
        networks,
        mixture=mixed(networks.mixture, (student,), share),
        teacher=teacher,
        evidence=replace(networks.evidence, previous_accuracy=to_beat + share * lead),
        trees_share=share,
    )


def _with_survivors(
    adapted: Adaptation, stages: StageReadings, rng: np.random.Generator, device: torch.device
) -> Adaptation:
    """A model on the surviving columns does not adapt, but needs no teacher.

    A tie goes to it once the adapted model has had to leave the overlap.
    """
    fitted = fit_supervised(
        stages.previous_new, stages.long_new, stages.survivors, stages.latest, rng, device
    )
    evidence, mix = adapted.evidence, adapted.baseline.mix
    # The overlap passes on no class that it lacks.
    is_lacking = evidence.overlap_mix < tuning.LACKING_SHARE * mix
    lacking = float(mix[is_lacking].sum())
    # Where the two differ on more rows than both get wrong, drift has left the survivors behind.
    own, other = (
        forward.probabilities(each.mixture, stages.latest).argmax(axis=1) for each in (fitted, adapted)
    )
    errors = 3 - fitted.baseline.accuracy - evidence.previous_accuracy - evidence.agreement
    drift = max(float(np.mean((own != other) & ~is_lacking[own])) - errors - tuning.HELD_OUT_MARGIN, 0)
    # So it has on any rows where they differ, as far as the reference models have turned from them too.
    supported = fitted.baseline.moved_to(fitted.references.support(fitted.mixture, stages.latest))
    drift = max(drift, min(fitted.baseline.accuracy - supported, float(np.mean(own != other))))
    expected = fitted.baseline.accuracy - drift
    lead = expected - min(evidence.previous_accuracy - lacking, evidence.ceiling)
    share, accuracy = _earned(lead, handicap=-1 if len(stages.current) else 0), adapted.baseline.accuracy
    return replace(
        adapted,
        mixture=mixed(adapted.mixture, fitted.mixture, share),
        references=fitted.references if share > 0.5 else adapted.references,
        baseline=replace(adapted.baseline, accuracy=accuracy + share * (expected - accuracy)),
        survivors_share=share,
        trees_share=(1 - share) * adapted.trees_share,
    )
