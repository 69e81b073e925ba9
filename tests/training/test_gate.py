"""The gate's checks, on evidence written by hand."""

import numpy as np
import pytest

from fdesl_tasks.training.gate import GateEvidence, HeldOutComparison, OverlapEvidence, examine


def classes(**counts):
    return np.repeat(list(counts), list(counts.values()))


EVEN = classes(a=100, b=100)


def wrong_on(count, labels=EVEN):
    """The labels with so many of them swapped, half from each end."""
    found = labels.copy()
    found[: count // 2], found[len(found) - count // 2 :] = "b", "a"
    return found


def refusals(**evidence):
    found = GateEvidence(**{"classes": ("a", "b"), "labels": EVEN, "predictions": EVEN} | evidence)
    return " ".join(check.reason for check in examine(found, tolerance=0.02) if not check.passed)


def test_a_candidate_that_predicts_one_class_has_collapsed():
    assert not refusals()
    assert "collapsed" in refusals(predictions=classes(a=199, b=1))


@pytest.mark.parametrize(("errors", "refused"), [(0, False), (24, False), (50, True)])
def test_on_held_out_labels_it_may_lose_only_by_tolerance_and_chance(errors, refused):
    assert bool(refusals(held_out=HeldOutComparison(EVEN, wrong_on(errors), wrong_on(20)))) == refused


def test_it_must_keep_the_classes_in_use_unless_labels_clearly_favour_it():
    live = classes(a=90, b=90, c=20)
    assert "no labels of c" in refusals(live_today=live)
    assert not refusals(live_today=live, held_out=HeldOutComparison(EVEN, EVEN, live))


def test_labels_that_contradict_the_live_model_are_not_trusted():
    assert not refusals(live_on_labels=wrong_on(40))
    assert "agrees with 0% of its labels" in refusals(live_on_labels=EVEN[::-1])


def test_in_the_overlap_it_must_beat_guessing_and_come_near_the_live_model():
    assert not refusals(overlap=OverlapEvidence(EVEN, 0.9, EVEN))
    assert "guessing gives 50%" in refusals(overlap=OverlapEvidence(EVEN, 0.52, None))
    assert "the live model on 100%" in refusals(overlap=OverlapEvidence(EVEN, 0.7, EVEN))
