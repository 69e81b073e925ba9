"""Carrying the user's own classifier across, with no labelled rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import EDMClassifier, load_model
from fdesl_tasks.model.export import check_parity
from tests.learning.streams import BRIEF, CLASSES, NEW, OLD, accuracy, draw, evolution, facts

STAGES, TRUTH = evolution()
BOTH, CURRENT = STAGES["evolving"], STAGES["current"]
LINEAR = LogisticRegression().fit(STAGES["previous"], STAGES["labels"])


def carry(teacher, evolving=BOTH, current=CURRENT, **options):
    return EDMClassifier(preset=BRIEF, random_state=0).fit_from(
        teacher, evolving=evolving, current=current, **options
    )


def test_gradient_boosting_is_carried_across_and_saved_without_it():
    teacher = HistGradientBoostingClassifier(max_iter=20).fit(STAGES["previous"], STAGES["labels"])
    model = load_model(carry(teacher).to_bytes())
    assert (list(model.classes_), list(model.feature_names_in_)) == (list(CLASSES), NEW)
    assert accuracy(model, CURRENT, TRUTH) > 0.95
    assert model.summary()["teacher"]["kind"] == "HistGradientBoostingClassifier"
    assert check_parity(model.to_onnx_bytes(), CURRENT, model.predict_proba(CURRENT)) < 1e-5


def test_the_teacher_is_not_taken_for_perfect():
    """A sixth of the labels follow from nothing, so no model can pass 89%, however well it copies."""
    rng = np.random.default_rng(0)

    def blurred(labels):
        return np.where(rng.random(len(labels)) < 1 / 6, rng.choice(CLASSES, len(labels)), labels)

    teacher = LogisticRegression().fit(STAGES["previous"], blurred(STAGES["labels"]))
    model, truth = carry(teacher), blurred(TRUTH)
    low, high = model.accuracy_interval_
    assert low <= accuracy(model, CURRENT, truth) <= high
    assert model.estimate(CURRENT).accuracy == pytest.approx(accuracy(model, CURRENT, truth), abs=0.08)
    assert model.estimated_accuracy_ < 0.9


def test_a_pipeline_that_reads_words_and_refuses_gaps_is_carried_from_polars_frames():
    def with_shift(rows):
        return rows.assign(shift=np.resize(["early", "late"], len(rows)))

    encoder = make_column_transformer((OneHotEncoder(), ["shift"]), remainder="passthrough")
    teacher = make_pipeline(encoder, LogisticRegression()).fit(
        with_shift(STAGES["previous"]), STAGES["labels"]
    )
    both = with_shift(BOTH)
    both.loc[:4, ["old_0", "shift"]] = None
    both.loc[90:, [*OLD, "shift"]] = None

    model = carry(teacher, pl.from_pandas(both), None)

    assert list(model.feature_names_in_) == NEW
    assert accuracy(model, CURRENT, TRUTH) > 0.9
    assert facts(model)["teacher"]["rows"] == 90


def test_a_class_that_the_overlap_lacks_keeps_its_column_and_labels_can_teach_it():
    model = carry(LINEAR, draw(2, 100, OLD + NEW, mix=(0, 1, 1))[0], CURRENT[TRUTH != "dock"])
    assert list(model.classes_) == list(CLASSES)
    assert facts(model)["teacher"]["missing_classes"] == ["dock"]
    assert accuracy(model, CURRENT[TRUTH != "dock"], TRUTH[TRUTH != "dock"]) > 0.95
    assert set(model.overlap_labels_) == set(model.staged_predictions().iloc[:, -1]) == {"gate", "shelf"}
    assert model.estimate(CURRENT[TRUTH != "dock"]).balanced_accuracy > 0.8
    assert accuracy(model.refine(CURRENT[:40], TRUTH[:40], current=CURRENT), CURRENT, TRUTH) > 0.9


class Rule:
    """The least that `fit_from` takes, with names as LightGBM spells them."""

    feature_names_in_ = OLD

    def predict_proba(self, rows):
        return LINEAR.predict_proba(pd.DataFrame(rows.to_numpy(), columns=OLD)).tolist()


@pytest.fixture(scope="module")
def from_a_rule():
    return carry(Rule(), BOTH.rename(columns={"old_1": "old 1"}), teacher_accuracy=0.7)


def test_anything_with_the_two_attributes_will_do(from_a_rule):
    assert accuracy(from_a_rule, CURRENT, np.searchsorted(CLASSES, TRUTH)) > 0.95


def test_a_known_accuracy_of_the_teacher_is_used(from_a_rule):
    assert 0.6 < from_a_rule.estimated_accuracy_ <= 0.7
    assert facts(from_a_rule)["teacher"]["estimated_accuracy"] == 0.7
    with pytest.raises(TrainingError, match="teacher_accuracy must be"):
        carry(LINEAR, teacher_accuracy=85)


@pytest.mark.parametrize(
    ("teacher", "evolving", "message"),
    [
        ("model.pkl", BOTH, "never loads a model from a file"),
        (LinearSVC(), BOTH, "with predict_proba"),
        (LogisticRegression(), BOTH, "is not fitted, or was fitted on an array"),
        (LINEAR, BOTH.drop(columns="old_2"), "evolving lacks the model's old_2"),
        (LINEAR, BOTH.assign(old_2="loud"), "cannot classify the rows of evolving"),
        (LINEAR, BOTH[:10], "Too little overlap"),
        (LINEAR, BOTH[:0], "No row of evolving"),
        (LINEAR, draw(2, 50, OLD + NEW, mix=(1, 0, 0))[0], "gives every row of the overlap the class 'dock'"),
    ],
)
def test_what_cannot_be_carried_is_refused_with_the_cause(teacher, evolving, message):
    with pytest.raises(TrainingError, match=message):
        carry(teacher, evolving)
