"""What labels do to a fitted model."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import SupervisedClassifier, load_model, tuning
from fdesl_tasks.learning.estimation import load_estimator
from fdesl_tasks.model.export import check_parity
from tests.learning.streams import CLASSES, NEW, accuracy, draw

SWAPPED = {"dock": "gate", "gate": "dock", "shelf": "shelf"}
LONG_DAY = draw(26, 2000, NEW, drift=0.3)


@pytest.fixture(scope="module")
def misled():
    """Confident, and wrong about two classes of three."""
    rows, labels = draw(1, 200, NEW)
    return SupervisedClassifier(random_state=0).fit(rows, [SWAPPED[label] for label in labels])


@pytest.fixture(scope="module")
def day():
    return draw(20, 400, NEW, drift=0.3)


@pytest.fixture(scope="module")
def later():
    return draw(21, 600, NEW, drift=0.3)


def asked(model, day, count):
    rows, truth = day
    chosen = model.rows_to_label(rows, count)
    return model.refine(rows.iloc[chosen], truth[chosen], current=rows)


def with_a_ramp(seed, rows):
    """Gives rows of which the last fifth are of a class that no model knows."""
    readings, truth = draw(seed, rows, NEW)
    is_ramp = np.arange(rows) >= 0.8 * rows
    readings[is_ramp] = draw(seed + 1, is_ramp.sum(), NEW, mix=(1, 0, 0), drift=5)[0].to_numpy()
    return readings, np.where(is_ramp, "a ramp", truth)


@pytest.fixture(scope="module")
def corrected(misled):
    """Refined by the first so many labels of one day."""
    rows, truth = LONG_DAY
    return cache(lambda count: misled.refine(rows[:count], truth[:count], current=rows))


def test_labels_correct_a_misled_model_and_say_what_they_bought(misled, day, later):
    blob = misled.to_bytes()
    refined = asked(misled, day, 50)

    before, after = accuracy(misled, *later), accuracy(refined, *later)
    assert before < 0.4
    assert after > 0.95
    facts = json.loads(json.dumps(refined.summary()))["refinement"]
    assert facts["labels"] == 50
    assert facts["accuracy_before"] == pytest.approx(before, abs=0.15)
    assert facts["accuracy_after"] == refined.estimated_accuracy_ == pytest.approx(after, abs=0.05)
    assert type(refined) is SupervisedClassifier
    assert misled.to_bytes() == blob


@pytest.mark.parametrize("count", [1, 2, 5, 20, 400])
def test_a_sound_model_comes_to_no_harm(adapted, day, later, count):
    refined = asked(adapted, day, count)
    assert list(refined.classes_) == list(CLASSES)
    assert accuracy(refined, *later) >= accuracy(adapted, *later) - 0.01


def test_one_wrong_label_changes_next_to_nothing(adapted, day, later):
    rows, truth = day
    dock = rows[truth == "dock"][:1]
    for current in (rows, None):
        refined = adapted.refine(dock, ["gate"], current=current)
        assert np.mean(refined.predict(later[0]) == adapted.predict(later[0])) > 0.98


def test_a_tenth_of_wrong_labels_is_borne(adapted, misled, day, later):
    rows, truth = day
    labels = truth[:50].copy()
    labels[::10] = np.where(labels[::10] == "shelf", "dock", "shelf")
    assert (
        accuracy(adapted.refine(rows[:50], labels, current=rows), *later) >= accuracy(adapted, *later) - 0.02
    )
    assert accuracy(misled.refine(rows[:50], labels, current=rows), *later) > 0.9


def test_no_row_judges_itself(adapted, day):
    rows, _ = day
    noise = np.random.default_rng(0).choice(CLASSES, 60)
    refined = adapted.refine(pd.concat([rows[:60]] * 3), np.tile(noise, 3), current=rows)
    assert refined.estimated_accuracy_ < 0.5


@pytest.mark.parametrize("named", [["dock"], ["dock", "gate"]])
@pytest.mark.parametrize("with_current", [True, False])
def test_classes_that_the_labels_leave_out_keep_their_rows(adapted, day, later, named, with_current):
    rows, truth = day
    some = np.flatnonzero(np.isin(truth, named))[:40]
    refined = adapted.refine(rows.iloc[some], truth[some], current=rows if with_current else None)

    others = ~np.isin(later[1], named)
    left_out = later[0][others], later[1][others]
    assert accuracy(refined, *left_out) >= accuracy(adapted, *left_out)
    assert refined.summary()["refinement"]["untouched_classes"] == sorted(set(CLASSES) - set(named))


def test_a_class_that_is_predicted_but_gone_gives_up_its_rows(misled):
    rows, truth = draw(22, 400, NEW, mix=(1, 0, 1))
    assert accuracy(misled, rows, truth) < 0.6
    assert accuracy(asked(misled, (rows, truth), 30), rows, truth) > 0.95


@pytest.mark.parametrize("labelled", [slice(None, None, 8), slice(-12, None)], ids=["mixed", "only the new"])
def test_a_new_class_is_learnt_beside_the_old_ones(adapted, labelled):
    rows, truth = with_a_ramp(23, 400)
    refined = adapted.refine(rows[labelled], truth[labelled], current=rows)

    assert list(refined.classes_) == ["a ramp", *CLASSES]
    assert refined.summary()["refinement"]["new_classes"] == ["a ramp"]
    rows, truth = with_a_ramp(25, 600)
    assert pd.Series(refined.predict(rows) == truth).groupby(truth).mean().min() > 0.9
    np.testing.assert_array_equal(load_model(refined.to_bytes()).overlap_labels_, adapted.overlap_labels_)
    assert check_parity(refined.to_onnx_bytes(), rows, refined.predict_proba(rows)) < 1e-4


def test_the_interval_holds_and_narrows_until_more_labels_are_not_worth_it(corrected, later):
    models = [corrected(count) for count in (10, 50, 1001)]

    estimates = [model.estimate(later[0]) for model in models]
    for intervals in ([model.accuracy_interval_ for model in models], [one.interval for one in estimates]):
        assert np.all(np.diff(np.diff(intervals).ravel()) < 0)
    for model, estimate in zip(models[1:], estimates[1:], strict=True):
        assert estimate.interval[0] <= accuracy(model, *later) <= estimate.interval[1]
    helps = [model.summary()["refinement"]["more_would_help"] for model in models]
    assert helps[::2] == [True, False]


def test_hard_rows_are_not_taken_for_a_random_sample(adapted):
    rows, truth = draw(27, 3000, NEW)
    rows += np.random.default_rng(0).normal(scale=1.5, size=rows.shape)
    hard = np.argsort(adapted.predict_proba(rows).max(axis=1))[:1000:10]
    refined = adapted.refine(rows.iloc[hard], truth[hard], current=rows)

    actual = accuracy(adapted, rows, truth)
    counted = accuracy(adapted, rows.iloc[hard], truth[hard])
    assert abs(refined.summary()["refinement"]["accuracy_before"] - actual) < (actual - counted) / 2


def test_refining_again_pools_the_labels_and_counts_each_row_once(corrected):
    rows, truth = LONG_DAY
    second = load_model(corrected(10).to_bytes()).refine(rows[5:50], truth[5:50], current=rows)
    assert second.to_bytes() == corrected(50).to_bytes()


@pytest.mark.parametrize("count", [1, 50, 1001])  # The last are thinned for the estimate.
def test_saved_and_exported_models_score_and_estimate_alike(corrected, later, count):
    refined = corrected(count)
    awkward = later[0].mask(np.random.default_rng(0).random(later[0].shape) < 0.2)
    awkward.iloc[:3] = np.array([[np.nan], [np.inf], [1e30]])
    expected = refined.predict_proba(awkward)

    np.testing.assert_allclose(expected.sum(axis=1), 1, atol=1e-5)
    assert check_parity(refined.to_onnx_bytes(), awkward, expected) < 1e-4
    loaded = load_model(refined.to_bytes())
    np.testing.assert_array_equal(loaded.predict_proba(awkward), expected)
    assert loaded.summary() == refined.summary()
    twin = load_estimator(refined.to_bytes())
    assert twin.estimate(
        awkward[refined.feature_names_in_].to_numpy(np.float32), expected
    ) == refined.estimate(awkward)


def test_the_model_stops_growing_with_the_labels(misled, later, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_ROWS", 1000)
    rows, truth = draw(29, 50_000, NEW)
    some, many = (misled.refine(rows[:count], truth[:count], current=later[0]) for count in (1000, 50_000))
    assert many.summary()["refinement"]["labels"] == 50_000
    assert len(many.to_bytes()) < 1.1 * len(some.to_bytes())
    assert accuracy(many, *later) > 0.95


def test_numbers_stay_numbers(day):
    rows, truth = day[0][:20], day[1][:20]
    codes = np.searchsorted(CLASSES, truth)
    refined = SupervisedClassifier(random_state=0).fit(rows, codes).refine(rows, codes.astype(float))
    assert refined.classes_.tolist() == [0, 1, 2]
    assert refined.classes_.dtype.kind == "i"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows, labels: (rows[:0], labels[:0], None), "at least one labelled row"),
        (lambda rows, labels: (rows, labels[:5], None), "one label for each"),
        (lambda rows, labels: (rows, [None, *labels[1:]], None), "1 of 400 labels are missing"),
        (lambda rows, labels: (rows, [1] * len(rows), None), "Convert the labels"),
        (lambda rows, labels: (rows, rows.index.astype(str), None), "not ids or measurements"),
        (lambda rows, labels: (rows.add_prefix("x"), labels, None), "no readings of the model's columns"),
        (lambda rows, labels: (rows.to_numpy(), labels, None), "must be a pandas frame"),
        (lambda rows, labels: (rows, labels, rows.add_prefix("x")), "current has none of the model's"),
        (lambda rows, labels: (rows[:2], ["a ramp"] * 2, None), "Every label names a new class"),
    ],
)
def test_unusable_labels_are_refused_with_the_cause(adapted, day, spoil, message):
    rows, labels, current = spoil(*day)
    with pytest.raises(TrainingError, match=message):
        adapted.refine(rows, labels, current=current)
