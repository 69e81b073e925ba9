"""Labels a stage with plain learners, which do not assume that the classes are clusters.

A forest and logistic regression learn the earlier stage and vote on the later one.
Where the difference between the stages looks like drift, they vote on rows with the common offset removed.
On text, ridge regression on all the terms votes alone, since a projection drops rare and telling ones.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.arrays import one_hot, thinned
from fdesl_tasks.learning.edm.spaces import Space
from fdesl_tasks.learning.learners import fit_references
from fdesl_tasks.learning.references import ReferenceModels
from fdesl_tasks.learning.self_training.shift import drift_weight
from fdesl_tasks.model.blueprint import Floats, Indices


@dataclass(frozen=True)
class PlainVote:
    """What the plain learners make of a later stage.

    Attributes:
        probabilities: [rows, classes].
        drift: From 0 if only the mix of classes seems to have changed, to 1 if the readings drifted.
        mix: The share of each class to expect in the stage.
        references: The forest and the linear model.
    """

    probabilities: Floats
    drift: float
    mix: Floats
    references: ReferenceModels


def plain_vote(space: Space, targets: Floats, usual_mix: Floats, rng: np.random.Generator) -> PlainVote:
    """Learns the earlier stage's `targets` [rows, classes], and votes on the later one's rows, if any."""
    source, target = space.source.cpu().numpy(), space.target.cpu().numpy()
    codes = _assigned(targets)
    references, _ = fit_references(space.encoding, source, codes, len(usual_mix), rng)
    if not len(target):
        return PlainVote(np.zeros((0, len(usual_mix)), np.float32), 0.0, usual_mix, references)
    classes = one_hot(codes, len(usual_mix))
    sample = rng.permutation(len(source))[: tuning.PROBE_ROWS]
    drift = drift_weight(source[sample], classes[sample], thinned(target), usual_mix, space.source.device)
    if space.terms is not None:
        probabilities = _ridge_on_terms(space.terms[0][sample], targets[sample], space.terms[1], drift)
    else:
        means = classes.T @ source / np.maximum(classes.sum(axis=0), 1)[:, None]
        offset = _offset(thinned(target), classes.mean(axis=0), means, references.linear_vote)
        as_read, moved = (references.votes(rows).mean(axis=0) for rows in (target, target - offset))
        probabilities = (1 - drift) * as_read + drift * moved
    belief = max(drift, tuning.USUAL_MIX_WEIGHT)
    mix = belief * usual_mix + (1 - belief) * probabilities.mean(axis=0)
    return PlainVote(probabilities, drift, mix, references)


def _assigned(probabilities: Floats) -> Indices:
    """Gives each row one class, so that the classes keep their expected shares.

    A rare class is seldom any row's likeliest, so plain choices would thin it at every step of teaching.
    """
    mix = probabilities.mean(axis=0)
    scores = 4 * np.log(probabilities + 1e-6)  # nearly hard, so that soft shares stand for counts
    for _ in range(50):
        scores += np.log((mix + 1e-6) / (softmax(scores, axis=1).mean(axis=0) + 1e-6))
    return np.asarray(scores.argmax(axis=1))


def _offset(rows: Floats, mix: Floats, means: Floats, classify: Callable[[Floats], Floats]) -> Floats:
    """Finds how far all classes have moved together, by turns with the mix of classes among `rows`."""
    for _ in range(tuning.OFFSET_ROUNDS):
        mix = one_hot(classify(rows - rows.mean(axis=0) + mix @ means).argmax(axis=1), len(mix)).mean(axis=0)
    return np.asarray(rows.mean(axis=0) - mix @ means)


def _ridge_on_terms(source: Floats, classes: Floats, target: Floats, drift: float) -> Floats:
    centre, mix = source.mean(axis=0), classes.mean(axis=0)
    centred = source - centre
    ridge = tuning.TERMS_RIDGE * np.eye(len(source), dtype=np.float32)
    weights = centred.T @ np.linalg.solve(centred @ centred.T + ridge, classes - mix)
    scores = target @ weights - centre @ weights
    scores -= drift * scores.mean(axis=0)
    # Ridge shrinks the scores far more than it shrinks the mix, so they get a scale of their own.
    scores = tuning.TERMS_SHARPNESS * scores / (scores.std() + 1e-6)
    return np.asarray(softmax(scores + tuning.PRIOR_WEIGHT * np.log(mix + 1e-6), axis=1))
