"""Turns numbers into the SVG paths of a chart, so that a page arrives with its charts drawn.

A chart is one unit wide for each step and 100 high. The browser stretches it, and zooms by its view box.
Loading a charting library would take the browser longer than all the rest of the page.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

Values = Sequence[float | None]
Look = Literal["line", "dashed", "dots", "bars", "band", "marks"]
Unit = Literal["share", "count", "number"]

# Beyond this many steps, dots and the gaps between bars would run together.
_CROWDED = 120
_TICKS = 5
_SHADES_OF_A_CELL = 8
_ROW_PIXELS = 17
_TICK_FORMATS = {"share": ".0%", "count": ",.0f", "number": "g"}


@dataclass(frozen=True)
class Series:
    """One value for each step, or None. Bars stack, and marks stand at the foot wherever there is a text."""

    name: str
    colour: str
    """The name of a CSS variable, so that it follows the theme."""
    look: Look
    values: Values = ()
    lows: Values = ()
    """A band's lower edge."""
    texts: Sequence[str | None] = ()


@dataclass(frozen=True)
class Row:
    """A row of cells. The pointer shows `name` and a cell's value, and its strength colours it."""

    label: str
    name: str
    colour: str
    values: Values
    strengths: Values


@dataclass(frozen=True)
class Stroke:
    path: str
    colour: str
    look: str
    opacity: float = 1


@dataclass(frozen=True)
class Figure:
    strokes: list[Stroke]
    ticks: list[tuple[float, str]]
    """The labels at the left, each with its distance from the top."""
    readout: dict[str, Any]
    """What `charts.js` needs in order to label the steps and to answer the pointer."""
    legend: Sequence[Series] = ()
    pixels: int = 180
    shades: Sequence[tuple[int, int, str]] = ()
    """The first step, the length and the kind of each spell that stands out."""


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    unit: Unit

    @classmethod
    def of(cls, values: Values, unit: Unit, *, from_zero: bool = True) -> "Scale":
        """Spans the values, with some room at the ends."""
        known = [value for value in values if value is not None]
        high = max((value for value in known if value > 1e-9), default=1)
        if from_zero:
            return cls(min([0, *known]), 1.05 * high, unit)
        return cls(min(known, default=0) - 0.08, min(high + 0.03, 1.01), unit)

    def depth(self, value: float) -> float:
        return round(100 * (self.high - value) / (self.high - self.low), 1)

    def ticks(self) -> list[tuple[float, str]]:
        least = max((self.high - self.low) / _TICKS, 1 if self.unit == "count" else 0)
        decade = 10.0 ** math.floor(math.log10(least))
        step = next(decade * round_ for round_ in (1, 2, 5, 10) if decade * round_ >= least)
        numbers = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        return [(self.depth(step * n), format(step * n, _TICK_FORMATS[self.unit])) for n in numbers]


def plot(steps: Sequence[str], series: Sequence[Series], scale: Scale) -> Figure:
    ticks, crowded = scale.ticks(), len(steps) > _CROWDED
    grid = Stroke("".join(f"M0 {depth}h{len(steps)}" for depth, _ in ticks), "line", "grid")
    bars = _stacked([one for one in series if one.look == "bars"], scale, 0 if crowded else 0.1)
    others = [stroke for one in series if one.look != "bars" for stroke in _strokes(one, scale, crowded)]
    readings = [
        {"name": one.name, "colour": one.colour, "values": one.texts or _rounded(one.values)}
        | ({"lows": _rounded(one.lows)} if one.lows else {})
        for one in series
    ]
    return Figure(
        [grid, *bars, *others], ticks, {"steps": steps, "unit": scale.unit, "series": readings}, series
    )


def cells(steps: Sequence[str], rows: Sequence[Row]) -> Figure:
    """Neighbours of one strength are joined, which keeps 1,000 steps small."""
    height, crowded = 100 / len(rows), len(steps) > _CROWDED
    paths: dict[tuple[str, int], list[str]] = defaultdict(list)
    for place, row in enumerate(rows):
        levels = [None if one is None else round(one * _SHADES_OF_A_CELL) for one in row.strengths]
        for start, length, level in spells(levels):
            box = f"M{start} {(place + 0.06) * height:.2f}h{length}v{0.88 * height:.2f}h-{length}"
            paths[row.colour, level].append(box)
    strokes = [
        Stroke("".join(boxes), colour, "bars", round(0.12 + 0.88 * level / _SHADES_OF_A_CELL, 2))
        for (colour, level), boxes in paths.items()
    ]
    if not crowded:
        strokes.append(Stroke("".join(f"M{step} 0V100" for step in range(1, len(steps))), "card", "grid"))
    readings = [{"name": row.name, "colour": row.colour, "values": _rounded(row.values, 3)} for row in rows]
    return Figure(
        strokes,
        [(round((place + 0.5) * height, 2), row.label) for place, row in enumerate(rows)],
        {"steps": steps, "unit": "share", "series": readings, "rows": True},
        pixels=max(len(rows) * _ROW_PIXELS, 90),
    )


def spells(values: Sequence[Any]) -> list[tuple[int, int, Any]]:
    """The start, the length and the value of each run of equal values, but for those of None."""
    found, start = [], 0
    for value, run in groupby(values):
        length = len(list(run))
        if value is not None:
            found.append((start, length, value))
        start += length
    return found


def _strokes(series: Series, scale: Scale, crowded: bool) -> list[Stroke]:
    def points(values: Values) -> list[str]:
        return [f"{at + 0.5} {scale.depth(value)}" for at, value in enumerate(values) if value is not None]

    along = points(series.values)
    match series.look:
        case "marks":
            paths = {"marks": "".join(f"M{at + 0.5} 100v-6" for at, text in enumerate(series.texts) if text)}
        case "band":
            paths = {"band": _through([*along, *reversed(points(series.lows))])}
        case "dots":
            paths = {"small dots" if len(along) > _CROWDED else "dots": _dots(along)}
        case "line" if not crowded or len(along) == 1:
            paths = {"line": _through(along), "small dots": _dots(along)}
        case look:
            paths = {look: _through(along)}
    return [Stroke(path, series.colour, look) for look, path in paths.items() if path]


def _through(points: Sequence[str]) -> str:
    return "M" + "L".join(points) if points else ""


def _dots(points: Sequence[str]) -> str:
    return "".join(f"M{point}h0" for point in points)


def _stacked(series: Sequence[Series], scale: Scale, gap: float) -> list[Stroke]:
    """Each bar reaches down to the foot, and those beneath it are drawn over it."""
    tops: dict[int, float] = defaultdict(float)
    strokes = []
    for one in series:
        bars = []
        for at, value in enumerate(one.values):
            if value:
                tops[at] += value
                bars.append(f"M{at + gap} 100V{scale.depth(tops[at])}h{1 - 2 * gap}V100")
        strokes.append(Stroke("".join(bars), one.colour, "bars"))
    return strokes[::-1]


def _rounded(values: Values, digits: int = 4) -> Values:
    return [None if value is None else round(value, digits) for value in values]
