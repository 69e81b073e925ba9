"""A simulated room: a light that is off at night, a thermometer, and a gas sensor."""

from datetime import UTC, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest

from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.profiling import profile
from fdesl_tasks.features.repairs import apply_aliases, repair
from fdesl_tasks.features.sensor_health import SensorHistory, find_faults
from tests.support.site import day

LIGHT, TEMP, GAS = pl.col("light"), pl.col("temp"), pl.col("gas")
AFTERNOON = pl.col("time").dt.hour() >= 14


def room(number, *, in_use=True):
    rng, hours = np.random.default_rng(number), np.arange(240) / 10
    busy = ((hours > 8) & (hours < 17)) * in_use
    readings = {
        "light": busy * rng.normal(450, 30, 240).round(),
        "temp": (20 + 2 * busy + rng.normal(0, 0.3, 240) + rng.normal(0, 0.3)).round(1),
        "gas": (450 + 500 * busy + rng.normal(0, 30, 240)).round(),
    }
    times = [datetime.combine(day(number), time(), UTC) + timedelta(hours=hour) for hour in hours]
    return pl.DataFrame({"id": "room", "time": times, **readings}).cast({pl.Float64: pl.Float32})


def run(*days, before=3, unchecked=()):
    """The faults of each day after some healthy ones, and the last day's repaired rows."""
    past, faults, found = [room(number) for number in range(1, before + 1)], (), []
    for number, make in enumerate(days, before + 1):
        rows = make(room(number)).cast({pl.Float64: pl.Float32})
        history = SensorHistory(profile(past[-1]), lambda: past[-7:], faults)
        faults = find_faults(day(number), Blocks.of(rows), history, unchecked)
        found.append(" ".join(f"{fault.kind}:{fault.feature}" for fault in faults))
        past.append(repair(rows, faults))
    return found, past[-1], faults


def changed(**columns):
    return lambda rows: rows.with_columns(**columns)


def closed(rows):
    return room(rows["time"][0].day, in_use=False)


def test_nights_weekends_and_slow_drift_are_healthy():
    warming = [changed(temp=TEMP + 0.8 * step) for step in range(12)]
    assert set(run(changed(), closed, closed, changed(), *warming)[0]) == {""}


def test_an_ordinary_night_reads_no_earlier_rows():
    history = SensorHistory(profile(room(1)), lambda: pytest.fail("They were read"))
    rows = room(2).drop("light")
    assert find_faults(day(2), Blocks.of(rows), history) == ()


@pytest.mark.parametrize(("name", "value"), [("light", 450), ("temp", 21.0), ("temp", 0), ("gas", 65535)])
def test_a_stuck_sensor_is_left_out_until_it_moves_again(name, value):
    stuck = changed(**{name: pl.lit(value, pl.Float32)})
    assert run(stuck, stuck, changed())[0] == [f"stuck:{name}", f"stuck:{name}", ""]
    _, rows, [fault] = run(stuck, stuck)
    assert name not in rows.columns
    assert fault.finding == f"{name} has been stuck at {value:g} since {day(4)}."
    assert run(stuck, unchecked=[name])[0] == [""]


def test_a_sensor_that_sticks_within_a_day():
    assert run(changed(gas=pl.when(AFTERNOON).then(951).otherwise(GAS)))[0] == ["stuck:gas"]


def test_a_light_is_stuck_at_off_only_if_a_whole_week_never_saw_it_so():
    dark = changed(light=LIGHT * 0)
    assert run(dark, before=5)[0] == [""]
    assert run(dark, before=7)[0] == ["stuck:light"]


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("temp", TEMP * 1.8 + 32),
        ("temp", TEMP + 273.15),
        ("temp", pl.when(AFTERNOON).then(TEMP * 1.8 + 32).otherwise(TEMP)),
        ("gas", GAS / 1000),
        ("light", LIGHT * 10),
    ],
    ids=["fahrenheit", "kelvin", "from the afternoon", "thousandths", "tenfold"],
)
def test_a_new_unit_is_converted_back(name, unit):
    found, rows, _ = run(changed(**{name: unit}))
    assert found == [f"jump:{name}"]
    assert np.allclose(rows[name], room(4)[name], atol=0.01)
    assert run(changed(**{name: unit}), changed())[0][1] == ""


def test_an_offset_is_not_mistaken_for_a_unit():
    found, rows, _ = run(changed(gas=GAS + 6000), changed(gas=GAS + 6000))
    assert (found, "gas" in rows.columns) == (["jump:gas"] * 2, False)


def test_a_renamed_column_is_read_under_its_old_name():
    def renamed(rows):
        return rows.rename({"light": "lux: 1"})

    found, rows, [fault] = run(renamed, renamed)
    assert found == ["renamed:light"] * 2
    assert rows["light"].equals(room(5)["light"])
    assert "`aliases: {'lux: 1': light}`" in fault.remedy


@pytest.mark.parametrize("other", [450 - LIGHT, LIGHT + 1e5], ids=["the opposite", "another range"])
def test_another_sensor_in_its_place_is_only_named(other):
    found, rows, _ = run(lambda rows: rows.with_columns(dark=other).drop("light"))
    assert (found, "light" in rows.columns) == (["replaced:light"], False)


def test_an_alias_fills_in_where_the_usual_name_has_no_reading():
    rows = pl.DataFrame({"light": [1.0, None, 3.0], "lux": [None, 2.0, 9.0]})
    assert apply_aliases(rows, {"lux": "light"}).to_dict(as_series=False) == {"light": [1.0, 2.0, 3.0]}
