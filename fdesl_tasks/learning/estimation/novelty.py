"""How unlike the overlap the current stage is, from no labels.

The overlap is all that says what a class looks like in the new space. Rows far from it are common under
drift, and the committee follows them. The danger is rows that are far from it and also vary in other ways.
"""

import numpy as np

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.estimation.judges import squared_distances
from fdesl_tasks.model.blueprint import Floats


def novelty(overlap: Floats, current: Floats) -> float:
    """Gives 0 for more of the same, and 1 for rows that have nothing in common with the overlap.

    Args:
        overlap: Encoded rows [rows, width], more than `NEIGHBOUR` of them.
        current: The same. Too few rows to tell by give 0.
    """
    if len(current) <= tuning.NEIGHBOUR:
        return 0.0
    return _share_outside(overlap, current) * _variance_moved(overlap, current)


def _share_outside(overlap: Floats, current: Floats) -> float:
    """The share of current rows that lie further from the overlap than nearly all of its own rows do."""
    own = np.sort(squared_distances(overlap, overlap))[:, tuning.NEIGHBOUR]  # a row is its own nearest
    reach = np.sort(squared_distances(current, overlap))[:, tuning.NEIGHBOUR - 1]
    return float(np.mean(reach > np.quantile(own, tuning.USUAL_DISTANCE)))


def _variance_moved(overlap: Floats, current: Floats) -> float:
    """The total variation between the stages' shares of variance along the overlap's principal axes."""
    centred = (overlap - overlap.mean(axis=0)).astype(np.float64)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors
    before, after = ((rows @ axes).var(axis=0) + 1e-12 for rows in (overlap, current))
    return float(np.abs(before / before.sum() - after / after.sum()).sum() / 2)
