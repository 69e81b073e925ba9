import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax

from fdesl_tasks.learning import EDMClassifier, boosting, load_model, tuning
from fdesl_tasks.learning.arrays import one_hot
from fdesl_tasks.model import forward


def test_the_graph_gives_xgboosts_answers_also_for_gaps_and_on_thresholds():
    rng = np.random.default_rng(0)
    readings = rng.integers(8, size=(400, 4)).astype(np.float32)
    targets = one_hot((readings[:, 1] > 3) + 1 * (readings[:, 3] > 5), 3)
    readings[rng.random(readings.shape) < 0.1] = np.nan
    booster, prior = boosting.Booster(np.array([3, 1]), 0, torch.device("cpu")), boosting._prior(targets)
    own = booster._train(readings, targets).predict(booster._matrix(readings, prior), output_margin=True)
    assert forward.probabilities((booster.fit(readings, targets),), readings) == pytest.approx(
        softmax(own, 1), abs=1e-5
    )


def test_trees_take_over_where_the_label_follows_thresholds():
    def stage(seed, count):
        ranges = np.random.default_rng(seed).lognormal(size=(count, 12))
        near = ranges[:, :2] < (0.6, 1.4)
        names = [f"{side}{number}" for side in "ab" for number in range(12)]
        is_in_band = (ranges[:, 2] > 0.7) & (ranges[:, 2] < 1.2)
        return pd.DataFrame(np.hstack([ranges, 3 * ranges[:, ::-1]]), columns=names), np.where(
            near[:, 0], 2, is_in_band
        )

    (previous, labels), (evolving, _), (current, truth) = stage(0, 600), stage(1, 400), stage(2, 400)
    current = current.filter(like="b")
    model = EDMClassifier(random_state=0).fit(
        previous.filter(like="a"), labels, evolving=evolving, current=current
    )
    assert model.summary()["trees_share"] == tuning.MOST_TREES_SHARE
    assert np.mean(load_model(model.to_bytes()).predict(current) == truth) > 0.95
