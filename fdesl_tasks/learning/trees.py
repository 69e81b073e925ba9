"""Turns scikit-learn's trees into the plain arrays that are saved and exported."""

from collections.abc import Sequence

import numpy as np
from sklearn.tree import BaseDecisionTree

from fdesl_tasks.model.blueprint import Forest, Indices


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
