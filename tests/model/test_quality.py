import numpy as np
import pytest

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
