"""Finds columns that stop just as others start, which is no overlap. Readings cannot prove a rename."""

from collections.abc import Callable, Sequence
from datetime import date
from difflib import SequenceMatcher
from typing import Literal

import numpy as np
import pandas as pd

from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.changes import arrivals, silences
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.rows.tables import Rows, matrix, stack

# Features in fewer of the rows than this come and go by chance.
_MIN_RATE = 0.1
# More columns than this at once are new hardware, and the verdict already names them.
_MOST_PAIRS = 32
# Only features in this share of the rows are matched by their readings alone. Others must keep their port.
_DENSE = 0.8
# It may be one sensor under two names if its mean moves by less than this many standard deviations, and its
# spread grows and its peak falls by less than these factors.
_SHIFT, _SPREAD, _DWARFED = 3.0, 5.0, 100.0


def find_renames(
    day: date,
    rows: Blocks,
    today: Profile,
    yesterday: Profile,
    earlier: Callable[[], Sequence[Rows]],
) -> list[SensorFault]:
    before, now = yesterday.rates, today.rates
    stopped = [name for name in silences(before, now, today.rows).features if before[name] >= _MIN_RATE]
    # Beside a far faster instrument, a column that goes on as before is in hardly any rows.
    stopped = [
        name for name in stopped if now.get(name, 0) * today.rows < _MIN_RATE * before[name] * yesterday.rows
    ]
    started = [name for name in arrivals(before, now).features if now[name] >= _MIN_RATE]
    if not 0 < len(stopped) == len(started) <= _MOST_PAIRS:
        return []
    days = earlier()
    if any(name in table.columns for table in days for name in started):  # it has only come back
        return []
    past = Blocks.of(stack(days))
    then, since = _frame(past, stopped), _frame(rows, started)

    pairs = _pair_up(then, since)
    if not all(min(before[old], now[new]) >= _DENSE or _port(old) == _port(new) for old, new in pairs):
        return []
    alike = all(_distance(then[old], since[new]) < 1 for old, new in pairs)
    if len(pairs) > 1 and not alike:
        return []
    kind: Literal["renamed", "replaced"] = "renamed" if alike else "replaced"
    return [
        SensorFault(feature=old, new_name=new, kind=kind, since=day, basis="suspicion") for old, new in pairs
    ]


def _frame(rows: Blocks, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        matrix(rows.gather_every(1 + rows.height // 5000, names), names), columns=names, dtype=float
    )


def _pair_up(old: pd.DataFrame, new: pd.DataFrame) -> list[tuple[str, str]]:
    """By their readings and their names, as when a reader is renamed and its antennas keep their ports."""
    from scipy.optimize import linear_sum_assignment

    cost = [
        [min(_distance(old[a], new[b]), 2) - 2 * SequenceMatcher(None, a, b).ratio() for b in new.columns]
        for a in old.columns
    ]
    return [(old.columns[a], new.columns[b]) for a, b in zip(*linear_sum_assignment(cost), strict=True)]


def _port(name: str) -> str:
    return name.rpartition(":")[2]


def _distance(old: pd.Series, new: pd.Series) -> float:
    """Below 1, the two columns could be one sensor's. A quiet day may have far less spread than usual."""
    spread = max(old.std(), 1e-9)
    distance = max(abs(old.mean() - new.mean()) / spread / _SHIFT, new.std() / spread / _SPREAD)
    is_dwarfed = 0 < new.abs().max() * _DWARFED < old.abs().max()
    return np.inf if is_dwarfed or np.isnan(distance) else float(distance)
