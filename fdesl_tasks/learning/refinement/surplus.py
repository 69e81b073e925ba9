"""Finds a list of one class's mistakes among other labels. Taken at face value, it would swell that class.

A few labels cannot tell such a list from a class that has really grown. Those that are kept still teach the
class where it lies apart from the others.
"""

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.refinement.regression import Examples
from fdesl_tasks.serving.blueprint import Floats


def surplus(examples: Examples, usual: Floats, population: int) -> NDArray[np.bool_]:
    """Marks the labels that a correction should not learn from. They still count in its accuracy.

    Args:
        usual: Each class's share of the labels that the model was trained on, and 0 for a new class.
        population: How many rows the labels were drawn from. Labels for half of them are no picked list.
    """
    is_wrong, marked = examples.carried.argmax(axis=1) != examples.codes, np.zeros(len(examples), bool)
    missed = np.bincount(examples.codes[is_wrong], minlength=len(usual)) / len(examples)
    excess = np.where(usual > 0, missed - usual, 0)
    listed = np.flatnonzero(is_wrong & (examples.codes == excess.argmax()))
    others = len(examples) - len(listed)
    is_picked = excess.max() > tuning.SURPLUS_MISTAKES and 2 * len(examples) < population
    if is_picked and others >= tuning.LABELS_OF_A_CLASS:
        kept = max(tuning.HALF_TRUST_LABELS, round(others * float(usual[excess.argmax()])))
        marked[listed] = True
        marked[listed[np.linspace(0, len(listed) - 1, kept).astype(int)]] = False
    return marked
