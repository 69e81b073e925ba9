"""Columns of words in the estimators."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import SupervisedClassifier, load_model
from fdesl_tasks.learning.estimation import load_estimator
from fdesl_tasks.model.categories import word_code
from fdesl_tasks.model.export import check_parity
from tests.learning.streams import NEW, OLD, accuracy, carried, draw, facts
from tests.packaging.examples import example

MACHINES = np.array(["Press", "lathe", "Säge", "drill", "7", "none"], dtype=object)


def plant(seed, rows=300):
    """The class needs both the machine and its load."""
    rng = np.random.default_rng(seed)
    machine, load = rng.integers(len(MACHINES), size=rows), rng.normal(size=rows)
    labels = np.where((load > 0) == (machine % 2 == 0), "fine", "worn")
    return pd.DataFrame({"machine": MACHINES[machine], "load": load}), labels


@pytest.fixture(scope="module")
def model():
    return SupervisedClassifier(random_state=0).fit(*plant(1, 600))


def test_words_are_learnt_from(model):
    assert accuracy(model, *plant(2)) > 0.93
    assert (list(model.feature_names_in_), model.categories_) == (["machine", "load"], ["machine"])
    assert model.summary()["known_words"] == {"machine": 6}


@pytest.mark.parametrize(
    "respell",
    [
        lambda rows: rows.astype({"machine": object}),
        lambda rows: rows.astype({"machine": "category"}),
        lambda rows: rows.assign(machine=" " + rows["machine"].str.upper().str.normalize("NFD")),
        lambda rows: rows.assign(machine=rows["machine"].astype(object).replace("7", 7.0)),
        lambda rows: rows.assign(machine=rows["machine"].map(word_code).astype(np.float32)),
        pl.from_pandas,
        lambda rows: pl.from_pandas(rows).cast({"machine": pl.Categorical}),
        lambda rows: pl.from_pandas(rows).cast({"machine": pl.Enum(MACHINES.tolist())}),
    ],
)
def test_every_type_and_spelling_gives_the_same_scores(model, respell):
    rows, _ = plant(2)
    assert np.array_equal(model.predict_proba(respell(rows)), model.predict_proba(rows))
    assert model.estimate(respell(rows)) == model.estimate(rows)


def test_a_polars_frame_trains_the_same_model(model):
    rows, labels = plant(1, 600)
    other = SupervisedClassifier(random_state=0).fit(pl.from_pandas(rows), pl.Series(labels))
    assert other.to_bytes() == model.to_bytes()


def test_all_unknown_words_are_alike_and_an_empty_cell_is_no_reading(model):
    rows, _ = plant(2)
    mill, laser, empty, null = (
        model.predict_proba(rows.assign(machine=x)) for x in ("mill", "laser", "", None)
    )
    assert np.array_equal(mill, laser)
    assert np.array_equal(empty, null)
    assert np.array_equal(empty, model.predict_proba(rows[["load"]]))


def test_the_onnx_input_is_float32_and_its_metadata_says_how_to_encode(model):
    rows, _ = plant(2, 60)
    rows.loc[:3, "machine"] = ["mill", None, "PRESS ", "7.0"]
    session = onnxruntime.InferenceSession(model.to_onnx_bytes(), providers=["CPUExecutionProvider"])
    metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    assert metadata["categories"] == ["machine"]
    assert "CRC-32 of its UTF-8 bytes, modulo 8388608" in metadata["category_encoding"]

    exec(example("word_code.py"), documented := {})
    codes = rows["machine"].map(documented["word_code"], "ignore")
    features = rows.assign(machine=codes)[metadata["feature_names"]].to_numpy(np.float32)
    (scores,) = session.run(["probabilities"], {"features": features})

    np.testing.assert_allclose(scores, model.predict_proba(rows), atol=1e-5)
    estimate = load_estimator(model.to_bytes()).estimate(features, scores)
    assert estimate.accuracy == pytest.approx(model.estimate(rows).accuracy)


def test_a_model_with_words_is_saved_and_refined(model):
    rows, truth = plant(2)
    loaded = load_model(model.to_bytes())
    asked = loaded.rows_to_label(rows, 20, labelled=rows[:3])
    refined = load_model(loaded.refine(rows.iloc[asked], truth[asked], current=rows).to_bytes())
    assert loaded.to_onnx_bytes() == model.to_onnx_bytes()
    assert accuracy(refined, rows, truth) > 0.93
    assert check_parity(refined.to_onnx_bytes(), rows, refined.predict_proba(rows)) < 1e-4


def test_ids_are_left_out_and_said_to_be(caplog):
    rows, labels = plant(1)
    model = SupervisedClassifier(random_state=0).fit(rows.assign(id=[f"r{n}" for n in range(300)]), labels)
    assert model.summary()["known_words"] == {"machine": 6, "id": 0}
    assert "'id' hardly repeat" in caplog.text
    assert check_parity(model.to_onnx_bytes(), rows.assign(id="r1"), model.predict_proba(rows)) < 1e-5


def test_measurements_with_a_stray_word_are_not_taken_for_words():
    rows, labels = plant(1)
    rows["load"] = ["ERR", *rows["load"][1:].astype(str)]
    with pytest.raises(TrainingError, match=r"'load' of rows holds numbers.*'ERR'"):
        SupervisedClassifier().fit(rows, labels)


@pytest.mark.parametrize("side", ["old", "new"])
def test_a_model_is_carried_from_words_to_numbers_and_back(side):
    def worded(seed, rows, numbers):
        frame, labels = draw(seed, rows, numbers)
        return frame.assign(sign=labels + np.random.default_rng(seed).choice(["-a", "-b"], rows)), labels

    old, new = (["sign"], NEW) if side == "old" else (OLD, ["sign"])
    (previous, labels), (evolving, _), (current, truth) = (worded(n, 150, OLD + NEW) for n in (1, 2, 3))
    current.loc[:4, "sign"] = "never seen"
    model = carried(
        {
            "previous": previous[old],
            "labels": labels,
            "evolving": evolving[old + new],
            "current": current[new],
        }
    )
    assert accuracy(model, current, truth) > 0.93
    assert facts(model)["columns"] == {"old": len(old), "new": len(new), "late": 0, "surviving": 0}
    assert check_parity(model.to_onnx_bytes(), current, model.predict_proba(current)) < 1e-4


@pytest.mark.parametrize("cell", ["press", "压力机", "-3", 9999999, 123456789, "1e5", 1.5, 1e30, True])
def test_a_code_survives_float32_and_is_its_own_code(cell):
    assert word_code(np.float32(word_code(cell))) == word_code(cell)
