"""The estimators on things that are seen again and again."""

import runpy

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from fdesl_tasks.errors import InputError, TrainingError
from fdesl_tasks.learning import EDMClassifier, SupervisedClassifier, load_model
from tests.packaging.examples import write_examples

pytestmark = pytest.mark.xdist_group("history")

KEYS = {"id_column": "tag", "time_column": "at", "random_state": 0}
OLD, NEW = ["a1", "a2"], ["b1", "b2"]
CENTRES = {"a1": [0, 2, 0], "a2": [0, 0, 2], "b1": [2, 0, 0], "b2": [0, 2, 0]}
ZONES = np.array(["dock", "shelf", "yard"])


def walks(seed, features, tags=4, length=150, stay=25):
    """Tags that rest for about `stay` rows, with readings too noisy to place one row."""
    rng, count = np.random.default_rng(seed), tags * length
    zones = rng.integers(3, size=count)[(rng.random(count) < 1 / stay).cumsum() - 1]
    rows = {
        "tag": np.repeat([f"t{seed}-{n}" for n in range(tags)], length),
        "at": pd.Timestamp("2026-03-01", tz="UTC") + pd.to_timedelta(np.tile(np.arange(length), tags), "s"),
    }
    readings = {name: rng.normal(np.take(CENTRES[name], zones), 1.2) for name in features}
    return pd.DataFrame(rows | readings), ZONES[zones]


def carried(model, **options):
    stages = {"evolving": walks(1, OLD + NEW, **options)[0], "current": walks(2, NEW, **options)[0]}
    previous, labels = walks(0, OLD, **options)
    if model.id_column is None:
        previous, stages = previous[OLD], {k: rows.drop(columns=["tag", "at"]) for k, rows in stages.items()}
    return model.fit(previous, labels, **stages)


@pytest.fixture(scope="module")
def model():
    return carried(EDMClassifier(**KEYS))


@pytest.fixture(scope="module")
def later():
    return walks(3, NEW)


def changes(classes):
    return np.sum(classes[1:] != classes[:-1])


def test_history_lifts_the_accuracy_on_later_rows_and_ends_the_flicker(model, later):
    rows, truth = later
    alone, predicted = carried(EDMClassifier(random_state=0)).predict(rows), model.predict(rows)
    assert np.mean(predicted == truth) > max(0.88, np.mean(alone == truth) + 0.15)
    assert changes(predicted) < 1.5 * changes(truth) < changes(alone) / 4
    assert list(model.feature_names_in_) == NEW


def test_its_probabilities_and_its_estimate_hold(model, later):
    rows, truth = later
    is_right, sureness = model.predict(rows) == truth, model.predict_proba(rows).max(axis=1)
    assert (
        is_right[sureness > np.median(sureness)].mean()
        >= sureness[sureness > np.median(sureness)].mean() - 0.05
    )
    low, high = model.estimate(rows).interval
    assert low <= is_right.mean() <= high


def test_rows_need_not_be_sorted(model, later):
    order = np.random.default_rng(0).permutation(len(later[0]))
    assert model.predict_proba(later[0].iloc[order]) == pytest.approx(
        model.predict_proba(later[0])[order], abs=1e-5
    )


def test_nor_need_the_stages_and_the_overlaps_labels_keep_their_order(model, later):
    (previous, labels), (evolving, truth) = walks(0, OLD), walks(1, OLD + NEW)
    order = np.random.default_rng(0).permutation(len(labels))
    again = clone(model).fit(
        previous.iloc[order], labels[order], evolving=evolving.iloc[order], current=walks(2, NEW)[0]
    )
    assert list(again.predict(later[0])) == list(model.predict(later[0]))
    assert list(again.overlap_labels_) == list(model.overlap_labels_[order])
    assert sorted(order[again.overlap_held_out_]) == list(model.overlap_held_out_)
    assert np.mean(model.overlap_labels_ == truth) > 0.8
    assert 0 < np.sum(np.diff(model.overlap_held_out_) > 1) < 4


def test_stays_agree_with_the_rows(model, later):
    rows = later[0].assign(prediction=model.predict(later[0]))
    stays = model.stays(later[0].sample(frac=1, random_state=0))
    assert list(stays.columns) == ["id", "prediction", "start", "end", "seconds", "confidence"]
    within = rows.merge(stays, left_on="tag", right_on="id").query("start <= at <= end")
    assert len(within) == len(rows)
    assert (within["prediction_x"] == within["prediction_y"]).all()
    assert list(stays["seconds"]) == list((stays["end"] - stays["start"]).dt.total_seconds())
    assert len(stays) < len(rows) / 10


def test_a_short_rare_event_survives():
    def day(seed):
        rows, rng = walks(seed, [], tags=2, length=400)[0], np.random.default_rng(seed)
        is_fall = np.isin(np.arange(800) % 130, (60, 61))
        return rows.assign(shock=rng.normal(6 * is_fall), tilt=rng.normal(size=800)), is_fall

    model, (rows, is_fall) = SupervisedClassifier(**KEYS).fit(*day(0)), day(1)
    assert "history" in model.summary()
    assert list(model.predict(rows)) == list(is_fall)


def test_ids_that_are_seen_once_give_the_model_of_rows_alone():
    once = {"tags": 200, "length": 1}
    timed, alone = (carried(EDMClassifier(**keys), **once) for keys in (KEYS, {"random_state": 0}))
    assert timed.to_onnx_bytes() == alone.to_onnx_bytes()


def test_labels_that_change_with_every_row_leave_history_off():
    assert "history" not in SupervisedClassifier(**KEYS).fit(*walks(0, OLD, stay=1)).summary()


def test_a_supervised_model_uses_history_too_also_beside_words():
    (rows, labels), (later, truth) = (walks(seed, OLD) for seed in (0, 3))
    model = SupervisedClassifier(**KEYS).fit(rows.assign(mode=["auto", "hand"] * 300), labels)
    accuracy = np.mean(model.predict(later.assign(mode="auto")) == truth)
    assert accuracy > 0.9
    assert abs(model.estimated_accuracy_ - accuracy) < 0.06


def test_a_teacher_of_rows_alone_is_carried_across(later):
    previous, labels = walks(0, OLD)
    teacher = LogisticRegression().fit(previous[OLD], labels)
    model = EDMClassifier(**KEYS).fit_from(teacher, evolving=walks(1, OLD + NEW)[0], current=walks(2, NEW)[0])
    assert np.mean(model.predict(later[0]) == later[1]) > 0.75


def test_it_is_saved_and_refined_with_its_history(model, later):
    rows, truth = later
    loaded = load_model(model.to_bytes())
    assert loaded.get_params() == model.get_params()
    assert (loaded.predict_proba(rows) == model.predict_proba(rows)).all()
    asked = loaded.rows_to_label(rows, 40)
    refined = load_model(loaded.refine(rows.iloc[asked], truth[asked], current=rows).to_bytes())
    assert np.mean(refined.predict(rows) == truth) >= np.mean(model.predict(rows) == truth) - 0.01
    assert changes(refined.predict(rows)) < 1.5 * changes(truth)


def test_a_consumer_gets_each_row_alone_or_the_same_answers_by_the_recipe(model, later, tmp_path):
    rows, truth = later[0][:150], later[1][:150]
    rows = rows.assign(at=rows["at"] + pd.to_timedelta(np.arange(150) // 100 * 900, "s"))
    session, features = onnxruntime.InferenceSession(model.to_onnx_bytes()), rows[NEW].to_numpy(np.float32)
    assert [each.name for each in session.get_inputs()] == ["features"]
    alone = session.run(["probabilities"], {"features": features})[0]
    assert session.run(["probabilities"], {"features": features[5:6]})[0][0] == pytest.approx(
        alone[5], abs=1e-5
    )
    assert np.mean(ZONES[alone.argmax(axis=1)] == truth) > 0.55

    write_examples(tmp_path, "follow.py")
    follow, seconds = (
        runpy.run_path(tmp_path / "follow.py")["follow"],
        (rows["at"] - rows["at"][0]).dt.total_seconds(),
    )
    assert follow(session, features, seconds.to_numpy()) == pytest.approx(model.predict_proba(rows), abs=1e-4)


def test_the_papers_preset_judges_each_row_alone():
    model = carried(EDMClassifier(preset="paper", **KEYS), tags=2, length=40)
    assert "history" not in model.summary()
    assert list(model.feature_names_in_) == NEW


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows.drop(columns="tag"), "must have one column 'tag', which `id_column` names"),
        (lambda rows: rows.assign(at="03/01/2026"), "must be timestamps, ISO 8601 text or seconds"),
    ],
)
def test_unusable_ids_and_times_are_refused(model, later, change, words):
    with pytest.raises(InputError, match=words):
        model.predict(change(later[0]))
    with pytest.raises(TrainingError, match=words):
        SupervisedClassifier(**KEYS).fit(change(later[0]), later[1])


@pytest.mark.parametrize("spelled", [lambda at: at.astype(str), lambda at: at.astype(int) // 10**6])
def test_times_may_be_text_or_seconds(model, later, spelled):
    rows = later[0].astype({"at": "datetime64[us, UTC]"})
    assert list(model.predict(rows.assign(at=spelled(rows["at"])))) == list(model.predict(rows))
