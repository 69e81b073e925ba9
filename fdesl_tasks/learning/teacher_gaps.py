"""Fills the gaps that another tool's fitted classifier has not learnt to read.

That a model takes NaN without an error shows nothing: a tree that never met one gives an answer too.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


def without_unlearnt_gaps(teacher: Any, rows: pd.DataFrame) -> pd.DataFrame:
    """Such a gap gets its column's median, or its commonest word."""
    complete, learnt = filled(rows), dict[int, set[int]]()
    kept = {
        name: rows[name]
        for name in rows.columns[rows.isna().any()]
        if _has_learnt(teacher, _with(complete, {name: rows[name]})[rows[name].isna().to_numpy()][:1], learnt)
    }
    return _with(complete, kept)


def filled(rows: pd.DataFrame) -> pd.DataFrame:
    usual = {}
    for name in rows.columns[rows.isna().any()]:
        if (cells := rows[name].dropna()).empty:
            usual[name] = 0
        else:
            usual[name] = cells.quantile(0.5, "lower") if cells.dtype.kind in "iuf" else cells.mode()[0]
    return rows.fillna(usual)


def _with(rows: pd.DataFrame, columns: dict[Any, pd.Series]) -> pd.DataFrame:
    rows = rows.copy(deep=False)
    for name, column in columns.items():
        rows[name] = column
    return rows


def _has_learnt(model: Any, row: Any, learnt: dict[int, set[int]]) -> bool:
    """Follows a row's gaps through pipelines and ensembles. `learnt` keeps what is known of each part."""
    gaps = set(np.flatnonzero(pd.isna(row.toarray() if sparse.issparse(row) else np.asarray(row))).tolist())
    is_ours = hasattr(model, "to_onnx_bytes")  # whose class would bring torch along
    if not gaps or is_ours or getattr(model, "learnt_gaps", False):
        return True
    if steps := getattr(model, "steps", None):
        try:
            return _has_learnt(steps[-1][1], model[:-1].transform(row) if steps[1:] else row, learnt)
        except (ValueError, TypeError, AttributeError):
            return False
    if parts := _parts(model):
        return all(_has_learnt(part, row, learnt) for part in parts)
    if id(model) not in learnt:
        learnt[id(model)] = set(_learnt_columns(model))
    return gaps <= learnt[id(model)]


def _parts(model: Any) -> list[Any]:
    """The fitted models to which a search, a calibration, a vote or the like hands its rows."""
    if hasattr(model, "calibrated_classifiers_"):
        return [each.estimator for each in model.calibrated_classifiers_]
    if hasattr(model, "named_estimators_") or hasattr(model, "label_binarizer_"):
        return list(getattr(model, "estimators_", ()))
    inner = (getattr(model, name, None) for name in ("best_estimator_", "estimator_", "estimator"))
    return [each for each in inner if hasattr(each, "n_features_in_")][:1]


def _learnt_columns(model: Any) -> Iterator[int]:
    """Each library has a rule for the gaps that it never met. Splits that break it have learnt their own."""
    if hasattr(model, "booster_"):  # LightGBM
        splits, names = model.booster_.trees_to_dataframe(), model.booster_.feature_name()
        yield from map(names.index, splits["split_feature"][splits["missing_type"] == "NaN"].unique())
    elif hasattr(model, "get_booster"):  # XGBoost sends all gaps one way.
        splits, names = model.get_booster().trees_to_dataframe(), model.get_booster().feature_names
        ways = (splits["Missing"] == splits["Yes"]).groupby(splits["Feature"]).nunique()
        yield from (names.index(name) if names else int(name[1:]) for name in ways.index[ways > 1])
    elif hasattr(model, "_predictors"):  # Histogram boosting, which puts columns of words first.
        order = np.arange(model.n_features_in_)
        if model.is_categorical_ is not None:
            order = np.argsort(~model.is_categorical_, kind="stable")
        for nodes in (tree.nodes for trees in model._predictors for tree in trees):
            is_unusual = _is_unusual(
                nodes["missing_go_to_left"], nodes["count"], nodes["left"], nodes["right"]
            )
            is_learnt = (is_unusual | np.isinf(nodes["num_threshold"])) & (nodes["is_leaf"] == 0)
            yield from order[nodes["feature_idx"][is_learnt]].tolist()
    elif not hasattr(model, "estimators_features_"):  # Bagging gives each tree other columns.
        for tree in (each.tree_ for each in getattr(model, "estimators_", [model]) if hasattr(each, "tree_")):
            sides = tree.children_left, tree.children_right
            is_learnt = _is_unusual(tree.missing_go_to_left, tree.n_node_samples, *sides) | np.isinf(
                tree.threshold
            )
            yield from tree.feature[is_learnt & (tree.feature >= 0)].tolist()


def _is_unusual(goes_left: np.ndarray, counts: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """In scikit-learn's trees, a gap that training never met follows most of the rows."""
    return np.asarray((goes_left != (counts[left] > counts[right])) & (counts[left] != counts[right]))
