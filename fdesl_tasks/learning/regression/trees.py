"""Gradient-boosted trees for a number, from XGBoost."""

import numpy as np
import torch
import xgboost

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.boosting import as_forest
from fdesl_tasks.learning.regression.ridge import Splits
from fdesl_tasks.model.blueprint import Floats, Forest, Indices


def fit_trees(
    readings: Floats, columns: Indices, targets: Floats, splits: Splits, seed: int, device: torch.device
) -> tuple[Forest, Floats]:
    """Gives the trees of all rows, and the held-out answers. NaN is no reading."""
    start = np.float32(np.median(targets))
    rows = xgboost.DMatrix(readings[:, columns], targets - start, nthread=1)
    settings = tuning.BOOSTING | {"base_score": 0, "seed": seed, "device": str(device), "nthread": 1}

    def train(matrix: xgboost.DMatrix) -> xgboost.Booster:
        return xgboost.train(settings, matrix, tuning.BOOSTING_ROUNDS)

    parts = ([rows.slice(np.flatnonzero(side)) for side in (~is_held, is_held)] for is_held in splits)
    held_out = np.concatenate([train(kept).predict(others) for kept, others in parts])
    return as_forest(train(rows), columns, np.array([start])), held_out + start
