import numpy as np
import pandas as pd
import pytest

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import SupervisedClassifier, load_model
from fdesl_tasks.model.export import check_parity
from tests.learning.streams import NEW, OLD, accuracy, documents, draw


def taught(rows, labels):
    return SupervisedClassifier(random_state=0).fit(rows, labels)


def test_twenty_rows_are_enough_even_with_a_class_seen_once():
    rows, labels = draw(1, 20, OLD)
    labels[0] = "yard"
    model = taught(rows, labels)
    assert "yard" in model.classes_
    assert accuracy(model, *draw(2, 300, OLD)) > 0.8


def test_a_rare_class_is_found():
    model = taught(*draw(1, 600, OLD, mix=(60, 39, 1)))
    assert accuracy(model, *draw(2, 100, OLD, mix=(0, 0, 1))) > 0.8


def test_an_outage_of_a_third_of_the_columns_costs_little():
    rows, labels = draw(1, 400, OLD + NEW)
    later, truth = draw(2, 300, OLD + NEW)
    model = taught(rows.where(rows > -1), labels)
    assert accuracy(model, later.where(later > -1).drop(columns=OLD[:4]), truth) > 0.9


def test_wide_sparse_noise_does_not_drown_a_few_dense_columns():
    def rows(seed):
        dense, labels = draw(seed, 200, OLD[:4])
        return pd.concat([dense, documents(seed + 10, 200, ["reviewer_"])[0]], axis=1), labels

    assert accuracy(taught(*rows(1)), *rows(2)) > 0.93


def test_awkward_columns_and_number_labels_survive_saving_and_export():
    rows, labels = draw(1, 200, OLD)
    rows = np.exp(rows).assign(
        constant=7.0, never=np.nan, clock=1.7e9 + np.arange(200) * 60, flag=labels == "gate"
    )
    codes = pd.Series(labels).map({"dock": 10, "gate": 20, "shelf": 30})
    model = load_model(taught(rows, codes).to_bytes())
    wild = rows.assign(constant=-1e30, old_0=3e38)

    assert model.classes_.tolist() == [10, 20, 30]
    assert accuracy(model, rows, codes) > 0.95
    assert check_parity(model.to_onnx_bytes(), wild, model.predict_proba(wild)) < 1e-5


def test_the_estimate_is_held_out():
    rows, labels = draw(1, 150, OLD)
    assert taught(rows, np.random.default_rng(0).permutation(labels)).estimated_accuracy_ < 0.45


def test_unusable_rows_are_refused():
    rows, labels = draw(1, 30, OLD)
    with pytest.raises(TrainingError, match="no readings"):
        taught(rows * np.nan, labels)
    with pytest.raises(TrainingError, match="at least 8 labelled rows"):
        taught(rows.iloc[:4], list("abab"))


def test_a_weak_column_that_wanders_out_of_range_does_no_harm():
    def office(seed, humidity):
        rng = np.random.default_rng(seed)
        in_use = rng.random(500) < 0.3
        light, damp = 5 * in_use + rng.normal(size=500), humidity + in_use + rng.normal(size=500)
        return pd.DataFrame({"light": light, "humidity": damp, "pressure": rng.normal(size=500)}), in_use

    assert accuracy(taught(*office(1, humidity=0)), *office(2, humidity=7)) > 0.95


def test_the_interval_of_many_labels_still_holds_on_later_days():
    model = SupervisedClassifier(random_state=0).fit(*draw(1, 5000, NEW))
    low, high = model.accuracy_interval_
    assert all(low <= accuracy(model, *draw(seed, 300, NEW)) <= high for seed in range(2, 12))
