"""Nights whose training breaks."""

from contextlib import contextmanager

import pytest

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.monitoring.alerts import alerts_of
from tests.support.site import NEW, OLD, day


@contextmanager
def broken(step="fit"):
    def out_of_memory(*_):
        raise MemoryError("Unable to allocate 9 GiB")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"fdesl_tasks.training.learner.{step}", out_of_memory)
        yield


def put_off(site, number, step="fit"):
    with broken(step), pytest.raises(DayFailedError, match=f"9 GiB.*has scored {day(number)}"):
        site.run(number)


@pytest.mark.parametrize("step", ["fit", "export"])
def test_the_live_model_scores_the_day_and_the_next_night_trains(site, step):
    version = site.start().model_version
    site.label(2)
    site.land(3)
    put_off(site, 3, step)
    assert (site.day(3).model_version, site.scores(3).height) == (version, 150)
    [problem] = site.status.attention
    assert "put off" in problem.headline

    site.land(4)
    assert site.run(4).trained == "supervised"
    assert not site.status.attention


def test_a_rerun_makes_up_for_it_as_if_nothing_had_happened(site, tmp_path):
    site.start()
    site.land(3, OLD + NEW)
    twin = site.copy(tmp_path / "twin")
    twin.run(3)
    put_off(site, 3)
    site.run(3)
    assert site.outcome() == twin.outcome()
    assert not site.status.attention


def test_nights_in_a_row_are_one_alert(site):
    site.start()
    causes = []
    for number in (3, 4):
        site.land(number, OLD + NEW)
        put_off(site, number)
        alerts = alerts_of(site.stream, site.ledger, day(number))
        causes += [alert.cause for alert in alerts if "put off" in alert.text]
    assert len(causes) == 2
    assert len(set(causes)) == 1


def test_a_change_whose_training_was_put_off_is_trained_for_on_a_stable_day(site):
    site.start()
    for number, features in ((3, OLD + NEW), (4, OLD[:2] + NEW)):
        site.land(number, features)
        put_off(site, number)
    site.land(5, OLD[:2] + NEW)
    assert (site.run(5).verdict, site.day(5).trained) == ("stable", "edm")
    assert set(site.card()["features"]) == {*OLD[:2], *NEW}


def test_a_day_that_no_model_can_read_fails_and_can_be_run_again(site):
    site.start()
    site.land(3, OLD + NEW)
    put_off(site, 3)
    site.land(4, NEW)
    with broken(), pytest.raises(MemoryError):
        site.run(4)
    assert (site.ledger.failures[day(4)].step, site.scores(4)) == ("train", None)
    site.run(4)
    assert site.accuracy(4) > 0.9
