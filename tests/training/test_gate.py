"""The gate's checks, on evidence written by hand."""

import numpy as np
import pytest

from fdesl_tasks.model.quality import Quality
from fdesl_tasks.training.gate import examine
from fdesl_tasks.training.trials import EstimatedTrial, GateEvidence, Trial


def classes(**counts):
    return np.repeat(list(counts), list(counts.values()))


EVEN, UNEVEN = classes(a=100, b=100), classes(a=480, b=20)
ONLY_A = classes(a=500)


def wrong(a=0, b=0, labels=EVEN):
    """The labels, with so many of each class mistaken for the other."""
    found = labels.copy()
    found[:a], found[len(found) - b :] = "b", "a"
    return found


def estimated(candidate, differing):
    """Against a live model that has fallen from 98% to 70%."""
    return EstimatedTrial(*(Quality(value, (0, 1)) for value in (candidate, 0.7, 0.98)), differing)


def refusals(**evidence):
    found = GateEvidence(**{"classes": ("a", "b"), "taught": Trial(EVEN, EVEN)} | evidence)
    return " ".join(check.reason for check in examine(found, tolerance=0.02) if not check.passed)


def test_a_candidate_that_predicts_one_class_has_collapsed_however_uneven_the_labels():
    assert not refusals()
    assert not refusals(taught=Trial(UNEVEN, wrong(0, 10, UNEVEN)))
    assert "collapsed" in refusals(taught=Trial(EVEN, classes(a=199, b=1)))
    assert "collapsed" in refusals(taught=Trial(UNEVEN, ONLY_A))


@pytest.mark.parametrize(("errors", "refused"), [(0, False), (12, False), (25, True)])
def test_on_held_out_labels_it_may_lose_only_by_tolerance_and_chance(errors, refused):
    assert bool(refusals(held_out=Trial(EVEN, wrong(errors, errors), wrong(10, 10)))) == refused


def test_it_may_trade_accuracy_for_a_rare_class_and_not_the_other_way_round():
    finds_it = wrong(45, 2, UNEVEN)
    assert not refusals(held_out=Trial(UNEVEN, finds_it, ONLY_A))
    assert "Of 20 held-out labels of b it finds 0%" in refusals(held_out=Trial(UNEVEN, ONLY_A, finds_it))


def test_it_must_keep_the_classes_in_use_unless_labels_clearly_favour_it():
    live = classes(a=100, b=92, c=8)
    assert "no labels of c" in refusals(live_today=live)
    assert not refusals(live_today=live, held_out=Trial(EVEN, EVEN, live))


def test_labels_that_contradict_the_live_model_are_not_trusted():
    assert not refusals(live_on_labels=(EVEN, wrong(20, 20)))
    assert not refusals(live_on_labels=(UNEVEN, ONLY_A))
    assert "agrees with 0% of its labels" in refusals(live_on_labels=(EVEN, EVEN[::-1]))


def test_in_the_overlap_it_must_beat_guessing_and_come_near_the_live_model():
    assert not refusals(overlap=Trial(EVEN, wrong(10, 10), EVEN))
    assert "guessing gives 50%" in refusals(overlap=Trial(EVEN, wrong(50, 50)))
    assert "In cross-validation" in refusals(overlap=Trial(EVEN, EVEN), agreement=0.52)
    assert "30.0 points behind" in refusals(overlap=Trial(EVEN, wrong(30, 30), EVEN))


def test_with_a_common_class_of_96_percent_the_overlap_is_judged_by_class():
    assert not refusals(overlap=Trial(UNEVEN, wrong(50, 5, UNEVEN)), agreement=0.88)
    assert "guessing gives 50%" in refusals(overlap=Trial(UNEVEN, ONLY_A))


def test_a_candidate_that_is_not_needed_must_be_better():
    assert not refusals(challenge=Trial(EVEN, wrong(5, 5), wrong(25, 25)))
    assert "not shown to be better" in refusals(challenge=Trial(EVEN, wrong(5, 5), wrong(6, 6)))


def test_without_labels_it_must_recover_half_the_loss_and_change_something():
    assert not refusals(challenge=estimated(0.9, differing=0.2))
    assert "80% and 70%" in refusals(challenge=estimated(0.8, differing=0.2))
    assert "differ on 1%" in refusals(challenge=estimated(0.98, differing=0.01))
