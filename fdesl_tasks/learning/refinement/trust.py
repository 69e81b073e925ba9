"""How far labels may move the model at all: only as far as they explain each other better than it does."""

import numpy as np
from scipy.special import expit, logsumexp

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.refinement.arithmetic import normalised
from fdesl_tasks.model.blueprint import Floats, Indices


def earned_trust(carried: Floats, held_out: Floats, codes: Indices) -> tuple[float, Floats]:
    """Gives the chance that the correction explains the labels better than the carried model does.

    Each side may choose how confident it is, so that calibration alone earns nothing. The odds start in
    proportion to the classes, as holding a row out costs more where its class has few other labels.

    Returns:
        That chance, less for very few labels, and for each row [rows, 1] what it would be without the row.
    """
    rows, classes = carried.shape
    errors = np.array([_squared_errors(side, codes) for side in (carried, held_out)])

    def trust(errors: Floats, rows: int) -> Floats:
        before, after = logsumexp(-rows / 2 * np.log(errors + 1e-6), axis=1)
        return np.asarray(
            expit(after - before + np.log(classes - 1)) * rows / (rows + tuning.HALF_TRUST_LABELS)
        )

    totals = errors.sum(axis=2, keepdims=True)
    return float(trust(totals, rows)[0]), trust(totals - errors, rows - 1)[:, None]


def _squared_errors(probabilities: Floats, codes: Indices) -> Floats:
    """Gives Brier scores [powers, rows]. They are bounded, so one wrong label proves little."""
    targets = np.eye(probabilities.shape[1])[codes]
    return np.array(
        [((normalised(probabilities**power) - targets) ** 2).sum(axis=1) for power in tuning.POWERS]
    )
