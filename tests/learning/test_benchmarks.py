import os

import numpy as np
import pandas as pd
import pytest

from benchmarks.accuracy import baselines, comparison, simulated
from benchmarks.accuracy.datasets import data_folder, gas
from benchmarks.accuracy.evolutions import FAMILIES
from fdesl_tasks.learning import EDMClassifier
from fdesl_tasks.model.export import check_parity
from tests.learning.streams import accuracy

needs_data = pytest.mark.skipif(
    not os.environ.get("FDESL_DATA_DIR"), reason="set FDESL_DATA_DIR to the real data sets"
)


def test_every_baseline_solves_an_evolution_without_shift():
    task = simulated.gaussians(0, shift=0)
    reached = {name: task.accuracy(classes) for name, classes in baselines.predictions(task, 0).items()}
    assert list(reached) == ["FESL", "FESL+SW", "FESL+FF", "TSIW"]
    assert min(reached.values()) > 93


@pytest.mark.integrations
@needs_data
@pytest.mark.parametrize(("family", "floor"), [("wifi_replaced", 80), ("reuters", 65), ("reviews", 72)])
def test_real_evolutions_are_carried_across(family, floor):
    task = FAMILIES[family](data_folder(), 0)
    model = comparison.fit(task, 0)
    assert task.accuracy(model.predict(task.current)) > floor
    assert check_parity(model.to_onnx_bytes(), task.current, model.predict_proba(task.current)) < 1e-4


@pytest.mark.integrations
@needs_data
def test_survivors_that_have_drifted_do_not_keep_their_held_out_accuracy():
    batches = gas(data_folder())
    first, second, *_, (current, truth) = (batches[number] for number in sorted(batches)[:7])
    previous, labels = pd.concat([first[0], second[0]]), np.concatenate([first[1], second[1]])
    model = EDMClassifier(random_state=0).fit(previous, labels, evolving=current, current=current)
    assert accuracy(model, current, truth) < 0.6
    assert model.estimated_accuracy_ < 0.8
