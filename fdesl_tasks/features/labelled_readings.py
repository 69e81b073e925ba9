"""What each sensor has read in labelled rows. Readings like those are never a fault, however old they are."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.rows.tables import Rows, as_sparse

# A class rests at a value if so many of its readings in a row have it, or this share of them all.
_RUN, _RESTING = 10, 0.2
_MOST_RESTING = 64
# The share of a class's readings at each end that may be glitches.
_OUTLYING = 0.01
# A run at the day's end may be a fault too young to be found, until it has this share of the readings.
YOUNG = 0.1


class LabelledReadings(Frozen):
    """Of one sensor, over all classes."""

    low: float
    high: float
    medians: tuple[float, float]
    """The lowest and the highest of the classes' own."""
    resting: tuple[float, ...] = ()
    """The values at which some class stands still."""
    freezes: bool = False
    """Some class stands still within the range, so it may do so at any value."""

    def joined(self, later: "LabelledReadings") -> "LabelledReadings":
        return LabelledReadings(
            low=min(self.low, later.low),
            high=max(self.high, later.high),
            medians=(min(self.medians[0], later.medians[0]), max(self.medians[1], later.medians[1])),
            resting=tuple(dict.fromkeys((*self.resting, *later.resting)))[:_MOST_RESTING],
            freezes=self.freezes or later.freezes,
        )


Memory = Mapping[str, LabelledReadings]


def explains(memory: Memory, fault: SensorFault) -> bool:
    """Whether some labelled class has read as the sensor does now."""
    if (seen := memory.get(fault.feature)) is None or fault.value is None:
        return False
    if fault.usual is None:
        return fault.value in seen.resting or (seen.freezes and seen.low <= fault.value <= seen.high)
    low, high = fault.usual
    is_inside = low <= fault.value <= high  # as when a light that is off at night has become far dimmer
    return not is_inside and seen.low - (high - low) / 2 <= fault.value <= seen.high + (high - low) / 2


def leans(memory: Memory, fault: SensorFault, usual: NDArray[np.float32]) -> bool:
    """Whether an event may lie on that side of the `usual` readings: some class does, or none is known."""
    assert fault.value is not None
    if (seen := memory.get(fault.feature)) is None:
        return True
    low, lowish, highish, high = np.quantile(usual, [0.005, 0.1, 0.9, 0.995])
    if fault.value > (low + high) / 2:
        return bool(seen.medians[1] > highish or seen.high - high > (high - low) / 2)
    return bool(seen.medians[0] < lowish or low - seen.low > (high - low) / 2)


def remembered(memory: Memory, rows: Rows, labels: pl.Series) -> dict[str, LabelledReadings]:
    """With one more day's labelled rows, which are in time order."""
    table, value, own = as_sparse(rows), pl.col("value"), ("feature", "label")
    cells = table.cells.tocsc()
    readings = pl.DataFrame(
        {
            "feature": np.repeat(np.arange(len(table.features)), np.diff(cells.indptr)),
            "label": labels.rank("dense").gather(cells.indices),
            "value": cells.data,
        }
    )
    stretch = value.rle_id().over("feature")
    readings = readings.with_columns(stretch=stretch, is_last=stretch == stretch.max().over("feature"))
    readings = readings.with_columns(
        run=value.rle_id().over(own),
        size=pl.len().over(own),
        is_young=pl.col("is_last") & (pl.col("is_last").mean().over("feature") < YOUNG),
        is_extreme=(value == value.min().over("feature")) | (value == value.max().over("feature")),
    )
    length = (~pl.col("is_young")).sum().over(*own, "run")
    repeats = pl.len().over(*own, "value")
    rests = (length >= _RUN) | (repeats >= (_RESTING * pl.col("size")).clip(3))
    still, still_here = (pl.col("is_still").sum().over("feature", *more) for more in ((), ("value",)))
    classes = (
        readings.with_columns(rests=rests, is_still=length >= _RUN)
        .with_columns(is_marked=pl.col("is_extreme") | (still_here >= (_RESTING * still).clip(_RUN)))
        .group_by(own)
        .agg(
            low=value.quantile(_OUTLYING),
            high=value.quantile(1 - _OUTLYING),
            median=value.median(),
            # A coarse sensor pauses at every other value, so only its ends and its favourites are kept.
            resting=value.filter(pl.col("rests") & pl.col("is_marked")).unique().sort(),
            freezes=(pl.col("is_still") & ~pl.col("is_extreme")).mean() >= 1 - YOUNG,
        )
    )
    found = dict(memory)
    for place, _, low, high, median, resting, freezes in classes.sort(own).iter_rows():
        name, seen = (
            table.features[place],
            LabelledReadings(low=low, high=high, medians=(median, median), resting=resting, freezes=freezes),
        )
        found[name] = found[name].joined(seen) if name in found else seen
    return found
