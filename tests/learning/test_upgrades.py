"""Models that releases saved, on simulated data, beside what they predicted. Never regenerate them.

Format 1 is from 4e7cc37. Formats 2 and 3, the latter with a column of words, are from 7d3e96e.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fdesl_tasks.learning import load_model
from fdesl_tasks.model.categories import word_code
from fdesl_tasks.model.export import check_parity
from fdesl_tasks.model.runtime import Scorer

SAVED = Path(__file__).parents[1] / "fixtures" / "models-v1"


@pytest.mark.parametrize("name", ["edm", "survivors", "supervised"])
def test_a_model_saved_by_the_first_release_predicts_as_it_did(name):
    rows, expected = pd.read_csv(SAVED / "rows.csv"), pd.read_csv(SAVED / f"{name}.csv")
    model = load_model((SAVED / f"{name}.safetensors").read_bytes())

    assert list(model.classes_) == list(expected.columns)
    np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-5)
    assert check_parity(model.to_onnx_bytes(), rows, expected.to_numpy()) < 1e-5
    assert load_model(model.to_bytes()).summary() == model.summary()
    assert model.estimate(rows).accuracy == model.estimated_accuracy_


@pytest.mark.parametrize("name", ["edm", "survivors", "supervised"])
def test_a_model_saved_by_the_first_release_can_be_refined(name):
    rows, model = pd.read_csv(SAVED / "rows.csv"), load_model((SAVED / f"{name}.safetensors").read_bytes())
    truth = np.roll(model.classes_, 1)[model.predict_proba(rows).argmax(axis=1)]

    asked = model.rows_to_label(rows, 30)
    refined = load_model(model.refine(rows.iloc[asked], truth[asked], current=rows).to_bytes())

    assert refined.score(rows, truth) > 0.85
    assert refined.estimate(rows).accuracy == pytest.approx(refined.estimated_accuracy_)
    assert check_parity(refined.to_onnx_bytes(), rows, refined.predict_proba(rows)) < 1e-4


@pytest.mark.parametrize("folder", ["models-v2", "models-v3"])
def test_a_refined_model_of_an_earlier_format_predicts_as_it_did_and_exports_nearly_so(folder):
    saved = SAVED.with_name(folder)
    rows, expected = pd.read_csv(saved / "rows.csv"), pd.read_csv(saved / "refined.csv")
    model = load_model((saved / "refined.safetensors").read_bytes())

    for one in (model, load_model(model.to_bytes())):
        np.testing.assert_allclose(one.predict_proba(rows), expected, atol=1e-5)
    low, high = model.estimate(rows).interval
    assert low <= model.score(rows, rows["label"]) <= high

    coded = rows.assign(**{name: rows[name].map(word_code) for name in model.categories_})
    exported = Scorer(model.to_onnx_bytes(), "cpu").answers(
        coded[model.feature_names_in_].to_numpy(np.float32)
    )
    assert np.mean(exported.argmax(axis=1) == expected.to_numpy().argmax(axis=1)) >= 0.98
    assert model.refine(rows[-20:], rows["label"][-20:], current=rows).score(rows, rows["label"]) > 0.9
