"""Lets several learners carry the classes across, and weighs them by what held-out rows show.

EDM on each row alone is the one to beat. EDM on rows with their context, and boosted trees, get a say only as
far as they lead it. The folds are runs of rows, so that no row is judged by its neighbours.
"""

from dataclasses import replace

import numpy as np
import torch

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.accuracy import Baseline, without_labels
from fdesl_tasks.learning.adaptation import Adaptation, adapt
from fdesl_tasks.learning.arrays import one_hot
from fdesl_tasks.learning.edm.recipes import Recipe
from fdesl_tasks.learning.learners import spread_sample
from fdesl_tasks.learning.stages import StageReadings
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
    best = alone = adapt(stages.without(context), recipe, rng, device)
    if context:
        best = _with_context(alone, adapt(stages, recipe, rng, device))
    if recipe.competitors:
        best = _with_trees(best, stages, int(rng.integers(2**31)), device)
    if best is alone and rows_a_stay <= 1:
        return alone
    # Decoding mends slips that the steps' agreement counts as errors, and so nears the teacher's accuracy.
    kept, accuracy = 1 - 1 / max(rows_a_stay, 1), best.baseline.accuracy
    accuracy += kept / 2 * max(best.evidence.previous_accuracy - accuracy, 0)
    stays = max(len(stages.evolving_new) * (1 - kept), tuning.FEWEST_PAIRS)
    interval = without_labels(accuracy, stays, (1 - best.survivors_share) * best.novelty)
    support = best.references.support(best.mixture, stages.latest)
    return replace(best, baseline=Baseline(accuracy, *interval, support, best.baseline.mix))


def _with_context(alone: Adaptation, wide: Adaptation) -> Adaptation:
    """The two fail on different rows, so even a clear lead earns only half of the vote."""
    before, after = ((one.evidence.previous_accuracy + one.evidence.agreement) / 2 for one in (alone, wide))
    share = float(np.interp(after - before, (0, tuning.LEAST_LEAD), (0, 0.5)))
    accuracy = (1 - share) * alone.baseline.accuracy + share * wide.baseline.accuracy
    return replace(
        alone,
        mixture=mixed(alone.mixture, wide.mixture, share),
        teacher=mixed(alone.teacher, wide.teacher, 0.5),
        evidence=max(alone.evidence, wide.evidence, key=lambda found: found.previous_accuracy),
        baseline=replace(alone.baseline, accuracy=accuracy),
        context_share=share,
    )


def _with_trees(networks: Adaptation, stages: StageReadings, seed: int, device: torch.device) -> Adaptation:
    """They teach the overlap beside the networks, and learn its new features from both."""
    to_beat, width = (
        networks.evidence.previous_accuracy,
        max(map(len, (stages.old_columns, stages.new_columns))),
    )
    if to_beat + tuning.LEAST_LEAD >= 1 or width > tuning.MOST_DENSE_COLUMNS:
        return networks
    from fdesl_tasks.learning.boosting import Booster  # XGBoost is slow to import, and often not needed

    old, new = (Booster(columns, seed, device) for columns in (stages.old_columns, stages.new_columns))
    kept = spread_sample(stages.codes)
    previous, codes = stages.previous[kept], stages.codes[kept]
    lead = float(np.mean(old.held_out(previous, codes).argmax(axis=1) == codes)) - to_beat
    share = float(np.interp(lead, (tuning.LEAST_LEAD, tuning.CLEAR_LEAD), (0, tuning.MOST_TREES_SHARE)))
    if not share:
        return networks
    teacher = mixed(networks.teacher, (old.fit(previous, one_hot(codes, len(stages.classes))),), share)
    student = new.fit(stages.evolving_new, forward.probabilities(teacher, stages.evolving_old))
    share *= 1 - networks.survivors_share  # those learn from labels, and need no teacher
    return replace(
        networks,
        mixture=mixed(networks.mixture, (student,), share),
        teacher=teacher,
        evidence=replace(networks.evidence, previous_accuracy=to_beat + share * lead),
        baseline=replace(networks.baseline, accuracy=min(networks.baseline.accuracy + share * lead, 1.0)),
        trees_share=share,
    )
