import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path

from fdesl_tasks.monitoring.drawing import Row, Scale, Series, cells, plot

STEPS = ["a", "b", "c"]


def shapes(stroke):
    """The corners of each shape of an SVG path, as a browser would place them."""
    found = []
    for command, numbers in re.findall(r"([MLHVhv])([^A-Za-z]*)", stroke.path):
        numbers = [float(number) for number in numbers.split()]
        if command == "M":
            found.append([])
        x, y = found[-1][-1] if found[-1] else (0, 0)
        last = numbers[-1]
        found[-1].append(
            {"h": (x + last, y), "v": (x, y + last), "H": (last, y), "V": (x, last)}.get(command, numbers)
        )
    return found


def seen_at(figure, step, value):
    """The colour on top, in the middle of a step and at a value of the axis, as its tick labels give it."""
    depths, labels = zip(*figure.ticks, strict=True)
    point = step + 0.5, np.interp(value, [float(label) for label in labels], depths)
    filled = [stroke for stroke in figure.strokes if stroke.look in {"bars", "band"}]
    covering = [
        s.colour for s in filled for shape in shapes(s) if Path([*shape, shape[0]]).contains_point(point)
    ]
    return covering[-1] if covering else None


def drawn(*series):
    return plot(STEPS, series, Scale(0, 10, "count"))


def test_a_line_meets_the_axis_labels_of_its_values_and_passes_over_a_gap():
    figure = drawn(Series("x", "ink", "dashed", [2, None, 8]))
    depth = {label: depth for depth, label in figure.ticks}
    assert shapes(figure.strokes[-1]) == [[[0.5, depth["2"]], [2.5, depth["8"]]]]
    assert depth["8"] < depth["2"]


def test_a_band_covers_just_its_interval():
    figure = drawn(Series("x", "ink", "band", [9, 7, 9], lows=[1, 3, 1]))
    assert [seen_at(figure, 1, value) for value in (2.9, 3.1, 6.9, 7.1)] == [None, "ink", "ink", None]


def test_bars_stack_and_none_hides_another():
    figure = drawn(Series("x", "low", "bars", [2, None, 0]), Series("y", "high", "bars", [3, None, 1]))
    assert [seen_at(figure, 0, value) for value in (1.9, 2.1, 4.9, 5.1)] == ["low", "high", "high", None]
    assert [seen_at(figure, step, 0.5) for step in (1, 2)] == [None, "high"]


@pytest.mark.parametrize("look", ["line", "dashed", "dots", "band", "marks"])
def test_a_series_draws_something_only_if_it_has_values(look):
    empty, full = (
        drawn(Series("x", "ink", look, [v] * 3, lows=[v] * 3, texts=[v and "new"] * 3)) for v in (None, 5)
    )
    assert [{stroke.colour for stroke in each.strokes} for each in (empty, full)] == [
        {"line"},
        {"line", "ink"},
    ]


def test_cells_of_one_strength_are_joined_and_silent_ones_left_out():
    strengths = [1.0] * 400 + [None] * 100 + [0.0] * 500
    strong, faint = cells(["day"] * 1000, [Row("x", "x", "came", strengths, strengths)]).strokes
    spans = [[{x for x, _ in shape} for shape in shapes(stroke)] for stroke in (strong, faint)]
    assert spans == [[{0, 400}], [{500, 1000}]]
    assert strong.opacity > faint.opacity > 0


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
