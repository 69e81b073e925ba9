"""The checks that every estimator passes."""

import copy
import json
import pickle
import random

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import safetensors.numpy
import torch
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

from fdesl_tasks.errors import DeviceError, InputError, ModelError
from fdesl_tasks.learning import load_model
from fdesl_tasks.model.export import check_parity
from tests.learning.streams import CLASSES, NEW, accuracy, draw, evolution, measured, recalibration


@pytest.fixture(params=["adapted", "supervised", "adapted_regressor", "supervised_regressor"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def case(model):
    """The estimator before its fit, and the arguments of that."""
    rows, labels = (draw if is_classifier(model) else measured)(1, 200, NEW)
    stages = (evolution if is_classifier(model) else recalibration)()[0]
    return clone(model), stages if hasattr(model, "fit_from") else {"rows": rows, "labels": labels}


@pytest.fixture
def rows():
    rows, _ = draw(9, 50, NEW)
    return rows.mask(np.random.default_rng(0).random(rows.shape) < 0.1)


@pytest.mark.parametrize("model", ["adapted", "supervised"], indirect=True)
def test_predicts_the_classes_it_was_taught(model):
    rows, truth = draw(8, 300, NEW)
    assert list(model.classes_) == list(CLASSES)
    assert accuracy(model, rows, truth) > 0.95
    np.testing.assert_allclose(model.predict_proba(rows).sum(axis=1), 1, atol=1e-5)
    low, high = model.accuracy_interval_
    assert 0.7 < low <= model.estimated_accuracy_ <= high <= 1


def test_refitting_gives_the_same_model_and_disturbs_nothing(case, model):
    estimator, arguments = case
    copies = {name: value.copy() for name, value in arguments.items()}
    states = (
        random.getstate(),
        np.random.get_state()[1].copy(),
        torch.get_rng_state(),
        torch.get_num_threads(),
    )

    again = clone(estimator).fit(**arguments)

    assert again.to_onnx_bytes() == model.to_onnx_bytes()
    assert again.to_bytes() == model.to_bytes()
    assert random.getstate() == states[0]
    assert np.array_equal(np.random.get_state()[1], states[1])
    assert torch.equal(torch.get_rng_state(), states[2])
    assert torch.get_num_threads() == states[3]
    assert all(pd.DataFrame(arguments[name]).equals(pd.DataFrame(kept)) for name, kept in copies.items())


def test_a_second_fit_with_another_seed_replaces_the_model(case, model, rows):
    other = copy.copy(model)
    before = other.answers(rows)
    other.set_params(random_state=1).fit(**case[1])
    assert not np.array_equal(other.answers(rows), before)
    assert other.to_onnx_bytes() != model.to_onnx_bytes()


def test_the_order_of_columns_in_training_changes_nothing(case, model, rows):
    estimator, arguments = case
    flipped = {name: part.iloc[:, ::-1] if part.ndim == 2 else part for name, part in arguments.items()}
    other = clone(estimator).fit(**flipped)
    np.testing.assert_allclose(other.answers(rows), model.answers(rows), atol=1e-5)


def test_columns_match_by_name(model, rows):
    shuffled = rows.iloc[:, ::-1].assign(remark="ignored")
    assert np.array_equal(model.answers(shuffled), model.answers(rows))


@pytest.mark.parametrize("nothing", [np.nan, None, np.inf, pd.NA])
def test_an_absent_column_is_no_reading(model, rows, nothing):
    expected = model.answers(rows.drop(columns="new_0"))
    assert np.array_equal(model.answers(rows.assign(new_0=nothing)), expected)


def test_no_rows_give_no_predictions(model, rows):
    assert model.answers(rows.iloc[:0]).shape == (0, 3)


def test_unusable_rows_are_refused(model, rows):
    with pytest.raises(InputError, match="none of the model's 5 columns"):
        model.predict(rows.add_prefix("other_"))
    with pytest.raises(InputError, match="'new_1' of rows holds str"):
        model.predict(rows.assign(new_1="loud"))
    with pytest.raises(InputError, match="pandas frame"):
        model.predict(rows.to_numpy())


def test_an_unfitted_estimator_says_so(case, rows):
    with pytest.raises(NotFittedError):
        clone(case[0]).predict(rows)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_demand_for_cuda_is_not_met_by_the_cpu(case, model):
    assert model.device_ == "cpu"
    with pytest.raises(DeviceError, match="sees no GPU"):
        clone(case[0]).set_params(device="cuda").fit(**case[1])


def test_the_onnx_file_alone_gives_the_predictions_row_by_row(model, rows, tmp_path):
    model.to_onnx(tmp_path / "model.onnx", {"kind": "table"})
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", providers=["CPUExecutionProvider"])
    metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    features = rows[metadata["feature_names"]].to_numpy(np.float32)

    output = "label" if is_classifier(model) else "prediction"
    found = [session.run([output], {"features": row[None]})[0].item() for row in features]

    if is_classifier(model):
        assert [metadata["classes"][label] for label in found] == list(model.predict(rows))
    else:
        assert found == pytest.approx(model.predict(rows), abs=1e-4)
    assert metadata["row_recipe"] == {"kind": "table"}
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
    assert check_parity(model.to_onnx_bytes(), rows, model.answers(rows)) < 1e-5


def test_a_loaded_model_is_the_saved_one(model, rows):
    loaded = load_model(model.to_bytes())
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert loaded.summary() == json.loads(json.dumps(model.summary(), allow_nan=False))
    assert loaded.estimate(rows) == model.estimate(rows)
    assert loaded.to_onnx_bytes() == model.to_onnx_bytes()
    np.testing.assert_allclose(loaded.answers(rows), model.answers(rows), atol=1e-5)


def test_asking_for_labels_and_refining_leave_the_model_as_it_was(model):
    rows, truth = (draw if is_classifier(model) else measured)(7, 120, NEW)
    before, asked = model.to_bytes(), model.rows_to_label(rows, 30)
    refined = model.refine(rows.iloc[asked], truth[asked], current=rows)
    assert len(set(asked)) == refined.summary()["refinement"]["labels"] == 30
    assert set(asked).isdisjoint(refined.rows_to_label(rows, 30))
    assert model.to_bytes() == before
    assert np.array_equal(load_model(refined.to_bytes()).answers(rows), refined.answers(rows))


def test_a_model_that_has_predicted_can_be_pickled_and_copied(model, rows):
    expected = model.answers(rows)
    for other in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert np.array_equal(other.answers(rows), expected)


def test_a_damaged_blob_is_refused(model):
    blob = model.to_bytes()
    flipped = bytearray(blob)
    flipped[len(blob) // 2] ^= 1
    foreign = safetensors.numpy.save({"weight": np.zeros(3)})
    for damaged in (b"", blob[:-10], bytes(flipped), foreign):
        with pytest.raises(ModelError, match="damaged"):
            load_model(damaged)
