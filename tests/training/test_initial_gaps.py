"""What a user's own model is given for a gap, as an ONNX file and as a teacher in Python."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from onnx import helper
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fdesl_tasks.errors import ModelError
from fdesl_tasks.learning.teacher import ask_teacher
from fdesl_tasks.model.foreign import read_foreign
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.wrapping import Interface, wrap

pytestmark = pytest.mark.filterwarnings("ignore:.*prob.*deprecated:FutureWarning")

NAMES = list("abcd")
RNG = np.random.default_rng(0)
LABELS = RNG.integers(3, size=301)
WHOLE = pd.DataFrame(20 + 2 * LABELS[:, None] + RNG.normal(size=(301, 4)), columns=NAMES, dtype=np.float32)
GAPPY = WHOLE.mask(RNG.random(WHOLE.shape) < np.array([0.15, 0.15, 0.15, 0]))
FILLED = GAPPY.fillna(GAPPY.quantile(0.5, interpolation="lower"))
TELLING = WHOLE.assign(a=WHOLE["a"].mask((LABELS == 2) & (RNG.random(301) < 0.6)))
"""Only `a` has gaps, and they tell of a class."""


def converted(model, dtype=np.float32):
    if isinstance(model, LGBMClassifier):
        return convert_lightgbm(model, initial_types=[("input", FloatTensorType([None, 4]))])
    return to_onnx(model, WHOLE[:1].to_numpy(dtype))


def as_onnx(proto):
    model, rows = read_foreign(proto.SerializeToString()), GAPPY.to_numpy()
    wrapped = wrap(model, Interface(NAMES, model.classes, [], [0.0] * 4, {}), rows)[0]
    return Scorer(wrapped, "cpu").answers(rows)


def as_teacher(model):
    return ask_teacher(model, GAPPY).probabilities


def assert_reads(model, rows):
    for found in (as_onnx(converted(model)), as_teacher(model)):
        np.testing.assert_allclose(found, model.predict_proba(rows), atol=0.005)


def boosters():
    return [
        ensemble.HistGradientBoostingClassifier(max_iter=5),
        LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1),
    ]


@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True, random_state=0),
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        ensemble.ExtraTreesClassifier(5, random_state=0),
        ensemble.RandomForestClassifier(5, max_depth=3, random_state=0),
        ensemble.GradientBoostingClassifier(n_estimators=3, random_state=0),
        *boosters(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_that_never_met_a_gap_gets_the_median(model):
    assert_reads(model.fit(WHOLE, LABELS), FILLED)


@pytest.mark.parametrize("model", boosters(), ids=lambda model: type(model).__name__)
def test_gaps_stay_only_in_the_columns_where_they_were_learnt(model):
    assert_reads(model.fit(TELLING, LABELS), FILLED.assign(a=GAPPY["a"]))


def test_a_pipeline_that_fills_gaps_does_so_itself():
    model = make_pipeline(SimpleImputer(strategy="constant", fill_value=19), LogisticRegression(max_iter=300))
    assert_reads(model.fit(WHOLE, LABELS), GAPPY)


def test_a_person_can_say_that_it_has_learnt_them():
    model = LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(WHOLE, LABELS)
    helper.set_model_props(proto := converted(model), {"learnt_gaps": "true"})
    model.learnt_gaps = True
    for found in (as_onnx(proto), as_teacher(model)):
        np.testing.assert_allclose(found, model.predict_proba(GAPPY), atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("labels", [LABELS, LABELS // 2], ids=["three", "two"])
@pytest.mark.parametrize("kind", [LinearDiscriminantAnalysis, LogisticRegression])
def test_a_linear_model_gives_the_probabilities_that_it_did_in_python(kind, labels, dtype):
    model = make_pipeline(StandardScaler(), kind()).fit(WHOLE, labels)
    np.testing.assert_allclose(as_onnx(converted(model, dtype)), model.predict_proba(FILLED), atol=1e-4)


def test_a_graph_that_scores_otherwise_once_it_is_wrapped_is_refused():
    """This one adds noise to its readings, so no two runs agree."""
    model = converted(LogisticRegression(max_iter=300).fit(WHOLE, LABELS))
    model.graph.node[0].input[0] = "noisy"
    model.graph.node.insert(0, helper.make_node("Add", ["X", "noise"], ["noisy"]))
    model.graph.node.insert(0, helper.make_node("RandomNormalLike", ["X"], ["noise"], seed=1.0))
    with pytest.raises(ModelError, match="answers that change by"):
        as_onnx(model)


def test_a_day_with_another_mix_of_classes_does_not_make_a_booster_seem_to_know_gaps():
    model = ensemble.HistGradientBoostingClassifier(max_iter=5).fit(WHOLE, LABELS)
    foreign = read_foreign(converted(model).SerializeToString())
    mostly_one = GAPPY[(LABELS == 0) | (np.arange(301) % 8 == 0)].to_numpy()
    assert list(wrap(foreign, Interface(NAMES, foreign.classes, [], [0.0] * 4, {}), mostly_one)[1]) == NAMES
