"""What each chart shows. Those over days share one axis, which has the days with files side by side."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from fdesl_tasks.common.text import abbreviate, printable
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.monitoring.drawing import Figure, Row, Scale, Series, Values, cells, plot, spells
from fdesl_tasks.monitoring.timeline import Band
from fdesl_tasks.registry.entries import Day

Days = Mapping[date, Day]

_SHADED = {Verdict.EVOLVING: "overlap", Verdict.DEGRADED: "outage", Verdict.REJECTED: "outage"}
_COLOURS = [f"series-{number}" for number in range(1, 9)]
_LABEL_CHARACTERS = 22


def timeline(days: Days, bands: Sequence[Band], *, sampled: bool) -> Figure:
    """A cell's colour tells its band's fate, and its strength the band's readings against their peak."""

    def where_observed(band: Band, values: np.typing.NDArray[np.float64]) -> Values:
        observed = (band.shares > 0).tolist()
        return [
            value if is_observed else None
            for value, is_observed in zip(values.tolist(), observed, strict=True)
        ]

    noun = "+ features" if sampled else " features"
    rows = [
        Row(
            label=_short(band.names[0]) if band.size == 1 else f"{band.size:,}{noun}",
            name=_members(band),
            colour=band.fate,
            values=where_observed(band, band.shares),
            strengths=where_observed(band, band.strength),
        )
        for band in bands
    ]
    return _shaded(days, cells(_steps(days), rows))


def accuracy(days: Days) -> Figure:
    """Or a number's error."""
    scores = [entry.scores for entry in days.values()]
    estimates = [found.quality if found else None for found in scores]
    ends = [sorted(map(found.figure, found.interval)) if found else None for found in estimates]
    low, high = ([found[end] if found else None for found in ends] for end in (0, 1))
    graded = [entry.measured for entry in days.values()]
    estimated, measured = (
        [found.figure(found.value) if found else None for found in each] for each in (estimates, graded)
    )
    changes, last = [], None
    for found in scores:
        changes.append(found.version if found and found.version != last else None)
        last = found.version if found else last
    series = [
        Series("interval", "interval", "band", high, lows=low),
        Series("estimated", "series-1", "line", estimated),
        Series("by labels", "ink", "dots", measured),
        Series("new model", "series-4", "marks", texts=changes),
    ]
    scale = Scale.of([*low, *high, *measured], "share", from_zero=False)
    units = [one.units if (one := own or said) else None for own, said in zip(graded, estimates, strict=True)]
    if any(units):
        guess, bias = ([getattr(found, name, None) for found in units] for name in ("guess", "bias"))
        series[3:3] = [
            Series("guessing", "series-8", "dashed", guess),
            Series("bias", "series-2", "dots", bias),
        ]
        scale = Scale.of([*high, *measured, *guess, *bias], "number")
    return _shaded(days, plot(_steps(days), series, scale))


def volume(days: Days) -> Figure:
    rows = [entry.counts.rows for entry in days.values()]
    lost = [entry.counts.quarantined or None for entry in days.values()]
    series = [Series("rows", "stayed", "bars", rows), Series("quarantined lines", "bad", "dots", lost)]
    return _shaded(days, plot(_steps(days), series, Scale.of([*rows, *lost], "count")))


def drift(days: Days, threshold: float) -> Figure:
    drifts = (entry.accepted.drift if entry.accepted else None for entry in days.values())
    sizes = [found.size if found else None for found in drifts]
    series = [
        Series("drift", "series-1", "line", sizes),
        Series("threshold", "muted", "dashed", [threshold] * len(days)),
    ]
    return _shaded(days, plot(_steps(days), series, Scale.of([*sizes, threshold], "number")))


def mix(days: Days) -> Figure:
    mixes = [entry.scores.mix if entry.scores else {} for entry in days.values()]
    totals: Counter[str] = Counter()
    for found in mixes:
        totals.update(found)
    room = len(_COLOURS) if len(totals) <= len(_COLOURS) else len(_COLOURS) - 1
    shown = sorted(name for name, _ in totals.most_common(room))
    groups = [(_short(name), [name]) for name in shown]
    if others := sorted(totals.keys() - set(shown)):
        groups.append((f"{len(others):,} others", others))
    series = []
    for (label, names), colour in zip(groups, _COLOURS, strict=False):
        shares = [sum(f.get(name, 0) for name in names) / sum(f.values()) if f else None for f in mixes]
        series.append(Series(label, colour, "bars", shares))
    return _shaded(days, plot(_steps(days), series, Scale(0, 1, "share")))


def curves(steps: Sequence[float], terms: Mapping[str, Values]) -> Figure:
    """How a model's training went."""
    series = [
        Series(name, colour, "line", values)
        for (name, values), colour in zip(terms.items(), _COLOURS, strict=False)
    ]
    scale = Scale.of([value for values in terms.values() for value in values], "number")
    return plot([f"step {step:g}" for step in steps], series, scale)


def _steps(days: Days) -> list[str]:
    return [str(day) for day in days]


def _shaded(days: Days, figure: Figure) -> Figure:
    return replace(figure, shades=spells([_SHADED.get(entry.verdict) for entry in days.values()]))


def _members(band: Band) -> str:
    more = f" and {band.size - len(band.names):,} more" if band.size > len(band.names) else ""
    return abbreviate([printable(name) for name in band.names]) + more


def _short(name: str) -> str:
    """Names tend to differ in their ends."""
    half = _LABEL_CHARACTERS // 2
    return printable(name if len(name) <= _LABEL_CHARACTERS else f"{name[: half - 1]}…{name[-half:]}")
