"""Finds sensors that are stuck, or whose readings have jumped to another unit or offset.

A feature is first screened by its last readings and the latest profiles. Only a suspect is compared with
the earlier rows, so an ordinary night reads none.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.faults import Conversion, SensorFault, repair_profile
from fdesl_tasks.features.renames import find_renames
from fdesl_tasks.sparse import Rows, readings_of

Readings = NDArray[np.float32]

# Fewer readings than this show neither a fault nor what is usual.
_FEW = 30
_LAST_ROWS = 2000
# A fault that began within the day must fill this share of its readings. A later one is found the next night.
_TAIL = 0.1
# A run of one value is suspect from this many times the longest that the sensor has had.
_RUN_FACTOR = 4
# A value that takes this share of the earlier readings is one at which the sensor rests, as a light at 0.
_RESTING = 0.05
DAYS = 7
"""The earlier days that show what is usual. A week of them also shows whether a sensor rests at weekends."""
# Readings that keep their zero have changed their unit if their peak moves up or down by these factors.
_LARGER, _SMALLER = 5, 50
_CONVERSIONS = (
    Conversion(name="from °F to °C", scale=5 / 9, offset=-160 / 9),
    Conversion(name="from °C to °F", scale=9 / 5, offset=32),
    Conversion(name="from K to °C", scale=1, offset=-273.15),
    Conversion(name="from °C to K", scale=1, offset=273.15),
    *(Conversion(name=f"times {10.0**power:g}", scale=10.0**power) for power in (-6, -3, -2, -1, 1, 2, 3, 6)),
)


@dataclass(frozen=True)
class SensorHistory:
    """The latest days, already repaired."""

    profile: Profile
    """Of the last of them."""
    rows: Callable[[], Sequence[Rows]]
    """A sample of each in time order, the latest day last."""
    faults: Sequence[SensorFault] = ()
    """Those of the last day."""


def find_faults(
    day: date, rows: Blocks, past: SensorHistory, unchecked: Collection[str] = ()
) -> tuple[SensorFault, ...]:
    """Yesterday's faults that last, and today's new ones."""
    today, earlier = rows.profile, [fault for fault in past.faults if fault.feature not in unchecked]
    sick = {fault.feature: fault for fault in earlier if not fault.new_name}
    still_sick = {name for name, _, values in rows.readings(list(sick)) if _lasts(sick[name], values)}
    faults = [
        fault.replace(start=None)
        for fault in earlier
        if (_stays_renamed(fault, today) if fault.new_name else fault.feature in still_sick)
    ]
    skipped = {*unchecked, *(name for fault in faults for name in (fault.feature, fault.new_name))}
    checked = [
        name
        for name, (count, _, _) in today.features.items()
        if count >= _FEW and name in past.profile.features and name not in skipped
    ]
    tails = _last_readings(rows, checked)
    suspects = [name for name in checked if _is_suspect(name, tails[name], today, past.profile)]
    for name, times, values in rows.readings(suspects):
        if found := _jumped(day, name, values, past) or _stuck(day, name, values, past):
            fault, position = found
            faults.append(fault.replace(start=times[position] if position else None))
    renames = find_renames(day, rows, repair_profile(today, faults), past.profile, past.rows)
    return (*faults, *(fault for fault in renames if fault.feature not in skipped))


def _readings(rows: Rows, name: str) -> Readings:
    return readings_of(rows, name)[1]


def _last_readings(rows: Blocks, names: Sequence[str]) -> dict[str, Readings]:
    tails = dict.fromkeys(names, np.empty(0, np.float32))
    for block in rows if names else ():
        last = block[-_LAST_ROWS:]
        for name, tail in tails.items():
            latest = found if (found := _readings(last, name)).size >= _FEW else _readings(block, name)
            tails[name] = np.concatenate([tail, latest[-_FEW:]])[-_FEW:]
    return tails


def _is_suspect(name: str, tail: Readings, today: Profile, yesterday: Profile) -> bool:
    """Whether its last readings are all the same or far from yesterday's, or its size has changed greatly."""
    (_, mean_now, spread_now), (_, mean, spread) = today.features[name], yesterday.features[name]
    size, size_now = np.hypot(mean, spread), np.hypot(mean_now, spread_now)
    has_moved = (
        abs(np.median(tail) - mean) > 4 * spread or not size / _SMALLER * 4 <= size_now <= size * _LARGER
    )
    return bool(has_moved or np.ptp(tail) == 0)


def _stays_renamed(fault: SensorFault, today: Profile) -> bool:
    return (
        fault.kind == "renamed" and fault.new_name in today.features and fault.feature not in today.features
    )


def _lasts(fault: SensorFault, values: Readings) -> bool:
    if not values.size:
        return False
    if fault.usual is None:
        return bool(np.mean(values == np.float32(fault.value)) > 0.5)
    (low, high), peak, level = fault.usual, np.quantile(values, 0.9), fault.value or 0.0
    is_usual = abs(peak - (low + high) / 2) < abs(peak - level) and peak <= 2 * high - low
    is_too_dim_to_tell = level > high and 0 <= low < 0.05 * high and peak < high / 4
    return bool(is_too_dim_to_tell or not is_usual)


def _stuck(day: date, name: str, values: Readings, past: SensorHistory) -> tuple[SensorFault, int] | None:
    """The fault, and the position of its first reading."""
    value, changes = values[-1], np.flatnonzero(values != values[-1])
    start = int(changes[-1]) + 1 if changes.size else 0
    run, (count, mean, spread) = values.size - start, past.profile.features[name]
    if run < max(_FEW, _TAIL * values.size) or (spread == 0 and np.isclose(value, mean)):
        return None
    days = [found for table in past.rows() if (found := _readings(table, name)).size]
    earlier = np.concatenate([values[:start], *days])
    if earlier.size < _FEW or np.unique(earlier).size < 3:  # a switch may stay on or off for any time
        return None
    if np.mean(earlier == value) >= _RESTING and value in (earlier.min(), earlier.max()):
        always_active = len(days) >= DAYS and all(np.any(found != value) for found in days)
        is_stuck = always_active and not start and run >= 0.75 * count
    else:
        # Runs are compared as shares of their day, since the earlier days are samples.
        floor = earlier.min()
        longest = max(_longest_run(found, floor) / found.size for found in days) if days else 1.0
        is_stuck = run / values.size >= min(_RUN_FACTOR * longest, 1.0) and longest < 0.5
    return (
        (SensorFault(feature=name, kind="stuck", since=day, value=float(value)), start) if is_stuck else None
    )


def _longest_run(values: Readings, ignored: float) -> int:
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    return int(np.diff(starts, append=values.size)[values[starts] != ignored].max(initial=0))


def _jumped(day: date, name: str, values: Readings, past: SensorHistory) -> tuple[SensorFault, int] | None:
    """The fault, and the position of its first reading."""
    days = [found for table in past.rows() if (found := _readings(table, name)).size]
    if len(days) < 2 or np.unique(earlier := np.concatenate(days)).size < 3 or earlier.size < _FEW:
        return None
    low, high = map(float, np.quantile(earlier, [0.005, 0.995]))
    width, peak = high - low, float(np.quantile(values, 0.9))
    far = (values < low - width) | (values > high + width)
    start = int(np.argmax(far))
    # Within a day, a jump is one step: the readings before it are usual, where a drift would be on its way.
    is_step = not start or low - width / 2 <= values[start - 1] <= high + width / 2
    if not (
        width
        and far[start:].mean() >= 0.95
        and far[start:].size >= max(_FEW, _TAIL * values.size)
        and is_step
    ):
        peaks = [float(np.quantile(found, 0.9)) for found in days]
        rescaled = peak > _LARGER * high or 0 < values.max() * _SMALLER < min(peaks)
        if not (min(high, *peaks) > 0 and rescaled):
            return None
        start = 0
    moved_to = values[start:]
    if np.ptp(moved_to) == 0:
        return None  # it is stuck
    fault = SensorFault(
        feature=name,
        kind="jump",
        since=day,
        value=float(np.quantile(moved_to, 0.9)),
        usual=(low, high),
        conversion=_conversion(name, moved_to, low, high, float(np.median([found.std() for found in days]))),
    )
    return fault, start


def _conversion(name: str, values: Readings, low: float, high: float, spread: float) -> Conversion | None:
    """The one common change of unit that fits the readings back into their usual range, and fills it.

    An offset can pass for one by chance, so it must also restore their spread, or suit the feature's name.
    """
    (bottom, top), margin = np.quantile(values, [0.01, 0.99]), (high - low) / 2
    excess = np.log(values.std() / max(spread, 1e-30))
    fitting = [
        to
        for to in _CONVERSIONS
        if low - margin <= to.scale * bottom + to.offset
        and low + margin / 2 <= to.scale * top + to.offset <= high + margin
        and ("temp" in name.lower() if to.offset else abs(excess + np.log(to.scale)) < abs(excess))
    ]
    return fitting[0] if fitting and (len(fitting) == 1 or fitting[0].offset) else None
