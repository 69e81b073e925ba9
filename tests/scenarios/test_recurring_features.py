"""Streams that go back and forth between sets of features."""

from contextlib import suppress

import pytest

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.registry.forgetting import forget
from tests.support.site import NEW, OLD, THIRD, day


def play(site, sets, labelled=(1,)):
    """Gives the days that trained."""
    for number, features in enumerate(sets, 1):
        site.land(number, features, labelled=number in labelled)
        with suppress(DayFailedError):
            site.run(number)
    return [number for number in range(1, len(sets) + 1) if site.day(number).trained]


def verdicts(site, numbers):
    return {site.day(number).verdict for number in numbers}


WEEKDAY, WEEKEND = OLD + NEW, OLD + THIRD
WEEKS = [WEEKDAY] * 3 + [WEEKEND] * 2 + [WEEKDAY] * 2 + [WEEKEND] * 2 + [WEEKDAY]


def test_half_of_the_sensors_differ_at_weekends(site):
    assert play(site, WEEKS) == [2, 4, 5]
    assert verdicts(site, range(6, 11)) == {"stable"}
    versions = [site.day(number).model_version for number in range(3, 11)]
    assert versions[3:] == [versions[0]] * 2 + [versions[2]] * 2 + [versions[0]]
    assert min(site.accuracy(number) for number in range(2, 11)) > 0.95
    assert site.live == versions[0]
    assert not site.status.attention


@pytest.mark.parametrize("spread", [2.7, 5], ids=["few mistakes", "many"])
def test_the_first_weekend_reads_its_own_sensors_if_they_show_a_gain(site, spread):
    for number, features in enumerate([WEEKDAY, WEEKDAY, WEEKEND], 1):
        site.land(number, features, labelled=number == 1, rows=600, spread=spread)
    assert site.run(1, 2, 3).verdict == "evolved"
    assert site.card()["features"] == WEEKEND


def test_labels_of_weekdays_train_the_weekday_model_alone(site):
    assert play(site, WEEKS, labelled=(1, 7)) == [2, 4, 5, 10]
    assert site.card()["method"] == "supervised"


def test_all_sensors_differ_at_weekends(site):
    sets = [OLD, OLD, NEW, OLD, NEW, OLD, NEW, NEW, OLD]
    trained = play(site, sets, labelled=(1, 3))
    assert max(trained) == 5
    assert verdicts(site, range(4, 10)) == {"stable"}
    assert min(site.accuracy(number) for number in range(4, 10)) > 0.95


def test_sensors_that_flap_on_settle(site):
    trained = play(site, [OLD, OLD] + [OLD + NEW, OLD] * 4)
    assert trained == [2, 3, 5]
    assert [site.day(number).verdict for number in (3, 4, 5)] == ["evolving", "degraded", "evolving"]
    assert verdicts(site, range(6, 11)) == {"stable"}


def test_sensors_that_flap_off_settle(site):
    site.configure(features={"retire_after_days": 2})
    assert play(site, [OLD + NEW] * 2 + [OLD, OLD + NEW] * 4) == [2, 7]
    assert verdicts(site, (3, 5)) == {"degraded"}
    assert verdicts(site, range(6, 11)) == {"stable"}


def test_a_replacement_goes_through_after_its_overlap_has_flapped(site):
    play(site, [OLD, OLD] + [OLD + NEW, OLD] * 2 + [OLD + NEW, NEW])
    assert (site.day(8).verdict, site.day(8).trained) == ("evolved", "edm")
    assert site.accuracy(8) > 0.9


@pytest.mark.parametrize("undo", ["correct", "forget"])
def test_a_recall_is_undone_with_its_day(site, undo):
    play(site, WEEKS[:6])
    outcome, weekend = site.outcome(), site.day(5).model_version
    site.run(6, 4)
    assert site.outcome() == outcome
    if undo == "forget":
        forget(site.stream.store, site.stream.kind, day(6))
    else:
        site.land(6, WEEKEND)
        assert site.run(6).model_version == weekend
    assert site.live == weekend
    assert set(site.card()["features"]) <= set(WEEKEND)


def test_a_day_that_is_filled_in_later_gets_the_model_of_its_features(site):
    play(site, WEEKS[:5])
    site.land(7, WEEKEND)
    site.run(7)
    live = site.live
    site.land(6, WEEKDAY)
    assert (site.run(6).verdict, site.day(6).model_version) == ("stable", site.day(3).model_version)
    assert site.live == live
