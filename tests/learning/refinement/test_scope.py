"""Labels change a model, and vouch for it, only in the classes and the regions that they cover."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from fdesl_tasks.learning import SupervisedClassifier
from tests.learning.streams import CLASSES, NEW, accuracy, draw


def noisy(seed, count):
    rows, truth = draw(seed, count, NEW)
    return rows + np.random.default_rng(seed).normal(scale=3, size=rows.shape), truth


@pytest.fixture(scope="module")
def fallible():
    """As good as the noise allows, which leaves it many mistakes."""
    return SupervisedClassifier(random_state=0).fit(*noisy(1, 400))


@pytest.fixture(scope="module")
def day():
    return noisy(2, 3000)


@pytest.mark.parametrize("named", [CLASSES[:1], CLASSES], ids=["of one class", "of all classes"])
@pytest.mark.parametrize("with_current", [True, False])
def test_a_list_of_mistakes_does_no_harm(fallible, day, named, with_current):
    rows, truth = day
    before = fallible.predict(rows)
    wrong = np.flatnonzero((before != truth) & np.isin(truth, named))[:50]
    refined = fallible.refine(rows.iloc[wrong], truth[wrong], current=rows if with_current else None)

    assert len(wrong) == 50
    after = refined.predict(rows)
    assert balanced_accuracy_score(truth, after) >= balanced_accuracy_score(truth, before) - 0.03
    estimate = refined.estimate(rows)
    assert estimate.interval[0] <= np.mean(after == truth) <= estimate.interval[1]


@pytest.fixture(scope="module")
def with_a_rare_class():
    rows, truth = draw(8, 12_000, NEW, mix=(4, 8, 1))
    rows += np.random.default_rng(0).normal(scale=5, size=rows.shape)
    return SupervisedClassifier(random_state=0).fit(rows[-400:], truth[-400:]), rows, truth


def test_a_rare_class_that_has_really_grown_is_learnt(with_a_rare_class):
    carried, rows, truth = with_a_rare_class
    is_grown = (truth == "shelf") & (carried.predict(rows) != truth) | (np.arange(len(truth)) % 50 == 0)
    rows, truth = rows[is_grown], truth[is_grown]
    refined = carried.refine(rows[:50], truth[:50], current=rows)
    assert accuracy(refined, rows, truth) > accuracy(carried, rows, truth) + 0.3


def test_mistakes_of_a_rare_class_among_other_labels_do_not_swell_it(with_a_rare_class):
    carried, rows, truth = with_a_rare_class
    missed = np.flatnonzero((truth == "shelf") & (carried.predict(rows) == "dock"))[:50]
    chosen = np.union1d(missed, np.arange(30))
    refined = carried.refine(rows.iloc[chosen], truth[chosen], current=rows)

    assert len(missed) == 50
    before, after = carried.predict(rows), refined.predict(rows)
    assert balanced_accuracy_score(truth, after) >= balanced_accuracy_score(truth, before) - 0.03
    assert np.mean(after == "shelf") < 0.2  # it is 62% of the labels, and 8% of the rows


def test_a_quiet_day_s_labels_leave_the_other_classes_their_rows(fallible, day):
    rows, truth = day
    quiet = rows[truth == "dock"]
    refined = fallible.refine(quiet.iloc[fallible.rows_to_label(quiet, 50)], ["dock"] * 50, current=quiet)
    assert accuracy(refined, *day) >= accuracy(fallible, *day) - 0.03


def test_a_refined_model_doubts_what_the_carried_one_does(supervised):
    rows, truth = draw(4, 400, NEW)
    refined = supervised.refine(rows[:50], truth[:50], current=rows)
    assert not refined.estimate(draw(5, 400, NEW)[0]).doubts

    shifted = [rows.assign(**{name: rows[name] + 4 * rows[name].std()}) for name in NEW]
    doubted = [one for one in shifted if supervised.estimate(one).doubts]
    assert doubted
    assert all(refined.estimate(one).doubts for one in doubted)


def test_labels_that_refuted_a_model_vouch_for_no_rows_far_from_them():
    rows, truth = draw(6, 400, NEW)
    misled = SupervisedClassifier(random_state=0).fit(rows, np.roll(CLASSES, 1)[CLASSES.searchsorted(truth)])
    refined = misled.refine(rows[:50], truth[:50], current=rows)
    assert refined.estimate(rows).accuracy > 0.9

    far = draw(7, 400, NEW, drift=4)
    estimate = refined.estimate(far[0])
    assert estimate.doubts
    assert estimate.interval[0] <= accuracy(refined, *far) < 0.7
    assert estimate.balanced_accuracy < 0.7
