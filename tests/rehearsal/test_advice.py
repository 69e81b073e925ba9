import numpy as np
import pytest

from fdesl_tasks.model.quality import Quality
from fdesl_tasks.rehearsal.advice import advise, judge
from fdesl_tasks.rehearsal.change import PlannedChange
from fdesl_tasks.rehearsal.grading import grade

SCENARIOS = "guess", "unchanged", "do_nothing", "carried", "carried_with_labels", "fully_labelled"


def graded(accuracy, rows=2000, seed=0):
    labels = np.array(["a", "b"] * (rows // 2))
    return grade(
        labels, np.where(np.random.default_rng(seed).permutation(rows) < accuracy * rows, labels, "c")
    )


def test_each_class_is_measured():
    found = grade(np.array([*"aaab"] * 25), np.array([*"aabb"] * 25)).figures
    assert (found.accuracy, found.balanced_accuracy) == (0.75, 0.8333)
    assert (found.per_class["a"].recall, found.per_class["b"].precision) == (0.6667, 0.5)
    assert found.per_class["b"].recall_interval == pytest.approx((25 / (25 + 1.645**2), 1), abs=1e-3)


def test_intervals_hold_when_errors_come_in_runs():
    """Wilson's interval for independent rows would hold about one time in five here."""
    rng, labels = np.random.default_rng(0), np.array(["a"] * 2000)
    runs = (np.repeat(rng.random(50) < 0.8, 40) for _ in range(100))
    intervals = [grade(labels, np.where(is_right, "a", "b")).figures.interval for is_right in runs]
    assert 80 <= sum(low <= 0.8 <= high for low, high in intervals) <= 97


@pytest.mark.parametrize(
    ("figures", "rows", "verdict", "advice"),
    [
        (
            (0.5, 0.9, 0.5, 0.89, 0.9, 0.9),
            2000,
            "helps",
            "A and B can go: where doing nothing gives 50% accuracy, fdesl gives 89%.",
        ),
        (
            (0.5, 0.9, 0.4, 0.85, 0.9, 0.9),
            2000,
            "helps",
            "cost of 5 points: where guessing gives 50% accuracy, fdesl gives 85%, and 90% with 50 labels",
        ),
        (
            (0.5, 0.9, 0.5, 0.7, 0.7, 0.7),
            2000,
            "helps",
            "Keep A and B if you can, as the change costs 20 points",
        ),
        ((0.5, 0.9, 0.9, 0.9, 0.9, 0.9), 2000, "not_needed", "A and B can go, and fdesl would not help"),
        ((0.5, 0.9, 0.5, 0.4, 0.85, 0.9), 2000, "needs_labels", "only if you label 50 rows"),
        ((0.5, 0.9, 0.6, 0.65, 0.65, 0.7), 40, "unclear", "may be chance"),
        (
            (0.5, 0.9, 0.3, 0.45, 0.5, 0.8),
            2000,
            "does_not_help",
            "fdesl would not help: where guessing gives 50% accuracy, it gives 45%",
        ),
        (
            (0.5, 0.5, 0.4, 0.5, 0.5, 0.51),
            2000,
            "no_signal",
            "fdesl would not help: with or without the change",
        ),
    ],
)
def test_the_advice_follows_the_figures(figures, rows, verdict, advice):
    found = {
        name: graded(share, rows, seed)
        for seed, (name, share) in enumerate(zip(SCENARIOS, figures, strict=True))
    }
    assert judge(found, "accuracy") == verdict
    assert advice in advise(
        verdict, PlannedChange(("A", "B"), ("C",), (), ()), found, "accuracy", 50, Quality(1, (1, 1))
    )
