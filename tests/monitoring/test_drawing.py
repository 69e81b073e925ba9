import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fdesl_tasks.monitoring.drawing import Row, Scale, Series, cells, plot

STEPS = ["a", "b", "c"]


def paths(*series):
    drawn = plot(STEPS, series, Scale(0, 10, "count")).strokes
    return [(stroke.colour, stroke.path) for stroke in drawn if stroke.look != "grid"]


def test_a_line_passes_over_a_gap_and_a_band_closes_along_its_lows():
    assert paths(Series("x", "ink", "dashed", [0, None, 7.5])) == [("ink", "M0.5 100.0L2.5 25.0")]
    assert paths(Series("x", "ink", "band", [None, 9, 8], lows=[None, 1, 2])) == [
        ("ink", "M1.5 10.0L2.5 20.0L2.5 80.0L1.5 90.0")
    ]


def test_bars_stack_and_the_lowest_is_drawn_last():
    assert paths(Series("x", "low", "bars", [2, None, 0]), Series("y", "high", "bars", [3, None, 1])) == [
        ("high", "M0.1 100V50.0h0.8V100M2.1 100V90.0h0.8V100"),
        ("low", "M0.1 100V80.0h0.8V100"),
    ]


@pytest.mark.parametrize("look", ["line", "dashed", "dots", "band", "marks"])
def test_a_series_without_values_draws_nothing(look):
    assert paths(Series("x", "ink", look, [None] * 3)) == []


def test_cells_of_one_strength_are_joined_and_silent_ones_left_out():
    strengths = [1.0] * 400 + [None] * 100 + [0.0] * 500
    strong, faint = cells(["day"] * 1000, [Row("x", "x", "came", strengths, strengths)]).strokes
    assert (strong.path, strong.opacity) == ("M0 6.00h400v88.00h-400", 1)
    assert (faint.path, faint.opacity) == ("M500 6.00h500v88.00h-500", 0.12)


@settings(derandomize=True)
@given(
    st.tuples(st.lists(st.none() | st.integers(0, 10**9)), st.just("count"))
    | st.tuples(st.lists(st.none() | st.floats(-100, 1e6)), st.just("number"))
    | st.tuples(st.lists(st.none() | st.floats(0, 1)), st.just("share"))
)
def test_any_values_fit_their_scale_and_get_a_few_distinct_ticks(case):
    values, unit = case
    scale = Scale.of(values, unit, from_zero=unit != "share")
    depths, labels = zip(*scale.ticks(), strict=True)
    assert 2 <= len(set(labels)) == len(labels) <= 6
    assert all(0 <= depth <= 100 for depth in (*depths, *(scale.depth(v) for v in values if v is not None)))
