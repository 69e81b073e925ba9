"""Finds the columns in which another tool's ONNX model has learnt what a gap means.

That a graph takes NaN without an error shows nothing: a support vector machine, or a tree that never met
one, gives an answer too.
"""

from collections import Counter
from typing import Any

import numpy as np
from onnx import NodeProto, helper

from fdesl_tasks.model.foreign import ForeignModel, ancestors, read_by

_FILLS_OR_HANDS_ON = {
    *("Imputer", "IsNaN", "Where", "Scaler", "Add", "Sub", "Mul", "Div", "Cast", "Identity"),
    *("ArrayFeatureExtractor", "FeatureVectorizer", "Gather", "Slice", "Concat", "Reshape", "Flatten"),
}
_TREES = ("TreeEnsembleClassifier", "TreeEnsembleRegressor")
_BEYOND_READINGS = 1e37
_AGAINST_THE_RULE = 0.1
"""Of the rows at lopsided splits. A model that learnt gaps at random sends about a third the unusual way."""


def tested_values(model: ForeignModel) -> list[str]:
    """The values in which a NaN would decide something."""
    nodes = list(ancestors(model.proto, model.probabilities))
    varying = {name for node in nodes for name in node.output} | {each.value for each in model.inputs}
    read = {name for node in nodes if node.op_type not in _FILLS_OR_HANDS_ON for name in read_by(node)}
    return sorted(read & varying | {model.probabilities})


def allowed_gaps(model: ForeignModel, values: dict[str, Any]) -> dict[str, list[int]]:
    """Where only trees read a value, those of its columns in which all of them have learnt gaps.

    `values` are the tested ones, on rows without gaps.
    """
    allowed: dict[str, set[int]] = {}
    for node in ancestors(model.proto, model.probabilities):
        for name in values.keys() & set(read_by(node)) if node.op_type not in _FILLS_OR_HANDS_ON else ():
            found = (
                _not_misled(node, values[name], values[model.probabilities])
                if node.op_type in _TREES
                else set()
            )
            allowed[name] = allowed.get(name, found) & found
    return {name: sorted(columns) for name, columns in allowed.items()}


def _not_misled(node: NodeProto, rows: np.ndarray, probabilities: np.ndarray) -> set[int]:
    """Each library has a rule for the gaps that it never met. Splits that break it have learnt their own."""
    trees = {each.name: np.array(helper.get_attribute_value(each)) for each in node.attribute}
    is_split, features = trees["nodes_modes"] != b"LEAF", trees["nodes_featureids"]
    unused = set(range(rows.shape[1])) - set(features[is_split].tolist())
    goes_left = trees.get("nodes_missing_value_tracks_true", np.zeros(1)) == 1
    if "nodes_values" not in trees:
        return unused
    limits = trees["nodes_values"]
    if "lgbm" in node.name.lower() or "lightgbm" in node.name.lower():  # A gap counts as 0.
        is_unusual = (trees["nodes_modes"] == b"BRANCH_LEQ") & (goes_left != (limits >= 0))
        learnt = set(features[is_unusual].tolist())
    elif not goes_left.any():  # skl2onnx drops what a forest has learnt of gaps.
        learnt = set()
    elif (trees["nodes_modes"] == b"BRANCH_LT").any():  # XGBoost sends all gaps one way.
        learnt = set(features[is_split & goes_left].tolist()) & set(features[is_split & ~goes_left].tolist())
    else:
        learnt = _against_the_most(trees, _mixed_as_in_training(trees, rows, probabilities)) | set(
            features[is_split & (limits > _BEYOND_READINGS)].tolist()
        )
    return unused | learnt


def _mixed_as_in_training(
    trees: dict[str, np.ndarray], rows: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """Boosting starts from the logarithms of its classes' shares, which one day's rows need not have."""
    if np.size(probabilities) == len(rows):  # a regressor
        return rows
    logits, predicted = trees.get("base_values", np.zeros(0)), np.asarray(probabilities).argmax(axis=1)
    shares = np.exp(np.append(0, logits) if len(logits) == 1 else logits)
    if len(shares) != np.shape(probabilities)[1]:
        return rows
    counts = np.round(len(rows) * shares / shares.sum()).astype(int)
    places = (np.resize(np.flatnonzero(predicted == code), counts[code]) for code in np.unique(predicted))
    return np.asarray(rows[np.concatenate(list(places))])


def _against_the_most(trees: dict[str, np.ndarray], rows: np.ndarray) -> set[int]:
    """Histogram boosting sends a gap after most of its training rows, for which these rows stand in."""
    keys = zip(trees["nodes_treeids"].tolist(), trees["nodes_nodeids"].tolist(), strict=True)
    places = {key: at for at, key in enumerate(keys)}
    due = [(at, np.arange(len(rows))) for (_, node), at in places.items() if node == 0]
    lopsided, unusual = Counter[int](), Counter[int]()
    while due:
        at, own = due.pop()
        if trees["nodes_modes"][at] != b"LEAF" and len(own) > 10:
            feature, tree = int(trees["nodes_featureids"][at]), trees["nodes_treeids"][at]
            is_left = rows[own, feature] <= trees["nodes_values"][at]
            left, right = own[is_left], own[~is_left]
            due.append((places[tree, trees["nodes_truenodeids"][at]], left))
            due.append((places[tree, trees["nodes_falsenodeids"][at]], right))
            if max(len(left), len(right)) > 2 * min(len(left), len(right)) + 10:
                lopsided[feature] += len(own)
                if trees["nodes_missing_value_tracks_true"][at] != (len(left) > len(right)):
                    unusual[feature] += len(own)
    return {feature for feature, count in unusual.items() if count > _AGAINST_THE_RULE * lopsided[feature]}
