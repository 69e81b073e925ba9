"""How unlike the overlap the current stage is, from no labels.

The overlap is all that says what a class looks like in the new space. Rows far from it are common under
drift, and the committee follows them. The danger is rows that are far from it and also vary in other ways.
"""

import torch
from torch import Tensor

from fdesl_tasks.learning import tuning


def novelty(overlap: Tensor, current: Tensor) -> float:
    """Gives 0 for more of the same, and 1 for rows that have nothing in common with the overlap.

    Args:
        overlap: Encoded rows [rows, width], more than `NEIGHBOUR` of them.
        current: The same. Too few rows to tell by give 0.
    """
    if len(current) <= tuning.NEIGHBOUR:
        return 0.0
    return _share_outside(overlap, current) * _variance_moved(overlap, current)


def _share_outside(overlap: Tensor, current: Tensor) -> float:
    """The share of current rows that lie further from the overlap than nearly all of its own rows do."""
    own = torch.cdist(overlap, overlap).kthvalue(tuning.NEIGHBOUR + 1).values  # a row is its own nearest
    reach = torch.cdist(current, overlap).kthvalue(tuning.NEIGHBOUR).values
    return float((reach > own.quantile(tuning.USUAL_DISTANCE)).float().mean())


def _variance_moved(overlap: Tensor, current: Tensor) -> float:
    """The total variation between the stages' shares of variance along the overlap's principal axes."""
    centred = (overlap - overlap.mean(dim=0)).double()
    axes = torch.linalg.eigh(centred.T @ centred).eigenvectors
    before, after = ((rows.double() @ axes).var(dim=0) + 1e-12 for rows in (overlap, current))
    return float((before / before.sum() - after / after.sum()).abs().sum() / 2)
