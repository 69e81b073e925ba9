import numpy as np
import pytest

from fdesl_tasks.model.quality import balanced_accuracy, measure

LABELS, PREDICTIONS = np.array(list("aaaab")), np.array(list("aaacb"))


def test_each_class_has_its_share_recall_and_precision():
    accuracy, per_class = measure(LABELS, PREDICTIONS)
    assert per_class == {"a": (0.8, 0.75, 1.0), "b": (0.2, 1.0, 1.0), "c": (0.0, None, 0.0)}
    assert (accuracy, balanced_accuracy(per_class)) == (0.8, 0.875)


def test_a_row_counts_by_its_weight():
    assert measure(LABELS, PREDICTIONS, np.array([1, 1, 1, 6, 1.0]))[0] == pytest.approx(0.4)
