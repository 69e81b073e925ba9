import numpy as np
import polars as pl
import pytest

from fdesl_tasks.registry.forecasts import Forecast
from fdesl_tasks.training.switch_off import read_forecast
from tests.support.site import NEW, OLD, day, sensed

pytestmark = pytest.mark.xdist_group("reports")

READY = Forecast(
    day=day(1),
    paired_rows=500,
    accuracy=0.9,
    interval=(0.87, 0.93),
    accuracy_before=0.92,
    gain=0.0,
    uncovered_classes={},
    uncovered_features=("rare",),
    uncovered_share=0.01,
)


def forecast_of(site):
    return read_forecast(site.stream, site.ledger)


def test_it_foretells_the_accuracy_after_the_switch_and_ends_with_the_overlap(site):
    site.start()
    site.land(3, OLD + NEW)
    site.land(4, NEW)
    site.run(3)
    found = forecast_of(site)
    assert (found.ready, found.uncovered_classes, found.uncovered_features) == (True, {}, ())
    site.run(4)
    assert found.accuracy == pytest.approx(site.accuracy(4), abs=0.06)
    assert forecast_of(site) is None


def test_new_hardware_that_sees_nothing_is_not_hidden_by_the_old(site):
    site.start()
    noise = np.random.default_rng(0).normal(size=(len(NEW), 150))
    site.write(3, sensed(3, OLD)[0].with_columns(map(pl.Series, NEW, noise)).write_csv())
    site.run(3)
    found = forecast_of(site)
    assert found.accuracy < 0.55
    assert found.accuracy_before > 0.9
    assert found.answer != "Yes."


def test_it_names_the_class_and_the_feature_that_the_overlap_missed(site):
    site.start()
    rows, _ = sensed(3, OLD + NEW, classes=2)
    site.write(3, rows.with_columns(b4=pl.when(pl.int_range(150) % 15 == 0).then("b4")).write_csv())
    site.run(3)
    found = forecast_of(site)
    assert (list(found.uncovered_classes), found.uncovered_features) == (["west"], ("b4",))
    assert found.answer == "Not yet."


def test_an_overlap_whose_new_hardware_began_to_work_late_is_still_helping(site):
    site.start()
    early = pl.int_range(150) < 75
    rows = sensed(3, OLD + NEW)[0].with_columns(
        pl.when(early).then(pl.col(name).shuffle(seed)).otherwise(name) for seed, name in enumerate(NEW)
    )
    site.write(3, rows.write_csv())
    site.run(3)
    assert forecast_of(site).still_helping


@pytest.mark.parametrize(
    ("change", "answer"),
    [
        ({}, "Yes."),
        ({"accuracy_before": 0.98}, "Yes, at a cost of about 8 points."),
        ({"gain": 0.04}, "Not yet."),
        ({"gain": None}, "Not yet."),
        ({"uncovered_classes": {"west": 3}}, "Not yet."),
        ({"uncovered_share": 0.3}, "Not yet."),
    ],
)
def test_the_answer(change, answer):
    assert READY.replace(**change).answer == answer
