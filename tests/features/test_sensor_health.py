"""A simulated room: a light that is off at night, a thermometer, and a gas sensor."""

from datetime import UTC, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest

from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.faults import applied
from fdesl_tasks.features.labelled_readings import remembered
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


def run(*days, before=3, unchecked=(), labelled=None):
    """The faults of each day after some healthy ones, and the last day's repaired rows."""
    past, faults, found = [room(number) for number in range(1, before + 1)], (), []
    labelled = (
        remembered({}, past[0], (past[0]["light"] > 0).cast(pl.String)) if labelled is None else labelled
    )
    for number, make in enumerate(days, before + 1):
        rows = make(room(number)).cast({pl.Float64: pl.Float32})
        history = SensorHistory(profile(past[-1]), lambda: past[-7:], faults, labelled)
        faults = find_faults(day(number), Blocks.of(rows), history, unchecked)
        found.append(
            " ".join(f"{fault.kind}:{fault.feature}" + "?" * (not fault.is_applied) for fault in faults)
        )
        past.append(repair(rows, faults))
    return found, past[-1], faults


def changed(**columns):
    return lambda rows: rows.with_columns(**columns)


def alone(name, readings):
    """The other sensors tell nothing of this one today."""
    return lambda rows: rows.select("id", "time", readings.alias(name))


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


def test_a_light_may_stay_off_however_seldom_it_has():
    assert run(changed(light=LIGHT * 0), before=7)[0] == [""]


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("temp", TEMP * 1.8 + 32),
        ("temp", TEMP + 273.15),
        ("temp", pl.when(AFTERNOON).then(TEMP * 1.8 + 32).otherwise(TEMP)),
        ("light", LIGHT * 10),
    ],
    ids=["fahrenheit", "kelvin", "from the afternoon", "tenfold"],
)
def test_a_new_unit_is_suspected_and_its_conversion_offered(name, unit):
    found, rows, faults = run(alone(name, unit))
    assert found == [f"jump:{name}?"]
    assert np.allclose(rows[name], room(4).select(unit).to_series())
    assert np.allclose(repair(rows, applied(faults))[name], room(4)[name], atol=0.01)
    assert run(alone(name, unit), changed())[0][1] == ""


def test_a_new_unit_is_converted_where_other_sensors_contradict_the_readings_and_bear_out_the_conversion():
    found, rows, _ = run(changed(temp=TEMP * 1.8 + 32))
    assert found == ["jump:temp"]
    assert np.allclose(rows["temp"], room(4)["temp"], atol=0.01)


def test_an_offset_that_other_sensors_contradict_is_left_out():
    found, rows, _ = run(changed(gas=GAS + 6000), changed(gas=GAS + 6000))
    assert (found, "gas" in rows.columns) == (["jump:gas"] * 2, False)


def test_an_event_that_several_sensors_see_is_scored_as_read():
    found, rows, _ = run(changed(gas=GAS + 6000, temp=TEMP + 50))
    assert (found, rows["temp"].min() > 60) == (["jump:temp? jump:gas?"], True)


@pytest.mark.parametrize(
    "event", [TEMP * 1.8 + 32, pl.lit(99.0), pl.lit(0.0)], ids=["hot", "top mark", "off"]
)
def test_readings_like_those_of_a_labelled_class_are_never_a_fault(event):
    is_event = pl.col("time").dt.hour().is_between(10, 12)
    rows = room(0).with_columns(temp=pl.when(is_event).then(event).otherwise(TEMP).cast(pl.Float32))
    labelled = remembered({}, rows, rows.select(is_event.cast(pl.String)).to_series())
    assert run(changed(temp=event), labelled=labelled)[0] == [""]
    assert run(changed(temp=event))[0] != [""]


def memory_of(event):
    """Of a day whose late morning is labelled as an event."""
    is_event = pl.col("time").dt.hour().is_between(10, 12)
    rows = room(0).with_columns(gas=pl.when(is_event).then(event).otherwise(GAS).cast(pl.Float32))
    return remembered({}, rows, rows.select(is_event.cast(pl.String)).to_series())


@pytest.mark.parametrize("labelled", [{}, memory_of(GAS + 200)], ids=["no labels", "a milder event"])
def test_other_sensors_prove_nothing_where_a_class_may_lie(labelled):
    assert run(changed(gas=GAS + 6000), labelled=labelled)[0] == ["jump:gas?"]


def test_a_class_may_rest_within_the_range_and_have_other_readings_too():
    trips_or_overloads = pl.when(pl.col("time").dt.hour() < 12).then(700).otherwise(GAS + 900)
    assert run(changed(gas=700), labelled=memory_of(trips_or_overloads))[0] == [""]


@pytest.mark.parametrize("turn", [False, True], ids=["a set point", "a vane that passes north"])
def test_what_a_healthy_sensor_does_by_design_is_no_evidence(turn):
    def own(number, *, is_today=False):
        rng = np.random.default_rng(number)
        wind = rng.uniform(328, 334, 240) if is_today else rng.uniform(300, 325, 240)
        steps = np.full(240, 7) if is_today else np.repeat(rng.permutation(24), 10)
        columns = (
            {"vane": (wind + 34 + rng.normal(0, 0.5, 240)) % 360, "twin": wind} if turn else {"fan": steps}
        )
        return room(number).select("id", "time", **{k: v.astype(np.float32) for k, v in columns.items()})

    past, today = [own(number) for number in (1, 2, 3)], own(4, is_today=True)
    labelled = remembered({}, past[0][::7], pl.Series(["one"] * 35))
    history = SensorHistory(profile(past[-1]), lambda: past, labelled=labelled)
    assert [fault.basis for fault in find_faults(day(4), Blocks.of(today), history)] == ["suspicion"]


def test_the_line_to_paste_keeps_the_hour_at_which_a_fault_began():
    fahrenheit = TEMP * 1.8 + 32
    *_, [fault] = run(
        changed(temp=pl.when(AFTERNOON).then(fahrenheit).otherwise(TEMP)), changed(temp=fahrenheit)
    )
    assert f'since: "{day(4)} 14:00:00+0000"' in fault.remedy


def test_a_vane_that_turns_is_read_as_it_points():
    def vane(number, angle):
        angles = np.random.default_rng([1, number]).normal(angle, 8, 240).astype(np.float32)
        return room(number).with_columns(vane=angles)

    past, today = [vane(number, 40) for number in (1, 2, 3)], vane(4, 270)
    faults = find_faults(day(4), Blocks.of(today), SensorHistory(profile(past[-1]), lambda: past))
    assert repair(today, faults).equals(today)


@pytest.mark.parametrize(
    ("other", "kind"), [(LIGHT, "renamed"), (450 - LIGHT, "renamed"), (LIGHT + 1e5, "replaced")]
)
def test_a_column_in_the_place_of_another_is_only_named(other, kind):
    found, rows, [fault] = run(lambda rows: rows.with_columns(other.alias("lux: 1")).drop("light"))
    assert (found, "light" in rows.columns) == ([f"{kind}:light?"], False)
    assert '`aliases: {"lux: 1": light}`' in fault.remedy


def test_an_alias_fills_in_where_the_usual_name_has_no_reading():
    rows = pl.DataFrame({"light": [1.0, None, 3.0], "lux": [None, 2.0, 9.0]})
    assert apply_aliases(rows, {"lux": "light"}).to_dict(as_series=False) == {"light": [1.0, 2.0, 3.0]}
