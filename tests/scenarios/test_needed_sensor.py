"""One sensor in fifteen brings 7% of the readings, and here all that the model knows."""

import numpy as np
import pytest

from tests.support.site import sensed


def night(site, number, telling, idle=14):
    rows, site.truth[number] = sensed(number, telling, rows=300)
    noise = np.random.default_rng(number).normal(size=(idle, 300)).round(3)
    site.write(number, rows.with_columns(**{f"n{at}": own for at, own in enumerate(noise)}).write_csv())
    return site.run(number)


@pytest.fixture
def wide(site):
    site.configure(features={"retire_after_days": 1})
    night(site, 1, ["a3"])
    site.label(1)
    night(site, 2, ["a3"])
    return site


def test_its_outage_is_flagged_and_costed_until_it_is_back(wide):
    outage = night(wide, 3, [])
    assert (outage.verdict, outage.flags) == ("degraded", ("degraded", "unreliable"))
    assert outage.estimated_accuracy == pytest.approx(wide.accuracy(3), abs=0.1)
    assert outage.interval[0] <= wide.accuracy(3)
    assert "unreliable" in night(wide, 4, []).flags
    assert "a3" not in wide.card()["features"]
    assert night(wide, 5, ["a3"]).flags == ()
    assert wide.accuracy(5) > 0.8


def test_its_replacement_is_learnt_from_their_days_together(wide):
    night(wide, 3, ["a3", "b2"])
    assert night(wide, 4, ["b2"]).verdict == "evolved"
    assert wide.accuracy(4) > 0.8


def test_the_outage_of_an_idle_sensor_changes_nothing(wide):
    found = night(wide, 3, ["a3"], idle=13)
    assert (found.verdict, found.flags, found.trained) == ("stable", (), None)
