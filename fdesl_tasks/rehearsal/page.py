"""A rehearsal as one HTML file that needs no network."""

from fdesl_tasks.common.text import counted, quantity
from fdesl_tasks.monitoring.drawing import Figure, Look, Scale, Series, plot
from fdesl_tasks.monitoring.rendering import render
from fdesl_tasks.rehearsal.advice import on_estimate, on_overlap
from fdesl_tasks.rehearsal.findings import Rehearsal, Scenario, Verdict

_LOOKS: dict[Scenario, tuple[str, Look]] = {
    "guess": ("series-8", "dashed"),
    "unchanged": ("stayed", "line"),
    "do_nothing": ("series-2", "line"),
    "carried": ("series-1", "line"),
    "carried_with_labels": ("series-4", "line"),
    "fully_labelled": ("series-3", "line"),
}
_TONES: dict[Verdict, str] = {
    "helps": "evolved",
    "not_needed": "good",
    "unclear": "late",
    "needs_labels": "late",
    "does_not_help": "bad",
    "no_signal": "bad",
}


def rehearsal_page(found: Rehearsal) -> str:
    return render(
        "rehearsal.html",
        found=found,
        tone=_TONES[found.verdict],
        colours={scenario: colour for scenario, (colour, _) in _LOOKS.items()},
        on_overlap=on_overlap(found),
        on_estimate=on_estimate(found),
        over_time=_over_time(found),
        calibration=_calibration(found),
        by_overlap=_by_overlap(found),
        predicted=_predicted(found),
    )


def _over_time(found: Rehearsal) -> Figure:
    periods = [period.error or period.accuracy or {} for period in found.periods]
    series = [
        Series(found.titles[scenario][0], *_LOOKS[scenario], [figures[scenario] for figures in periods])
        for scenario in periods[0]
    ]
    return _plot(found, _periods(found), series)


def _calibration(found: Rehearsal) -> Figure:
    said = [period.estimate for period in found.periods]
    low, high = ([one.interval[end] for one in said] for end in (0, 1))
    series = [
        Series("interval", "interval", "band", high, lows=low),
        Series("estimated", "series-1", "line", [one.expected for one in said]),
        Series("by labels", "ink", "dots", [one.measured for one in said]),
    ]
    return _plot(found, _periods(found), series)


def _by_overlap(found: Rehearsal) -> Figure | None:
    if found.overlap is None:
        return None
    trials, by = found.overlap.trials, found.measure
    baselines: tuple[Scenario, ...] = ("unchanged", "do_nothing")
    series = [
        Series(
            found.titles["carried"][0],
            *_LOOKS["carried"],
            [getattr(trial, "error" if found.units else by) for trial in trials],
        ),
        *(
            Series(
                found.titles[baseline][0],
                _LOOKS[baseline][0],
                "dashed",
                [found.scale.figure(found.scenarios[baseline].of(by))] * len(trials),
            )
            for baseline in baselines
        ),
    ]
    return _plot(found, [counted(trial.rows, "row") for trial in trials], series)


def _predicted(found: Rehearsal) -> Figure | None:
    """Against the truth. A perfect model would follow the dashed line."""
    if not (bands := found.predicted):
        return None
    low, high = ([band.interval[end] if band.interval else None for band in bands] for end in (0, 1))
    series = [
        Series("nine predictions in ten", "interval", "band", high, lows=low),
        Series("true", "series-8", "dashed", [band.truth for band in bands]),
        Series("predicted", "series-1", "line", [band.mean for band in bands]),
    ]
    values = [value for one in series for value in (*one.values, *one.lows) if value is not None]
    room = (max(values) - min(values)) / 20
    return plot(
        [quantity(band.truth) for band in bands],
        series,
        Scale(min(values) - room, max(values) + room, "number"),
    )


def _plot(found: Rehearsal, steps: list[str], series: list[Series]) -> Figure:
    values = [value for one in series for value in (*one.values, *one.lows)]
    if found.units:
        return plot(steps, series, Scale.of(values, "number"))
    scale = Scale.of(values, "share", from_zero=False)
    return plot(steps, series, Scale(max(scale.low, 0), scale.high, "share"))


def _periods(found: Rehearsal) -> list[str]:
    starts = [period.first for period in found.periods if period.first]
    if not starts:
        return [f"period {number}" for number in range(1, len(found.periods) + 1)]
    days = [f"{start:%F}" for start in starts]
    return days if len(set(days)) == len(days) else [f"{start:%m-%d %H:%M}" for start in starts]
