"""Gradient-boosted trees, from XGBoost. They find the thresholds that a network only approximates."""

import json
from dataclasses import dataclass

import numpy as np
import torch
import xgboost
from scipy.special import softmax

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.arrays import one_hot
from fdesl_tasks.learning.learners import folds_of
from fdesl_tasks.model.blueprint import Floats, Forest, Indices


@dataclass(frozen=True)
class Booster:
    """Fits trees to some `columns` of the readings, in which NaN is no reading."""

    columns: Indices
    seed: int
    device: torch.device

    def fit(self, readings: Floats, targets: Floats) -> Forest:
        """`targets` [rows, classes] are probabilities."""
        return as_forest(self._train(readings, targets), self.columns, _prior(targets))

    def held_out(self, readings: Floats, codes: Indices) -> Floats:
        """Each row's probabilities, from trees that saw neither it nor its neighbours in time."""
        targets, folds = one_hot(codes, int(codes.max()) + 1), folds_of(codes)
        logits = np.zeros_like(targets)
        for is_held in (folds == fold for fold in np.unique(folds)):
            trees = self._train(readings[~is_held], targets[~is_held])
            rows = self._matrix(readings[is_held], _prior(targets[~is_held]))
            logits[is_held] = trees.predict(rows, output_margin=True)
        return np.asarray(softmax(logits, axis=1))

    def _matrix(self, readings: Floats, prior: Floats) -> xgboost.DMatrix:
        return xgboost.DMatrix(
            readings[:, self.columns], base_margin=np.tile(prior, (len(readings), 1)), nthread=1
        )

    def _train(self, readings: Floats, targets: Floats) -> xgboost.Booster:
        def cross_entropy(logits: Floats, _: xgboost.DMatrix) -> tuple[Floats, Floats]:
            probabilities = softmax(logits.reshape(targets.shape), axis=1)
            return probabilities - targets, np.maximum(2 * probabilities * (1 - probabilities), 1e-4)

        settings = tuning.BOOSTING | {
            "objective": "multi:softprob",
            "num_class": targets.shape[1],
            "base_score": 0,
            "seed": self.seed,
            "device": str(self.device),
            "nthread": 1,
        }
        rows = self._matrix(readings, _prior(targets))
        return xgboost.train(settings, rows, tuning.BOOSTING_ROUNDS, obj=cross_entropy)


def _prior(targets: Floats) -> Floats:
    return np.asarray(np.log(targets.mean(axis=0) + 1e-3), np.float32)


def as_forest(booster: xgboost.Booster, columns: Indices, prior: Floats) -> Forest:
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    sizes = [len(tree["left_children"]) for tree in model["trees"]]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(field: str) -> np.ndarray:
        return np.concatenate([tree[field] for tree in model["trees"]])

    children = np.column_stack([joined("left_children"), joined("right_children")])
    is_leaf, nodes = children[:, :1] < 0, np.arange(len(children))[:, None]
    numbers = joined("split_conditions").astype(np.float32)  # a leaf's value, or what goes right from here on
    classes = one_hot(np.repeat(model["tree_info"], sizes), len(prior))
    return Forest(
        roots=roots,
        columns=columns[joined("split_indices")],
        thresholds=np.nextafter(numbers, np.float32(-np.inf)),
        missing_left=joined("default_left").astype(bool),
        children=np.where(is_leaf, nodes, children + np.repeat(roots, sizes)[:, None]),
        values=classes * numbers[:, None] * is_leaf,
        logits=prior,
    )
