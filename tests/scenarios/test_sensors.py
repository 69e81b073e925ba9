"""Sick sensors, through whole nights."""

import polars as pl
from bs4 import BeautifulSoup

from fdesl_tasks.monitoring.alerts import alerts_of
from fdesl_tasks.monitoring.pages import stream_page
from tests.support.site import OLD, day, sensed


def land(site, number, change):
    site.land(number)
    site.write(number, change(sensed(number, OLD)[0]).write_csv())
    return site.run(number)


def test_a_stuck_sensor_is_named_and_left_out_until_it_works_again(site):
    site.start()
    for number in (3, 4):
        status = land(site, number, lambda rows: rows.with_columns(a1=4.5))
        assert status.flags == ("degraded", "sensor_fault")
        [alert] = alerts_of(site.stream, site.ledger, day(number))
        assert (alert.cause, "a1 has been stuck at 4.5" in alert.detail) == (f"sensor:{day(3)}", True)
    assert [site.day(number).trained for number in (3, 4)] == ["supervised", None]
    assert site.card()["features"] == OLD[1:]
    assert site.accuracy(4) > 0.95
    assert "a1 has been stuck" in site.status.attention[0].problem
    assert (
        "Repair the sensor"
        in BeautifulSoup(stream_page(site.stream), "html.parser").select_one("#sensors").text
    )

    assert land(site, 5, lambda rows: rows).flags == ()
    assert (site.card()["features"], site.status.attention) == (OLD, ())


def test_a_new_unit_is_scored_through_its_correction(site):
    version = site.start().model_version
    status = land(site, 3, lambda rows: rows.with_columns(pl.col("a2") * 1000))
    assert (status.model_version, status.sensor_faults[0].conversion.scale) == (version, 0.001)
    assert site.accuracy(3) > 0.95
    assert site.scores(3, "rows")["a2"].max() > 1000


def test_a_rename_is_no_overlap_and_an_alias_settles_it(site, tmp_path):
    site.start()
    untouched = site.copy(tmp_path / "untouched")
    land(untouched, 3, lambda rows: rows)
    status = land(site, 3, lambda rows: rows.rename({"a1": "Front Door"}))
    assert (status.verdict, status.trained, "sensor_fault" in status.flags) == ("stable", None, True)
    assert "`aliases: {front_door: a1}`" in site.status.attention[0].problem

    site.configure(aliases={"Front Door": "A1"})
    assert (site.run(3).flags, site.status.attention) == ((), ())
    assert site.scores(3).equals(untouched.scores(3))
