"""Finds sensors that stand still or have left their range, and tells a suspicion from evidence.

A feature is first screened by its last readings and the latest profiles. Only a suspect is compared with
the earlier rows, so an ordinary night reads none.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.faults import Conversion, SensorFault, applied, repair_profile
from fdesl_tasks.features.labelled_readings import YOUNG, Memory, explains, leans
from fdesl_tasks.features.renames import find_renames
from fdesl_tasks.features.repairs import concerned, repair
from fdesl_tasks.features.witnesses import contradicted
from fdesl_tasks.rows.tables import Rows, readings_of

Readings = NDArray[np.float32]

# Fewer readings than this show neither a fault nor what is usual.
_FEW = 30
_LAST_ROWS = 2000
_MOST_WITNESSES = 50
# Other sensors are evidence if they contradict this share of the readings.
_CONTRADICTED = 0.9
# A run of one value is suspect from this many times the longest that the sensor has had.
_RUN_FACTOR = 4
# A value that takes this share of the earlier readings is one at which the sensor rests, as a light at 0.
_RESTING = 0.05
DAYS = 7
"""The earlier days that show what is usual."""
# Readings that keep their zero may have another unit if their peak moves up or down by these factors.
_LARGER, _SMALLER = 5, 50
_CONVERSIONS = (
    Conversion(name="from °F to °C", scale=5 / 9, offset=-160 / 9),
    Conversion(name="from °C to °F", scale=9 / 5, offset=32),
    Conversion(name="from K to °C", scale=1, offset=-273.15),
    Conversion(name="from °C to K", scale=1, offset=273.15),
    *(Conversion(name=f"times {10.0**power:g}", scale=10.0**power) for power in (-6, -3, -2, -1, 1, 2, 3, 6)),
)
# An angle that passes north reads right, although it has left its range.
_TURNS = tuple(Conversion(name="a turn", scale=1, offset=turn) for turn in (360, -360, 2 * np.pi, -2 * np.pi))


@dataclass(frozen=True)
class SensorHistory:
    """The latest days, already repaired."""

    profile: Profile
    """Of the last of them."""
    rows: Callable[[], Sequence[Rows]]
    """A sample of each in time order, the latest day last."""
    faults: Sequence[SensorFault] = ()
    """Those of the last day."""
    labelled: Memory = field(default_factory=dict)

    def readings(self, name: str) -> list[Readings]:
        """Of each day that has any."""
        return [found for table in self.rows() if (found := readings_of(table, name)[1]).size]


def find_faults(
    day: date, rows: Blocks, past: SensorHistory, unchecked: Collection[str] = ()
) -> tuple[SensorFault, ...]:
    """Yesterday's faults that last, and today's new ones."""
    today = rows.profile
    earlier = [
        fault.replace(
            start=None,
            onset=fault.onset or fault.start,
            basis="suspicion" if fault.basis == "assumed" else fault.basis,
        )
        for fault in past.faults
        if fault.basis != "maintenance"
        and fault.kind != "unrelated"
        and not fault.until
        and fault.feature not in unchecked
    ]
    faults = [fault for fault in earlier if fault.new_name and _stays_renamed(fault, today)]
    sick = {fault.feature: fault for fault in earlier if not fault.new_name}
    for name, times, values in rows.readings(list(sick)):
        if end := _lasting(sick[name], values):
            faults.append(sick[name].replace(until=_moment(times, end)))

    skipped = {*unchecked, *(name for fault in faults for name in (fault.feature, fault.new_name))}
    checked = [
        name
        for name, (count, _, _) in today.features.items()
        if count >= _FEW and name in past.profile.features and name not in skipped
    ]
    tails = _last_readings(rows, checked)
    suspects = [name for name in checked if _is_suspect(name, tails[name], today, past.profile)]
    for name, times, values in rows.readings(suspects):
        found = _stuck(day, name, values, past) or _jumped(day, name, values, past)
        if found and not explains(past.labelled, found[0]):
            fault = found[0].replace(start=_moment(times, found[1]))
            faults.append(_weighed(fault, rows, past, [other for other in checked if other != name]))
    renames = find_renames(day, rows, repair_profile(today, faults), past.profile, past.rows)
    return *faults, *(fault for fault in renames if skipped.isdisjoint((fault.feature, fault.new_name)))


def _moment(times: pl.Series, position: int) -> datetime | None:
    """The time of a reading that divides the day. Rows without times all have the same."""
    return times[position] if position < len(times) and times[position] > times[0] else None


def _weighed(fault: SensorFault, rows: Blocks, past: SensorHistory, others: list[str]) -> SensorFault:
    """Makes a suspicion evidence, if the readings cannot be true.

    A noisy sensor cannot stand still within its range. At its ends or beyond, it may have met its limit or
    been switched off, so only the other sensors can tell. They cannot where a class may lie out there
    too. A change of unit is undone only if they then agree again.
    """
    assert fault.value is not None
    earlier = np.concatenate(past.readings(fault.feature))
    low, high = fault.usual or (earlier.min(), earlier.max())
    within = earlier[(low < earlier) & (earlier < high)]
    if fault.kind == "stuck" and low < fault.value < high and _is_noisy(within):
        return fault.replace(basis="evidence")
    if leans(past.labelled, fault, earlier):
        return fault
    witnesses = sorted(others, key=lambda name: -rows.profile.features[name][0])[:_MOST_WITNESSES]
    now = rows.gather_every(1 + rows.height // _LAST_ROWS, [fault.feature, *witnesses])
    now = now.filter(concerned(now, fault))
    if not witnesses or contradicted(fault.feature, witnesses, past.rows(), now) < _CONTRADICTED:
        return fault

    def agree_after(to: Conversion | None) -> bool:
        converted = repair(now, applied([fault.replace(conversion=to)]))
        return (
            bool(to) and contradicted(fault.feature, witnesses, past.rows(), converted) <= 1 - _CONTRADICTED
        )

    if agree_after(fault.conversion):
        return fault.replace(basis="evidence")
    return fault if any(map(agree_after, _TURNS)) else fault.replace(basis="evidence", conversion=None)


def _is_noisy(readings: Readings) -> bool:
    """A switch, a set point or a counter holds its value by design."""
    return readings.size >= _FEW and float(np.mean(np.diff(readings) != 0)) >= 0.5


def _last_readings(rows: Blocks, names: Sequence[str]) -> dict[str, Readings]:
    tails = dict.fromkeys(names, np.empty(0, np.float32))
    for block in rows if names else ():
        last = block[-_LAST_ROWS:]
        for name, tail in tails.items():
            found = readings_of(last, name)[1]
            latest = found if found.size >= _FEW else readings_of(block, name)[1]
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


def _lasting(fault: SensorFault, values: Readings) -> int:
    """For how many of the day's readings yesterday's fault goes on."""
    if fault.usual is None:
        is_faulty = values == np.float32(fault.value)
    else:
        (low, high), level = fault.usual, fault.value or 0.0
        if 0 <= low < 0.05 * high:  # near zero all units agree, so only the day's peak can tell
            peak = np.quantile(values, 0.9)
            is_usual = abs(peak - high / 2) < abs(peak - level) and peak <= 2 * high
            return 0 if is_usual and not (level > high and peak < high / 4) else values.size
        is_faulty = (np.abs(values - (low + high) / 2) > np.abs(values - level)) | (values > 2 * high - low)
    end = int(np.argmax(np.append(0, np.cumsum(np.where(is_faulty, 1, -1)))))
    return (
        values.size if 2 * end > values.size > 0 and values.size - end < _FEW else end if end >= _FEW else 0
    )


def _stuck(day: date, name: str, values: Readings, past: SensorHistory) -> tuple[SensorFault, int] | None:
    """The suspicion, and the position of its first reading."""
    value, changes = values[-1], np.flatnonzero(values != values[-1])
    start = int(changes[-1]) + 1 if changes.size else 0
    run, (_, mean, spread) = values.size - start, past.profile.features[name]
    if run < max(_FEW, YOUNG * values.size) or (spread == 0 and np.isclose(value, mean)):
        return None
    earlier = np.concatenate([values[:start], *(days := past.readings(name))])
    if not days or earlier.size < _FEW or np.unique(earlier).size < 3:  # a switch may stay on for any time
        return None
    resting = [end for end in (earlier.min(), earlier.max()) if np.mean(earlier == end) >= _RESTING]
    # Runs are compared as shares of their day, since the earlier days are samples.
    longest = max(_longest_run(found, resting) / found.size for found in days)
    if value in resting or longest >= 0.5 or run / values.size < min(_RUN_FACTOR * longest, 1.0):
        return None
    return SensorFault(feature=name, kind="stuck", since=day, basis="suspicion", value=float(value)), start


def _longest_run(values: Readings, ignored: Sequence[float]) -> int:
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    return int(np.diff(starts, append=values.size)[~np.isin(values[starts], ignored)].max(initial=0))


def _jumped(day: date, name: str, values: Readings, past: SensorHistory) -> tuple[SensorFault, int] | None:
    """The suspicion, and the position of its first reading."""
    days = past.readings(name)
    if len(days) < 2 or np.unique(earlier := np.concatenate(days)).size < 3 or earlier.size < _FEW:
        return None
    low, high = map(float, np.quantile(earlier, [0.005, 0.995]))
    width, peak = high - low, float(np.quantile(values, 0.9))
    far = (values < low - width) | (values > high + width)
    start = int(np.argmax(far))
    # Within a day, a jump is one step: the readings before it are usual, where a drift would be on its way.
    is_step = not start or low - width / 2 <= values[start - 1] <= high + width / 2
    is_long = far[start:].size >= max(_FEW, YOUNG * values.size)
    if not (width and far[start:].mean() >= 0.95 and is_long and is_step):
        peaks = [float(np.quantile(found, 0.9)) for found in days]
        rescaled = peak > _LARGER * high or 0 < values.max() * _SMALLER < min(peaks)
        if not (min(high, *peaks) > 0 and rescaled):
            return None
        start = 0
    if np.ptp(moved_to := values[start:]) == 0:
        return None
    fault = SensorFault(
        feature=name,
        kind="jump",
        since=day,
        basis="suspicion",
        value=float(np.quantile(moved_to, 0.9)),
        usual=(low, high),
        conversion=_conversion(moved_to, low, high, float(np.median([found.std() for found in days]))),
    )
    return fault, start


def _conversion(values: Readings, low: float, high: float, spread: float) -> Conversion | None:
    """A common change of unit that would restore the usual range and spread. It proves nothing."""
    (bottom, top), margin = np.quantile(values, [0.01, 0.99]), (high - low) / 2
    misfits = {
        to: abs(np.log(to.scale * values.std() / max(spread, 1e-30)))
        for to in _CONVERSIONS
        if low - margin <= to.scale * bottom + to.offset
        and low + margin / 2 <= to.scale * top + to.offset <= high + margin
    }
    best = min(misfits, key=misfits.__getitem__, default=None)
    return best if best and misfits[best] < np.log(_LARGER) else None
