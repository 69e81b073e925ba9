"""A long stage reaches the learners whole, as sparse readings if need be, on any number of cores."""

import numpy as np
import pandas as pd
import pytest

from fdesl_tasks.learning import SupervisedClassifier, tuning
from fdesl_tasks.learning.columns import fit_columns
from fdesl_tasks.learning.encoding import fit_encoding
from fdesl_tasks.learning.long_stage import LongStage
from fdesl_tasks.learning.sparse_frames import is_sparse, take
from fdesl_tasks.model.forward import encode
from tests.learning.streams import NEW, OLD, accuracy, carried, documents, draw, evolution, facts

SPARSE = pd.SparseDtype("float32", np.nan)


@pytest.fixture(scope="module")
def terms():
    rows, labels = documents(0, 900, ["term_"], terms=300)
    return rows.astype("float32"), labels


@pytest.fixture(scope="module")
def mixed(terms):
    """Sparse terms, with a plain column and one of words among them."""
    rows = terms[0].astype(SPARSE)
    rows.insert(3, "length", terms[0].sum(axis=1))
    rows.insert(7, "desk", pd.Categorical(np.resize(["news", "sport", None], len(rows))))
    return rows.set_axis(rows.index + 5)


def test_rows_of_sparse_columns_are_taken_as_pandas_takes_them(mixed):
    positions = np.array([7, 2, 899, 2])
    pd.testing.assert_frame_equal(take(mixed, positions), mixed.iloc[positions], check_dtype=False)
    assert is_sparse(take(mixed, positions)).sum() == 300


def test_sparse_readings_are_read_and_encoded_as_plain_ones(mixed, terms):
    codes, rng = pd.factorize(terms[1])[0], np.random.default_rng(0)
    columns = fit_columns(["absent", *mixed.columns[:0:-1]], ["desk"], [mixed])
    plain, stage = (
        columns.readings(mixed, "rows"),
        LongStage.of(mixed, columns, "rows", codes, np.arange(0, 900, 3)),
    )
    np.testing.assert_array_equal(stage.sample(), plain[::3])

    observed = np.flatnonzero(np.isfinite(plain).any(axis=0))
    encoding = (
        *fit_encoding(plain, codes, plain[:0], observed, rng),
        *fit_encoding(plain, codes, plain[:0], observed[-4:], rng),
    )
    assert {block.unit_rows for block in encoding} == {True, False}
    np.testing.assert_allclose(stage.encoded(encoding), encode(encoding, plain), atol=1e-4)


def test_all_labels_of_sparse_rows_are_used_where_plain_ones_are_sampled(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_CELLS", 200_000)
    monkeypatch.setattr(tuning, "STEPS", 60)
    rows, labels = documents(0, 2000, ["term_"], terms=300)
    plain, whole = (
        SupervisedClassifier(random_state=0).fit(each, labels) for each in (rows, rows.astype(SPARSE))
    )
    assert [facts(model)["rows"]["used"] for model in (plain, whole)] == [1000, 2000]
    assert accuracy(whole, *documents(1, 300, ["term_"], terms=300)) > 0.95


def test_the_number_of_cores_changes_no_model(monkeypatch):
    monkeypatch.setattr(tuning, "MOST_ROWS", 1000)
    monkeypatch.setattr(tuning, "STEPS", 30)
    (stages, truth), found = evolution(new=[*NEW, OLD[0]]), []
    stages["previous"], stages["labels"] = draw(1, 5000, OLD)
    for cores in (1, 3):
        monkeypatch.setattr("fdesl_tasks.learning.cores.usable_cpus", lambda cores=cores: cores)
        models = (
            carried(stages),
            SupervisedClassifier(random_state=0).fit(stages["previous"], stages["labels"]),
        )
        found.append([model.to_onnx_bytes() for model in models])
    assert found[0] == found[1]
    assert accuracy(models[0], stages["current"], truth) > 0.9
    assert accuracy(models[1], *draw(4, 200, OLD)) > 0.95
