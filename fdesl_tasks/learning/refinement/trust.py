"""How far labels may move the model: at all, and in the classes that they do not name."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.estimation.judges import squared_distances
from fdesl_tasks.learning.refinement.arithmetic import normalised, softened
from fdesl_tasks.learning.refinement.regression import Examples
from fdesl_tasks.learning.refinement.selection import doubt
from fdesl_tasks.serving.blueprint import Floats, Indices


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


def unnamed_classes(codes: Indices, current: Floats) -> NDArray[np.bool_]:
    """Finds the classes that the labels name far less often than the model predicts them in `current`."""
    named = np.bincount(codes, minlength=current.shape[1])
    return np.asarray(named <= tuning.UNNAMED_SHARE * len(codes) * current.mean(axis=0))


def released_shares(examples: Examples, current: Floats) -> Floats:
    """Gives the share of each class's probability that the correction may move.

    A class may go unnamed because the model is wrong to predict it, or because whoever labelled left it out.
    Only in the first case do the labelled rows reach into where it is predicted.

    Args:
        current: The carried model's probabilities for the rows that it is to score.
    """
    unnamed = unnamed_classes(examples.codes, current)

    def evidence(labelled: Floats, overall: Floats) -> float:
        """The log likelihood ratio of rows being drawn in proportion to these weights, and not evenly."""
        return float(np.log(labelled / overall.mean()).sum())

    sides = examples.carried, current
    left_out = evidence(*(1 - tuning.LEFT_OUT_RECALL * side[:, unnamed].sum(axis=1) for side in sides))
    asked = [evidence(*(doubt(softened(side)) + floor for side in sides)) for floor in tuning.DOUBT_FLOORS]
    chance = expit(logsumexp([0, *asked]) - left_out - tuning.LEFT_OUT_ODDS)
    return np.where(unnamed, chance, 1).astype(np.float32)


def anchor_rows(points: Floats, predicted: Indices, novel: Floats, classes: Indices) -> Indices:
    """Picks unlabelled rows to stand for `classes`, so that a new class cannot claim their ground.

    Args:
        points, predicted: The unlabelled rows' coordinates, and the carried model's class for each.
        novel: The coordinates of the rows that are labelled as a new class.
    """
    distances = squared_distances(points, novel).min(axis=1)
    spacing = np.sort(squared_distances(novel, novel), axis=1)[:, :2].max()
    anchors = []
    for code in np.intersect1d(classes, predicted):
        is_far = distances > max(spacing, np.median(distances[predicted == code]))
        anchors += np.flatnonzero(is_far & (predicted == code))[
            : max(len(novel), tuning.ROWS_KEPT_OF_A_CLASS)
        ].tolist()
    return np.array(anchors, np.int64)


def _squared_errors(probabilities: Floats, codes: Indices) -> Floats:
    """Gives Brier scores [powers, rows]. They are bounded, so one wrong label proves little."""
    targets = np.eye(probabilities.shape[1])[codes]
    return np.array(
        [((normalised(probabilities**power) - targets) ** 2).sum(axis=1) for power in tuning.POWERS]
    )
