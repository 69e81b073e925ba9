from dataclasses import replace

import polars as pl
import pytest

from fdesl_tasks.errors import FdeslError
from fdesl_tasks.rehearsal.change import cut_history, find_cut, plan_change
from fdesl_tasks.rehearsal.history import LabelledHistory

ROW = pl.int_range(pl.len())
NAMES = ["CO2", "Flow, main", "dock:1", "dock:2", "PT08.S1(CO)"]


def history(labels=None, **readings):
    rows = pl.DataFrame({name: [1.0] * 1000 for name in NAMES})
    rows = rows.with_columns(pl.when(where).then(1.0).alias(name) for name, where in readings.items())
    known = rows.select(pl.when(ROW >= 0 if labels is None else labels).then(pl.lit("x"))).to_series()
    return LabelledHistory("h", rows, known, {name: name for name in rows.columns}, frozenset())


def edges(found, retire, add):
    cut = cut_history(found, plan_change(found, retire, add), 0.4, 0.15)
    assert (cut.previous.start, cut.graded.stop) == (0, 1000)
    return cut.overlap.start, cut.current.start, cut.graded.start, cut.graded_unchanged.start


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["co2, pt08.s1(co)"], ("CO2", "PT08.S1(CO)")),
        (["flow, main", "CO2,"], ("Flow, main", "CO2")),
        (["Dock:*,dock:1"], ("dock:1", "dock:2")),
    ],
)
def test_columns_are_named_as_people_type_them(written, meant):
    assert plan_change(history(), written, []).retire == meant


@pytest.mark.parametrize(
    ("retire", "add", "message"),
    [
        (["C02"], [], "no feature 'C02'.* Did you mean 'CO2'"),
        (["CO2"], ["co2"], "both retired and added"),
        (["*"], [], "No column would be left"),
        ([], ["*"], "No column would be there before"),
    ],
)
def test_a_change_that_makes_no_sense_is_refused(retire, add, message):
    with pytest.raises(FdeslError, match=message):
        plan_change(history(), retire, add)


def test_the_cuts_follow_the_labelled_rows():
    assert edges(history(), ["CO2"], ["dock:1"]) == (400, 550, 700, 700)
    assert edges(history(), ["CO2"], []) == (550, 550, 700, 700)
    assert edges(history(ROW < 500), ["CO2"], ["dock:1"]) == (200, 275, 350, 350)


def test_a_real_change_keeps_its_own_overlap():
    assert edges(history(old=ROW < 280, new=ROW >= 200), ["old"], ["new"]) == (200, 280, 520, 200)
    assert edges(history(new=ROW >= 850), ["CO2"], ["new"]) == (850, 925, 950, 950)
    assert edges(history(old=ROW < 400), ["old"], []) == (300, 300, 533, 300)
    with pytest.raises(FdeslError, match="no overlap"):
        edges(history(old=ROW < 300, new=ROW >= 300), ["old"], ["new"])
    with pytest.raises(FdeslError, match="99 labelled rows, and a rehearsal needs 100"):
        edges(history(ROW < 99), ["CO2"], [])


@pytest.mark.parametrize(("empty", "full"), [("empty", "full"), (0.0, 2.5)])
def test_the_usual_cuts_move_to_where_the_stages_hold_the_classes(empty, full):
    """People come only at the start and at the end."""
    found = history()
    is_full = ((ROW < 250) | (ROW > 900)) & (ROW % 2 == 0)
    found = replace(
        found,
        labels=found.rows.select(pl.when(is_full).then(pl.lit(full)).otherwise(pl.lit(empty))).to_series(),
    )
    change = plan_change(found, ["CO2"], ["dock:1"])
    cut = find_cut(found, change, None, None)
    assert (cut.moved_to, cut.overlap) == ((20, 15), range(200, 350))
    assert find_cut(found, change, 40, 15).overlap == range(400, 550)
    assert find_cut(history(), change, None, None).moved_to is None
