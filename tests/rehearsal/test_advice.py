import numpy as np
import pytest

from fdesl_tasks.rehearsal.advice import advise, answers, conclude, enough, on_estimate, on_overlap
from fdesl_tasks.rehearsal.findings import (
    EstimateCalibration,
    Findings,
    OverlapLength,
    OverlapTrial,
    Period,
    Stage,
)
from fdesl_tasks.rehearsal.grading import grade, is_by_chance
from fdesl_tasks.rehearsal.page import rehearsal_page
from fdesl_tasks.rehearsal.rehearsing import leads
from tests.monitoring.test_pages import soup

SCENARIOS = "guess", "unchanged", "do_nothing", "carried", "carried_with_labels", "fully_labelled"


def graded(accuracy, rows=2000, seed=0):
    labels = np.array(["a", "b"] * (rows // 2))
    return grade(
        labels, np.where(np.random.default_rng(seed).permutation(rows) < accuracy * rows, labels, "c")
    )


def rehearsed(figures, rows=2000, shorter=(), uncovered=0, **others):
    """`shorter` are the accuracies after less overlap, of which the first few are `uncovered`."""
    found = {
        name: graded(share, rows, seed)
        for seed, (name, share) in enumerate(zip(SCENARIOS, figures, strict=True))
    }
    stage = {"labelled_rows": 0, "first": None, "last": None, "days": None}
    trials = [
        OverlapTrial(**stage, rows=100 * 2**at, accuracy=share, uncovered_classes=("b",) * (at < uncovered))
        for at, share in enumerate([*(shorter or [0.1]), figures[3]])
    ]
    estimate = EstimateCalibration(accuracy=0.8, interval=(0.7, 0.9), doubts=(), measured=0.8, honest=True)
    findings = Findings(
        source="h.csv",
        retire=("A", "B"),
        add=("C",),
        kept=(),
        stages={"overlap": Stage(**stage, rows=trials[-1].rows)},
        scenarios={name: each.figures for name, each in found.items()},
        leads=leads(found, "accuracy"),
        has_happened=False,
        labels_asked=50,
        measure="accuracy",
        overlap=OverlapLength(trials=trials, enough=enough(trials, "accuracy")),
        estimate=estimate,
        periods=[Period(rows=rows, first=None, accuracy={"carried": 0.8}, estimate=estimate)],
        notes=(),
    )
    return conclude(Findings.model_validate_json(findings.replace(**others).model_dump_json()))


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
    found = rehearsed(figures, rows)
    assert (found.verdict, advice in found.advice) == (verdict, True)


@pytest.mark.parametrize(
    ("figures", "can_go", "labels", "tone"),
    [
        ((0.5, 0.9, 0.5, 0.89, 0.9, 0.9), "Yes. Accuracy goes from 90% to 89%.", "No.", "good"),
        ((0.5, 0.9, 0.5, 0.85, 0.9, 0.9), "Yes, at a cost.", "A few would help.", "late"),
        ((0.5, 0.9, 0.5, 0.7, 0.7, 0.7), "No. Accuracy goes from 90% to 70%.", "No.", "bad"),
        ((0.5, 0.9, 0.5, 0.4, 0.89, 0.9), "Yes.", "Yes.", "good"),
        ((0.5, 0.9, 0.3, 0.45, 0.5, 0.8), "No.", "Yes, and more than a few.", "bad"),
        ((0.5, 0.5, 0.4, 0.5, 0.5, 0.51), "This history cannot tell.", "No.", "no_data"),
    ],
)
def test_both_questions_get_an_answer_and_keep_has_another_colour_than_can_go(figures, can_go, labels, tone):
    said, banner = answers(found := rehearsed(figures)), soup(rehearsal_page(found)).select_one("#advice")
    assert said["Can A and B go?"].startswith(can_go)
    assert said["Will I need labels?"].startswith(labels)
    assert (tone in banner["class"], all(answer in banner.text for answer in said.values())) == (True, True)


def test_the_headline_gives_the_figure_of_the_overlap_that_is_advised():
    found = rehearsed((0.5, 0.95, 0.5, 0.7, 0.7, 0.7), shorter=(0.6, 0.83, 0.72))
    assert on_overlap(found) == "Plan for 200 rows: no longer one did 2 points better."
    assert "costs up to 25 points" in found.advice
    assert "83% after 200 rows of overlap (70% after all 800)" in found.advice


def test_a_peak_that_is_not_advised_is_explained():
    found = rehearsed((0.5, 0.9, 0.5, 0.85, 0.85, 0.9), shorter=(0.6, 0.9, 0.85), uncovered=2)
    assert on_overlap(found).startswith("Plan for 400 rows")
    assert "200 rows did best, with 90% against 85%, but they hold under 20 rows" in on_overlap(found)


def test_an_estimate_that_misses_most_periods_is_not_called_honest():
    assert [is_by_chance(misses, 10) for misses in (1, 3, 4, 8)] == [True, True, False, False]
    found = rehearsed((0.5, 0.9, 0.5, 0.85, 0.9, 0.9))
    assert on_estimate(found.replace(estimate=found.estimate.replace(honest=False))).startswith(
        "Right on average"
    )


def test_the_advice_says_when_plain_accuracy_is_below_guessing():
    found = rehearsed((0.5, 0.9, 0.5, 0.86, 0.86, 0.9))
    scenarios = found.scenarios | {"guess": found.scenarios["guess"].replace(accuracy=0.927)}
    uneven = found.replace(measure="balanced_accuracy", scenarios=scenarios, overlap=None)
    assert advise(uneven).endswith("Its plain accuracy, 86.0%, is below guessing's 92.7%.")
