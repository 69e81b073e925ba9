"""Finds a list of one class's mistakes among other labels. Taken at face value, it would swell that class.

A class that has really grown gives as many mistakes. But labels that show that are a sample, and so have
about the same mix of predictions as the rows that they came from.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.refinement.regression import Examples
from fdesl_tasks.model.blueprint import Floats


def surplus(examples: Examples, usual: Floats, origins: Sequence[Floats]) -> NDArray[np.bool_]:
    """Marks the labels that a correction should not learn from. They still count in its accuracy.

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
    is_picked = excess.max() > tuning.SURPLUS_MISTAKES and unlike > tuning.SAMPLE_MIX
    if is_picked and others >= tuning.LABELS_OF_A_CLASS:
        kept = max(tuning.HALF_TRUST_LABELS, round(others * float(usual[excess.argmax()])))
        marked[listed] = True
        marked[listed[np.linspace(0, len(listed) - 1, kept).astype(int)]] = False
    return marked


def _mix(probabilities: Floats) -> Floats:
    counts = np.bincount(probabilities.argmax(axis=1), minlength=probabilities.shape[1])
    return np.asarray(counts / len(probabilities), np.float32)
