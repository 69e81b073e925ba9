"""Finds the overlap within a window's rows, since hardware is not switched at midnight."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.features.windows import Window
from fdesl_tasks.rows.tables import Rows, observed

# A feature has stopped when it ends in a silence this many times its longest before, and this long.
_GAP = 5
_MIN_GAP_ROWS = 20


@dataclass(frozen=True)
class Overlap:
    after: NDArray[np.bool_]
    """The rows that lack the old features, and so belong to the current stage."""
    stopped_early: frozenset[str]
    """Old features that stopped before the new ones were under way."""
    stopped: frozenset[str]
    """Old features that have stopped by the last row."""


def find_overlap(earlier: Rows, rows: Rows, window: Window, change_share: float) -> Overlap:
    """The overlap lasts until a real share of the old features has stopped.

    Both tables are in time order. `earlier` is from before the window, and shows how long a feature
    may be quiet in the ordinary course of a day.
    """
    start = int(np.argmax(observed(rows, window.new))) if rows.height else 0
    stops = {name: _stop(observed(earlier, [name]), observed(rows, [name])) for name in window.old}
    early = frozenset(name for name, stop in stops.items() if stop < min(start + _MIN_GAP_ROWS, rows.height))
    paired = {name: rate for name, rate in window.old.items() if name not in early}
    end, stopped, enough = rows.height, 0.0, change_share * sum(paired.values())
    for name in sorted(paired, key=stops.__getitem__):
        stopped += paired[name]
        if stopped >= enough:
            end = stops[name]
            break
    gone = frozenset(name for name, stop in stops.items() if stop < rows.height)
    return Overlap((np.arange(rows.height) >= end) | ~observed(rows, paired), early, gone)


def _stop(earlier: NDArray[np.bool_], present: NDArray[np.bool_]) -> int:
    """The position in `present` from which a feature is gone for good, or its length."""
    at = np.flatnonzero(np.concatenate([[True], earlier, present]))
    tail = earlier.size + present.size - int(at[-1])
    if at.size > _MIN_GAP_ROWS and tail >= max(_MIN_GAP_ROWS, _GAP * np.diff(at).max()):
        return max(present.size - tail, 0)
    return present.size
