"""Sick and suspect sensors, through whole nights."""

import csv
import io
import re

import polars as pl
import pytest
import yaml
from bs4 import BeautifulSoup

from fdesl_tasks.errors import InputError
from fdesl_tasks.monitoring.alerts import alerts_of
from fdesl_tasks.monitoring.pages import stream_page
from fdesl_tasks.scoring.files import score_files
from fdesl_tasks.storage import keys
from tests.support import plant
from tests.support.site import OLD, day, sensed

LEVEL = pl.col("level")


def land(site, number, change):
    site.land(number)
    site.write(number, change(sensed(number, OLD)[0]).write_csv())
    return site.run(number)


def changed(**columns):
    return lambda rows: rows.with_columns(**columns)


def night(site, number, event=plant.NOON, **options):
    plant.land(site, number, event, **options)
    return site.run(number)


def answer(site, number):
    """Labels the rows that the day's request names."""
    text = site.stream.store.read(keys.request(day(number))).decode()
    ids = [line["id"] for line in csv.DictReader(io.StringIO(text))]
    site.label(number, site.truth[number].filter(pl.col("id").is_in(ids)))
    return ids


def paste(site, number):
    """Puts the first line that the night's alert offers into the settings."""
    [alert] = alerts_of(site.stream, site.ledger, day(number))
    site.configure(**yaml.safe_load(re.search("`(.+?)`", alert.detail)[1]))


def agrees_with_the_night(site, number, **options):
    file = site.folder / f"landing/{day(number)}/rows.csv"
    found = score_files(site.folder / "store/site/live.json", file, **options)
    return found["p_event"].to_numpy() == pytest.approx(site.scores(number)["p_event"].to_numpy(), abs=1e-5)


@pytest.mark.parametrize(
    "readings", [{}, {"usual": (55, 10), "unusual": (100, 0)}], ids=["an overheat", "a full tank"]
)
def test_an_event_like_the_labelled_ones_is_scored_as_it_was_read(site, readings):
    plant.start(site, **readings)
    for number in range(4, 11):
        night(site, number, plant.NEVER, **readings)
    for number, event in ((11, plant.EVENING), (12, plant.ALWAYS)):
        status = night(site, number, event, **readings)
        assert (site.accuracy(number), status.flags, status.sensor_faults) == (1, (), ())


def test_an_event_far_beyond_the_labelled_ones_is_scored_as_read_and_its_labels_clear_it(site):
    plant.start(site)
    status = night(site, 4, plant.EVENING, unusual=(400, 5))
    assert (site.accuracy(4), status.flags) == (1, ("sensor_fault", "unreliable"))
    assert status.interval[0] <= 0.7
    assert set(answer(site, 4)) <= set(site.truth[4]["id"][plant.EVENING])

    assert night(site, 5, plant.ALWAYS, unusual=(400, 5)).sensor_faults == ()
    assert (site.accuracy(4), site.accuracy(5), site.day(4).sensor_faults) == (1, 1, ())
    assert "sensor_fault" not in site.manifest(4)["flags"]


def test_a_suspicion_that_changes_no_prediction_is_a_notice(site):
    plant.start(site)
    status = night(site, 4, change=changed(supply=pl.col("supply") + 25))
    assert (status.flags, site.status.attention, site.accuracy(4)) == ((), (), 1)
    [notice] = alerts_of(site.stream, site.ledger, day(4))
    assert (notice.level, "supply has read up to" in notice.detail) == ("notice", True)


def test_a_needed_sensor_that_is_dead_at_a_harmless_value_is_not_passed_over(site):
    plant.start(site)
    status = night(site, 4, change=changed(level=0))
    assert status.flags == ("sensor_fault", "unreliable")
    assert status.interval[0] <= site.accuracy(4) == 0.8


def test_a_stuck_sensor_is_named_and_left_out_until_it_works_again(site):
    site.start()
    for number in (3, 4):
        status = land(site, number, changed(a1=4.5))
        assert status.flags == ("degraded", "sensor_fault")
        [alert] = alerts_of(site.stream, site.ledger, day(number))
        assert (alert.cause, "a1 has been stuck at 4.5" in alert.detail) == (f"sensor:{day(3)}", True)
    assert [site.day(number).trained for number in (3, 4)] == ["supervised", None]
    assert site.card()["features"] == OLD[1:]
    assert site.accuracy(4) > 0.95
    assert "a1 has been stuck" in site.status.attention[0].problem
    page = BeautifulSoup(stream_page(site.stream), "html.parser")
    assert f"{{feature: a1, since: {day(3)}, state: broken}}" in page.select_one("#sensors").text

    assert land(site, 5, lambda rows: rows).flags == ()
    assert (site.card()["features"], site.status.attention) == (OLD, ())


def test_a_model_without_the_sensor_that_it_needs_says_so(site):
    plant.start(site)
    site.configure(maintenance=[{"feature": "Level", "since": day(4), "state": "broken"}])
    status = night(site, 4, plant.ALWAYS)
    assert status.interval[0] <= site.accuracy(4) < 0.2
    assert status.flags == ("degraded", "sensor_fault", "unreliable")
    assert status.estimated_balanced_accuracy < 0.6
    assert agrees_with_the_night(site, 4)


def test_the_pasted_line_corrects_a_new_unit_on_earlier_days_and_in_fdesl_score(site):
    plant.start(site)
    tenfold = changed(level=pl.when(pl.col("time") >= f"{day(4)}").then(LEVEL * 100).otherwise(LEVEL))
    status = night(site, 4, change=tenfold)
    assert status.interval[0] <= site.accuracy(4) < 0.5
    assert status.flags == ("sensor_fault", "unreliable")

    paste(site, 4)
    assert night(site, 5, change=tenfold).flags == ()
    assert (site.accuracy(4), site.accuracy(5), site.manifest(4)["flags"]) == (1, 1, [])
    assert site.scores(5, "rows")["level"].max() > 1000
    assert agrees_with_the_night(site, 3)
    assert agrees_with_the_night(site, 5)
    assert agrees_with_the_night(site, 5, raw=True)

    site.write(5, pl.read_csv(site.folder / f"landing/{day(5)}/rows.csv").drop("time").write_csv())
    with pytest.raises(InputError, match="have no times"):
        agrees_with_the_night(site, 5)


def test_maintenance_holds_for_its_hours_and_ids_and_can_be_taken_back(site):
    plant.start(site)
    night(site, 4, plant.NEVER)
    hours = {"since": f"{day(4)} 01:00", "until": f"{day(4)} 02:00"}
    ids = ["d4-9", "d4-10", "d4-19", "d4-20"]
    site.configure(maintenance=[{"feature": "level", **hours, "ids": ids, "offset": 50}])
    site.run(4)
    assert site.scores(4).filter(prediction="event")["id"].to_list() == ["d4-10", "d4-19"]
    assert agrees_with_the_night(site, 4)

    site.configure(maintenance=[{"feature": "levle", **hours, "offset": 50}])
    assert "`maintenance` names levle" in site.run(4).reasons[-1]
    assert site.accuracy(4) == 1
    assert agrees_with_the_night(site, 4)


def test_labels_confirm_a_new_unit_and_its_days_are_scored_again(site):
    plant.start(site)
    hundredfold = changed(level=LEVEL * 100)
    for number in (4, 5):
        night(site, number, change=hundredfold)
    answer(site, 5)
    night(site, 6, change=hundredfold)
    assert [site.accuracy(number) for number in (4, 5, 6)] == [1, 1, 1]
    assert {site.day(number).sensor_faults[0].basis for number in (4, 5, 6)} == {"labels"}
    assert agrees_with_the_night(site, 6)


@pytest.mark.parametrize("by_a_person", [True, False], ids=["broken for hours", "gaps"])
def test_rows_that_lack_a_needed_sensor_count_as_a_model_without_it(site, by_a_person):
    half = slice(0, None, 2)
    for number in (1, 2):
        night(site, number, half, labelled=number == 1)
    if by_a_person:
        hours = {"since": f"{day(3)} 00:00", "until": f"{day(3)} 16:00"}
        site.configure(maintenance=[{"feature": "level", **hours, "state": "broken"}])
    gaps = changed(level=pl.when(pl.int_range(pl.len()) >= 160).then(LEVEL))
    status = night(site, 3, half, change=None if by_a_person else gaps)
    assert status.interval[0] <= site.accuracy(3) < 0.8
    assert status.estimated_accuracy < site.accuracy(3) + 0.1
    assert ("degraded" if by_a_person else "unreliable") in status.flags


def test_an_event_that_was_labelled_once_outlives_the_labelled_days_and_a_prune(site, fdesl):
    site.configure(training={"labelled_days": 2, "current_days": 1}, features={"retire_after_days": 1})
    for number in range(1, 8):
        plant.land(site, number, plant.NOON if number == 1 else plant.NEVER)
        surge = pl.int_range(pl.len()) < 40
        file = site.folder / f"landing/{day(number)}/rows.csv"
        pl.read_csv(file).with_columns(supply=pl.col("supply") + 30 * surge).write_csv(file)
        site.truth[number] = site.truth[number].with_columns(
            label=pl.when(surge).then(pl.lit("surge")).otherwise("label")
        )
        site.label(number)
        site.run(number)
        assert number != 6 or fdesl("prune", "site", "--keep-days", 1)[0] == 0
    assert site.card()["labelled_days"] == [str(day(number)) for number in (1, 5, 6)]
    assert night(site, 8, plant.EVENING).flags == ()
    assert site.accuracy(8) == 1


def test_many_labels_refute_a_conversion_that_only_nearly_fits(site):
    readings, third = {"usual": (10, 1), "unusual": (15, 1)}, slice(0, None, 3)
    for number in range(1, 7):
        change = changed(level=LEVEL + 40) if number > 3 else None  # 50 °F is 10 °C
        status = night(site, number, third, change=change, labelled=number != 3, **readings)
    assert status.sensor_faults == ()
    assert site.accuracy(6) > 0.95


def test_labels_teach_a_real_shift_of_level(site):
    plant.start(site)
    shifted = changed(level=LEVEL + 500)
    night(site, 4, change=shifted)
    night(site, 5, change=shifted, labelled=True)
    status = night(site, 6, change=shifted)
    assert (status.sensor_faults, status.flags) == ((), ())
    assert min(site.accuracy(number) for number in (4, 5, 6)) > 0.98


@pytest.mark.parametrize("is_the_same", [True, False], ids=["renamed", "headroom"])
def test_a_column_that_takes_the_place_of_another_is_not_read_as_it_until_labels_say_so(site, is_the_same):
    readings = {"usual": (40, 3), "unusual": (60, 3)}
    half = slice(0, None, 2)
    for number in (1, 2, 3):
        night(site, number, half, labelled=number < 3, **readings)

    def replaced(rows):
        return rows.with_columns(other=LEVEL if is_the_same else 100 - LEVEL).drop("level")

    status = night(site, 4, half, change=replaced, **readings)
    assert status.interval[0] <= site.accuracy(4)
    assert site.accuracy(4) > 0.3
    assert {"sensor_fault", "unreliable"} <= set(status.flags)

    answer(site, 4)
    status = night(site, 5, half, change=replaced, **readings)
    assert [fault.basis for fault in status.sensor_faults] == ["labels"] * is_the_same
    if is_the_same:
        assert (status.verdict, min(site.accuracy(4), site.accuracy(5)) > 0.98) == ("stable", True)
        assert agrees_with_the_night(site, 5)
    else:
        assert status.trained == "refine"


def test_an_alias_settles_a_rename(site, tmp_path):
    site.start()
    untouched = site.copy(tmp_path / "untouched")
    land(untouched, 3, lambda rows: rows)
    status = land(site, 3, lambda rows: rows.rename({"a1": "Front Door"}))
    assert "`aliases: {front_door: a1}`" in status.sensor_faults[0].remedy

    site.configure(aliases={"Front Door": "A1"})
    assert (site.run(3).flags, site.status.attention) == ((), ())
    assert site.scores(3).drop("model_version").equals(untouched.scores(3).drop("model_version"))
    scored = score_files(site.folder / "store/site/live.json", site.folder / f"landing/{day(3)}/rows.csv")
    assert scored["p_north"].tolist() == pytest.approx(site.scores(3)["p_north"].to_list(), abs=1e-5)


@pytest.mark.parametrize("class_changes", [False, True], ids=["lights out", "a dead sensor"])
def test_labels_confirm_a_stuck_sensor_only_if_the_class_changes_meanwhile(site, class_changes):
    """An `event` that reads far below all that is `normal` is misjudged, whichever is the reason."""
    for number in (1, 2):
        night(site, number, slice(200), labelled=True, usual=(100, 3), unusual=(300, 3))
    late = pl.int_range(pl.len()) >= 38
    dark = changed(level=pl.when(late).then(0).otherwise(LEVEL))
    event = slice(40, 220 if class_changes else None)
    night(site, 3, event, change=dark, labelled=True, usual=(100, 3), unusual=(300, 3))
    night(site, 4, usual=(100, 3))
    [fault] = site.day(3).sensor_faults
    assert (fault.kind, fault.basis) == ("stuck", "labels" if class_changes else "suspicion")
    assert (str(day(3)) in site.card()["labelled_days"]) != class_changes
