"""Other tools' ONNX files, as a stream's rows feed them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from onnx import helper
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

from fdesl_tasks.config.loading import input_settings
from fdesl_tasks.errors import ModelError
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.learning import SupervisedClassifier
from fdesl_tasks.model.categories import word_code
from fdesl_tasks.model.foreign import read_foreign
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.wrapping import Interface, wrap
from fdesl_tasks.rows.tables import matrix
from fdesl_tasks.training.initial_inputs import match_inputs

pytestmark = pytest.mark.filterwarnings("ignore:.*prob.*deprecated:FutureWarning")

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "Flow Rate": RNG.normal(size=200),
        "2nd Temp (°C)": RNG.normal(20, 3, 200),
        "count": RNG.integers(5, size=200),
        "Load": RNG.choice(["Low", "High"], 200),
        "wear": RNG.choice(["low", "none", "7"], 200),
    }
)
NUMBERS = FRAME.iloc[:, :3].astype(np.float32)
CODES = np.digitize(FRAME["Flow Rate"] + (FRAME["Load"] == "Low") - (FRAME["wear"] == "low"), [-0.5, 0.7])
WORDS = np.array(["worn", "fine", "broken"])[CODES]
KIND = kind_of(input_settings(kind="table", categories=["load", "wear"]))


def rows_of(frame):
    coded = frame.assign(**{name: frame[name].map(word_code, "ignore") for name in ("Load", "wear")})
    return pl.from_pandas(coded.astype(np.float32).rename(columns=KIND.feature_name))


ROWS = rows_of(FRAME)


def imported(proto, listed=(), kind=KIND, rows=ROWS):
    model = read_foreign(proto if isinstance(proto, bytes) else proto.SerializeToString())
    features = match_inputs(model, listed, kind, rows, lambda: ROWS.columns[:3]).features
    interface = Interface(features, model.classes, sorted(kind.categories), [0.0] * len(features), {})
    return Scorer(wrap(model, interface, matrix(rows, features))[0], "cpu")


def scores(scorer, rows=ROWS):
    return scorer.answers(matrix(rows, scorer.feature_names))


def assert_same(scorer, model, frame, rows=ROWS):
    assert scorer.classes == [str(name) for name in model.classes_]
    np.testing.assert_allclose(scores(scorer, rows), model.predict_proba(frame), atol=2e-4)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize(
    "labels", [WORDS, CODES * 10, (CODES > 0).astype(int)], ids=["words", "tens", "binary"]
)
@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(3, max_depth=3, random_state=0),
        GradientBoostingClassifier(n_estimators=2),
        make_pipeline(StandardScaler(), LogisticRegression()),
        GaussianNB(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_matrix_model_of_skl2onnx_scores_as_it_did(model, labels, zipmap):
    values = NUMBERS.to_numpy()
    scorer = imported(to_onnx(model.fit(values, labels), values[:1], options={"zipmap": zipmap}))
    assert_same(scorer, model, values)
    gaps = scorer.answers(np.array([[np.nan, 20, 1], [np.inf, np.nan, np.nan]], np.float32))
    np.testing.assert_allclose(gaps.sum(axis=1), 1, atol=1e-4)


def test_a_graph_with_a_loop_scores_as_it_did():
    model = KNeighborsClassifier().fit(NUMBERS.to_numpy(), WORDS)
    assert_same(imported(to_onnx(model, NUMBERS.to_numpy()[:1])), model, NUMBERS.to_numpy())


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("labels", [WORDS, (CODES > 0).astype(int)], ids=["words", "binary"])
def test_lightgbm_scores_as_it_did_and_keeps_its_way_with_gaps(labels, zipmap):
    from lightgbm import LGBMClassifier
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    gappy = FRAME.assign(**{"Flow Rate": FRAME["Flow Rate"].where(CODES < 2)})
    values = gappy.iloc[:, :3].astype(np.float32).set_axis(list("abc"), axis=1)
    model = LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(values, labels)
    proto = convert_lightgbm(model, initial_types=[("input", FloatTensorType([None, 3]))], zipmap=zipmap)
    assert_same(imported(proto), model, values, rows_of(gappy))


@pytest.mark.parametrize("encoder", [OneHotEncoder(), OrdinalEncoder()], ids=["one-hot", "ordinal"])
def test_a_pipeline_with_an_input_for_each_column_reads_words(encoder):
    columns = make_column_transformer(
        (encoder, ["Load", "wear"]), (StandardScaler(), ["count"]), (SimpleImputer(), [0, 1])
    )
    model = make_pipeline(columns, LogisticRegression(max_iter=500)).fit(FRAME, WORDS)
    scorer = imported(to_onnx(model, FRAME[:1].astype(NUMBERS.dtypes[:2])))
    assert scorer.feature_names == ROWS.columns
    assert_same(scorer, model, FRAME)
    odd = rows_of(FRAME.assign(Load="never seen", wear=None, count=np.nan))
    np.testing.assert_allclose(scores(scorer, odd).sum(axis=1), 1, atol=1e-4)


def test_a_file_that_fdesl_exported_is_taken_too():
    model = SupervisedClassifier(random_state=0).fit(FRAME, WORDS)
    assert_same(imported(model.to_onnx_bytes()), model, FRAME)


def linear(names=None, frame=NUMBERS):
    proto = to_onnx(LogisticRegression().fit(frame.to_numpy(), WORDS), frame.to_numpy()[:1])
    helper.set_model_props(proto, {"feature_names": names} if names else {})
    return proto


@pytest.mark.parametrize("names", ['["count", "Flow Rate", "2nd Temp (°C)"]', "count, flow_rate, 2nd_temp_C"])
def test_names_in_the_metadata_settle_the_order(names):
    assert imported(linear(names)).feature_names == ["count", "flow_rate", "2nd_temp_(°c)"]


def worded():
    columns = make_column_transformer((OneHotEncoder(), ["Load"]))
    return to_onnx(
        make_pipeline(columns, LogisticRegression()).fit(FRAME[["Load"]], WORDS), FRAME[["Load"]][:1]
    )


def swapped(model):
    values = NUMBERS.to_numpy()[:, [1, 0, 2]]
    return to_onnx(model.fit(values, WORDS), values[:1])


def fitted(model, labels=WORDS, **options):
    return to_onnx(model.fit(NUMBERS.to_numpy(), labels), NUMBERS.to_numpy()[:1], options=options)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: imported(b""), "not an ONNX file"),
        (lambda: imported(b"tree\nversion=v4\nnum_class=1\n"), "not an ONNX file"),
        (lambda: imported(linear().SerializeToString()[:-40]), "damaged"),
        (lambda: imported(fitted(LinearSVC())), "not probabilities"),
        (lambda: imported(fitted(LogisticRegression(), zipmap="columns")), "no one output"),
        (
            lambda: imported(linear(frame=NUMBERS.iloc[:, :2])),
            "2 columns without names, and the files have 3",
        ),
        (lambda: imported(swapped(RandomForestClassifier(3, random_state=0))), "not in the files' order"),
        (lambda: imported(swapped(make_pipeline(StandardScaler(), GaussianNB()))), "column 1 .* '2nd_temp"),
        (lambda: imported(swapped(SVC())), "not in the files' order"),
        (lambda: imported(linear("a,b")), "reads 3 columns, but its metadata names 2"),
        (lambda: imported(linear("count,flow rate,level")), "reads level, of which the day has no reading"),
        (lambda: imported(linear(), ["count", "Count", "flow rate"]), "'count' twice"),
        (lambda: imported(linear(), ["count", "load", "flow rate"]), "reads numbers in 'load'"),
        (lambda: imported(worded(), kind=kind_of(input_settings(kind="table"))), "under `categories`"),
    ],
)
def test_what_cannot_be_used_is_refused_with_the_cause(attempt, message):
    with pytest.raises(ModelError, match=message):
        attempt()
