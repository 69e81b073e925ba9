import numpy as np
import pytest

from fdesl_tasks.model.quality import Quality
from fdesl_tasks.model.target import CLASSES

LABELS, PREDICTIONS = np.array(list("aaaab")), np.array(list("aaacb"))


def test_each_class_has_its_share_recall_and_precision():
    quality = CLASSES.measure(LABELS, PREDICTIONS)
    assert quality.per_class == {"a": (0.8, 0.75, 1.0), "b": (0.2, 1.0, 1.0), "c": (0.0, None, 0.0)}
    assert (quality.value, quality.balanced, quality.labels) == (0.8, 0.875, 5)


def test_a_row_counts_by_its_weight():
    assert CLASSES.measure(LABELS, PREDICTIONS, np.array([1, 1, 1, 6, 1.0])).value == pytest.approx(0.4)


def test_a_measurements_interval_narrows_with_its_labels():
    few, many = (CLASSES.measure(np.tile(LABELS, n), np.tile(PREDICTIONS, n)).interval for n in (5, 80))
    assert (few, many) == (pytest.approx((0.6, 1.0)), pytest.approx((0.75, 0.85)))


def test_an_estimates_intervals_hold_wherever_the_errors_lie():
    """The estimate has the recalls the wrong way round."""
    truth = CLASSES.measure(np.repeat(["high", "low"], [80, 70]), np.repeat(["high", "low"], [68, 82]))
    said = CLASSES.measure(np.repeat(["high", "low"], [60, 90]), np.repeat(["high", "low"], [68, 82]))
    assert truth.per_class["high"].recall < truth.per_class["low"].recall
    assert said.per_class["high"].recall > said.per_class["low"].recall
    estimate = Quality(said.value, (0.9, 1), said.per_class)
    for name, found in estimate.class_intervals.items():
        assert 0.75 < found.recall[0] <= truth.per_class[name].recall <= found.recall[1]
        assert 0.75 < found.precision[0] <= truth.per_class[name].precision <= found.precision[1]
        assert 0.3 < found.share[0] <= truth.per_class[name].share <= found.share[1] < 0.7
    assert estimate.weakest is None


def test_a_class_is_weakest_only_once_enough_labels_show_it():
    few, many = (CLASSES.measure(np.tile(LABELS, n), np.tile(PREDICTIONS, n)) for n in (5, 80))
    assert (few.weakest, many.weakest) == (None, "a")
