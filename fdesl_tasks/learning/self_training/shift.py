"""Tells a change in the mix of classes from a change in what the classes look like.

The two call for opposite answers. If the sensors drifted, the best guess is that the mix stayed, and the
class boundaries should follow the rows. If only the mix changed, the boundaries must stay where they are.
"""

import numpy as np
import torch
from scipy.optimize import nnls

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.self_training.feature_maps import typical
from fdesl_tasks.model.blueprint import Floats


def drift_weight(
    source: Floats, classes: Floats, target: Floats, usual_mix: Floats, device: torch.device
) -> float:
    """Gives 1 if the way from `source` to `target` looks like drift, and 0 if like another mix of classes.

    Args:
        source: Encoded rows [rows, width].
        classes: Their classes, one-hot [rows, classes].
        target: Later rows, without classes.
        usual_mix: The share of each class among the labels.
    """
    seen = classes.any(axis=0)
    if seen.sum() < 2 or len(target) < 2:
        return 0.0
    classes, usual_mix = classes[:, seen], usual_mix[seen] / usual_mix[seen].sum()
    unexplained = np.interp(_unexplained(source, classes, target, device), tuning.UNEXPLAINED_SHIFT, (0, 1))
    spread = np.interp(_spread(source, classes, target, usual_mix), tuning.CLASS_SPREAD, (0, 1))
    return float(unexplained * spread)


def _unexplained(source: Floats, classes: Floats, target: Floats, device: torch.device) -> float:
    """The share of the stages' squared kernel distance that no reweighting of the classes removes.

    This is the residual of kernel mean matching for label shift (Zhang, Schölkopf, Muandet and Wang, 2013).
    """
    rows = torch.as_tensor(np.vstack([source, target]), device=device)
    kernel = torch.cdist(rows, rows).square_()
    kernel.div_(-typical(kernel[:: len(rows) // tuning.LANDMARKS + 1])).exp_()
    # Each column weighs the rows so as to give one class's mean embedding, less the target's.
    weights = np.vstack(
        [classes / classes.sum(axis=0), np.full((len(target), classes.shape[1]), -1 / len(target))]
    )
    means = rows.new_tensor(weights)
    strengths, axes = np.linalg.eigh((means.T @ kernel @ means).double().cpu().numpy())
    gaps = (axes * np.sqrt(strengths.clip(0))).T
    # Least squares with one more equation gives the best mix, up to its scale.
    mix = nnls(np.vstack([gaps, np.ones(len(gaps))]), np.eye(len(gaps) + 1)[-1])[0]
    return float(
        np.square(gaps @ mix / mix.sum()).sum() / (np.square(gaps @ classes.mean(axis=0)).sum() + 1e-12)
    )


def _spread(source: Floats, classes: Floats, target: Floats, mix: Floats) -> float:
    """The target's variance along the directions that separate the classes, over what `mix` would give.

    Drift moves the rows and keeps this near one. A day with one class shrinks it, wherever the rows lie.
    """
    weights = classes @ (mix / classes.sum(axis=0))
    centred = source - weights @ source
    means = classes.T @ centred / classes.sum(axis=0)[:, None]
    residuals = centred - classes @ means
    within = (residuals.T * weights) @ residuals
    within += np.eye(len(within)) * (0.1 * within.diagonal().mean() + 1e-3)
    directions = np.linalg.solve(within, means.T * np.sqrt(mix))
    return float(
        (target @ directions).var(axis=0).sum() / ((weights @ np.square(centred @ directions)).sum() + 1e-9)
    )
