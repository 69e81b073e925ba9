"""Logistic regression and small forests, whose assumptions differ from a network's and from each other's.

Each is an ensemble in which a member leaves out one fold, so every row gets a held-out prediction.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.tree import BaseDecisionTree, DecisionTreeClassifier

from fdesl_tasks.common.progress import task
from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.arrays import one_hot
from fdesl_tasks.learning.cores import on_all_cores
from fdesl_tasks.learning.references import ReferenceModels
from fdesl_tasks.model.blueprint import Encoding, Floats, Forest, Indices, Layer

UNSEEN_LOGIT = -30.0


def folds_of(codes: Indices, folds: int = tuning.MEMBERS) -> Indices:
    """Cuts each class into consecutive runs. Random folds would put a row's neighbours in time beside it."""
    counts = np.bincount(codes)
    rank = codes.argsort(kind="stable").argsort() - (counts.cumsum() - counts)[codes]
    return np.asarray((rank * folds // counts[codes] + codes) % folds)


def fit_linear(inputs: Floats, codes: Indices, class_count: int) -> tuple[Layer, Floats]:
    """Gives logistic regression as one layer, and the rows' held-out logits."""
    fold = folds_of(codes)
    weight = np.zeros((tuning.MEMBERS, inputs.shape[1], class_count), np.float32)
    bias = np.full((tuning.MEMBERS, 1, class_count), UNSEEN_LOGIT, np.float32)
    for member in range(tuning.MEMBERS):
        kept = fold != member
        seen = np.unique(codes[kept])
        bias[member, 0, seen] = 0
        if len(seen) > 1:
            model = LogisticRegression(max_iter=1000, tol=1e-3).fit(inputs[kept], codes[kept])
            free = seen[-len(model.coef_) :]  # of two classes, only the second has weights
            weight[member][:, free], bias[member, 0, free] = model.coef_.T, model.intercept_
    return Layer(weight, bias), (inputs @ weight + bias)[fold, np.arange(len(codes))]


def spread_sample(codes: Indices) -> NDArray[np.bool_]:
    """Marks about `MOST_ROWS` rows, evenly spread. Each class gives the same share, and a rare one all."""
    stride = max(1, round(len(codes) / tuning.MOST_ROWS))
    is_rare = np.bincount(codes)[codes] < stride * tuning.ROWS_KEPT_OF_A_CLASS
    return np.asarray(is_rare | (codes.argsort(kind="stable").argsort() % stride == 0))


def fit_forest(
    values: Floats, codes: Indices, class_count: int, fold: Indices, rng: np.random.Generator
) -> tuple[Sequence[DecisionTreeClassifier], Floats]:
    """Gives a random forest's trees, and the rows' held-out probabilities. NaN is no reading."""
    width, boost = values.shape[1], np.bincount(codes)[codes] ** -0.5  # Rare classes are drawn more often.
    has_gaps = bool(np.isnan(values).any())  # Its check of the input is slow, but is also what finds these.

    def grown(drawn: Indices, seed: int) -> DecisionTreeClassifier:
        drawn, counts = np.unique(drawn, return_counts=True)
        tree = DecisionTreeClassifier(
            criterion="entropy",
            max_leaf_nodes=tuning.MOST_LEAVES,
            min_samples_leaf=2 if len(drawn) > tuning.MOST_LEAVES else 1,
            max_features=round(min(0.6 * width, 2 * width**0.5)),
            random_state=seed,
        )
        # One weightless row of each class gives every tree a column for every class.
        return tree.fit(
            values[np.append(drawn, [drawn[0]] * class_count)],
            np.append(codes[drawn], range(class_count)),
            np.append(counts / boost[drawn], [0] * class_count),
            check_input=has_gaps,
        )

    jobs, size = [], min(len(codes), tuning.SAMPLE_ROWS)
    for number in range(tuning.TREES):
        kept = np.flatnonzero(fold != number % tuning.MEMBERS)
        drawn = rng.choice(kept, size, p=boost[kept] / boost[kept].sum())
        jobs.append(partial(grown, drawn, int(rng.integers(2**31))))
    with task("growing trees"):
        trees = on_all_cores(jobs)
    held_out = np.zeros((len(codes), class_count), np.float32)
    for member in np.unique(fold):
        rows = values[held := fold == member]
        for tree in trees[member :: tuning.MEMBERS]:
            held_out[held] += tree.predict_proba(rows, check_input=False) * (tuning.MEMBERS / tuning.TREES)
    return trees, held_out


def calibrated(layer: Layer, logits: Floats, targets: Floats) -> tuple[Layer, Floats]:
    """Scales and shifts a last layer so that `logits` best predict `targets` [rows, classes].

    This is bias-corrected temperature scaling (Alexandari, Kundaje and Shrikumar, 2020). A weak pull
    towards no change keeps it finite where the classes separate. Gives the rows' new probabilities too.
    """
    # A member that never saw a class must not set the scale for all of them.
    bounded = np.maximum(log_softmax(logits.astype(np.float64), axis=1), -10)

    def loss(change: Floats) -> tuple[float, Floats]:
        logs = log_softmax((1 + change[0]) * bounded + change[1:], axis=1)
        errors = np.exp(logs) - targets
        gradient = np.append((errors * bounded).sum(), errors.sum(axis=0))
        return -(targets * logs).sum() + change @ change, gradient + 2 * change

    bounds = [(-0.9, 2)] + [(None, None)] * targets.shape[1]
    change = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x.astype(np.float32)
    scale, shift = 1 + change[0], change[1:]
    return Layer(scale * layer.weight, scale * layer.bias + shift), softmax(scale * logits + shift, axis=1)


def as_forest(trees: Sequence[BaseDecisionTree], columns: Indices) -> Forest:
    """Joins trees that were fitted on `columns` of the readings.

    Classifiers must all know every class. Regressors need one output for each class.
    """
    parts = [tree.tree_ for tree in trees]
    sizes = [part.node_count for part in parts]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(part, field) for part in parts])

    children = np.column_stack([joined("children_left"), joined("children_right")])
    is_leaf, nodes = children[:, :1] < 0, np.arange(len(children))[:, None]
    # scikit-learn compares float32 readings with float64 thresholds. Rounding down keeps every branch.
    exact = joined("threshold")
    thresholds = exact.astype(np.float32)
    thresholds = np.where(thresholds > exact, np.nextafter(thresholds, np.float32(-np.inf)), thresholds)
    return Forest(
        roots=roots,
        columns=columns[joined("feature").clip(0)],
        thresholds=thresholds,
        missing_left=joined("missing_go_to_left").astype(bool),
        children=np.where(is_leaf, nodes, children + np.repeat(roots, sizes)[:, None]),
        values=(joined("value").reshape(len(nodes), -1) * is_leaf).astype(np.float32),
    )


def fit_references(
    encoding: Encoding, inputs: Floats, codes: Indices, class_count: int, rng: np.random.Generator
) -> tuple[ReferenceModels, Floats]:
    """Gives reference models of encoded rows, and their held-out probabilities [2, rows, classes]."""
    layer, logits = fit_linear(inputs, codes, class_count)
    layer, by_linear = calibrated(layer, logits, one_hot(codes, class_count))
    trees, by_forest = fit_forest(inputs, codes, class_count, folds_of(codes), rng)
    relevance = np.mean([tree.feature_importances_ for tree in trees], axis=0) + 1e-6
    references = ReferenceModels(
        blocks=encoding,
        linear=layer,
        forest=as_forest(trees, np.arange(inputs.shape[1])),
        relevance=relevance.astype(np.float32),
        known=inputs[rng.permutation(len(inputs))[: tuning.KNOWN_ROWS]],
    )
    return references, np.stack([by_linear, by_forest])
