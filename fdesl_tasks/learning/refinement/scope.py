"""Where labels may move the model, and how far: in the classes that they cover, and in rows like theirs.

A correction harms the rows that the model had right. So a class gives up rows only if such rows had their
chance of being labelled: either the labels name the class and confirm some predictions, or they are a fair
sample. A list of the model's mistakes is neither, and nor are the labels of a stretch with one class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.arrays import normalised, thinned
from fdesl_tasks.learning.novelty import Vicinity
from fdesl_tasks.learning.refinement.regression import Examples
from fdesl_tasks.model.blueprint import Floats, Indices


@dataclass(frozen=True)
class Scope:
    """The share of each class's probability that may move.

    Attributes:
        nearby: In rows of the labels' `vicinity`.
        everywhere: In any row, since the labels show that the model is nothing to fall back on.
        novel: The rows of classes that the model lacks. It cannot be right about rows like those.
    """

    nearby: Floats
    everywhere: Floats
    vicinity: Vicinity
    novel: Vicinity | None

    def shares(self, inputs: Floats) -> Floats:
        """Gives [rows, classes]."""
        shares = np.maximum(self.everywhere, self.nearby * _nearness(self.vicinity, inputs))
        return np.asarray(shares if self.novel is None else np.maximum(shares, _nearness(self.novel, inputs)))


def _nearness(vicinity: Vicinity, inputs: Floats) -> Floats:
    return vicinity.likeness(inputs, tuning.CORRECTED_REACH)[:, None]


def scope_of(examples: Examples, vicinity: Vicinity, fairness: float, novel: Indices) -> Scope:
    """Finds how far these labels reach.

    Args:
        fairness: From 0 to 1, how far the labels' `coverage` shows them to be a fair sample of some rows.
        novel: The classes that the model lacks.
    """
    named = np.bincount(examples.codes, minlength=examples.carried.shape[1])
    hits = np.mean(examples.carried.argmax(axis=1) == examples.codes)
    confirmed = np.interp(hits, tuning.CONFIRMING_HITS, (0, 1)) * (named > 0)
    # Labels of one class draw no border, so they take no rows from the others.
    others = len(examples) - named.max()
    variety = min(1, others / min(tuning.LABELS_OF_A_CLASS, tuning.VARIED_SHARE * len(examples)))
    nearby = (np.where(named == named.max(), 1, variety) * np.maximum(confirmed, fairness)).astype(np.float32)
    everywhere = nearby * np.float32(np.interp(hits, tuning.REFUTING_HITS, (1, 0)))
    unknown = thinned(examples.inputs[np.isin(examples.codes, novel)])
    return Scope(nearby, everywhere, vicinity, replace(vicinity, labelled=unknown) if len(unknown) else None)


def coverage(vicinity: Vicinity, carried: Floats, rows: Floats, theirs: Floats) -> float:
    """Gives the share of rows with a labelled row as close as those are to each other, and predicted alike.

    That is about `SPACED_SHARE` for a random sample, and more for the rows that a model asks for.
    `carried` and `theirs` are the model's probabilities for the labelled rows and for these.
    """
    distances = np.where(
        theirs.argmax(axis=1)[:, None] == carried.argmax(axis=1), vicinity.distances(rows), np.inf
    )
    return float(np.mean(distances.min(axis=1) <= vicinity.spacing()))


def redistributed(carried: Floats, learnt: Floats, shares: Floats) -> Floats:
    """Takes these shares of each class's probability, and deals them out as `learnt` does."""
    moved = carried * shares
    return np.asarray(carried - moved + moved.sum(axis=1, keepdims=True) * learnt)


def oversampled_mistakes(examples: Examples, usual: Floats, origins: Sequence[Floats]) -> NDArray[np.bool_]:
    """Marks the labels that a correction should not learn from. They still count in its accuracy.

    A list of one class's mistakes among other labels would swell that class. A class that has really grown
    gives as many mistakes. But labels that show that are a sample, and so have about the same mix of
    predictions as the rows that they came from.

    Args:
        usual: Each class's share of the labels that the model was trained on, and 0 for a new class.
        origins: The model's probabilities for each set of rows that the labels may have been drawn from.
    """
    is_wrong, marked = examples.carried.argmax(axis=1) != examples.codes, np.zeros(len(examples), bool)
    missed = np.bincount(examples.codes[is_wrong], minlength=len(usual)) / len(examples)
    excess = np.where(usual > 0, missed - usual, 0)
    listed = np.flatnonzero(is_wrong & (examples.codes == excess.argmax()))
    others = len(examples) - len(listed)
    unlike = min((np.abs(_mix(examples.carried) - _mix(rows)).sum() / 2 for rows in origins), default=0)
    is_picked = excess.max() > tuning.OVERSAMPLED_MISTAKES and unlike > tuning.SAMPLE_MIX
    if is_picked and others >= tuning.LABELS_OF_A_CLASS:
        kept = max(tuning.HALF_TRUST_LABELS, round(others * float(usual[excess.argmax()])))
        marked[listed] = True
        marked[listed[np.linspace(0, len(listed) - 1, kept).astype(int)]] = False
    return marked


def _mix(probabilities: Floats) -> Floats:
    counts = np.bincount(probabilities.argmax(axis=1), minlength=probabilities.shape[1])
    return np.asarray(counts / len(probabilities), np.float32)


def earned_trust(carried: Floats, held_out: Floats, codes: Indices) -> float:
    """Gives the chance that the correction explains the labels better than the carried model does.

    Each side may choose how confident it is, so that calibration alone earns nothing. The odds start in
    proportion to the classes, as holding a row out costs more where its class has few other labels.
    Very few labels earn less.
    """
    rows, classes = carried.shape
    errors = np.array([_squared_errors(side, codes) for side in (carried, held_out)])
    before, after = logsumexp(-rows / 2 * np.log(errors + 1e-6), axis=1)
    return float(expit(after - before + np.log(classes - 1)) * rows / (rows + tuning.HALF_TRUST_LABELS))


def _squared_errors(probabilities: Floats, codes: Indices) -> Floats:
    """Gives Brier scores [powers]. They are bounded, so one wrong label proves little."""
    targets = np.eye(probabilities.shape[1])[codes]
    return np.array([((normalised(probabilities**power) - targets) ** 2).sum() for power in tuning.POWERS])
