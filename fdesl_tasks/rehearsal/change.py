"""The planned change: which features go and come, and where in the history it is made to happen."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import product

import numpy as np

from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.errors import FdeslError
from fdesl_tasks.ingest.layouts import folded
from fdesl_tasks.ingest.source import quoted
from fdesl_tasks.model.target import is_numeric, labels_in, strata
from fdesl_tasks.rehearsal.history import LabelledHistory
from fdesl_tasks.rows.tables import observed

FEWEST_LABELS = 100
"""With fewer, the stages have too few rows to train on and to tell the scenarios apart."""
_FEWEST_IN_A_STAGE = 10
BEFORE, OVERLAP = 40, 15
"""The usual percentages of the labelled rows."""
_LATE = 0.1
"""Columns whose first reading comes after this share of the history were really installed then."""


@dataclass(frozen=True)
class PlannedChange:
    retire: tuple[str, ...]
    """As the user knows them, like `add`."""
    add: tuple[str, ...]
    old: tuple[str, ...]
    """The features before the change."""
    new: tuple[str, ...]
    """The features after it."""

    @property
    def retired(self) -> list[str]:
        return sorted(set(self.old) - set(self.new))

    @property
    def added(self) -> list[str]:
        return sorted(set(self.new) - set(self.old))


@dataclass(frozen=True)
class Cut:
    """The positions of each stage's rows. Labels count only in `previous`, unless a scenario says so."""

    previous: range
    overlap: range
    """Empty for a removal, which needs none."""
    current: range
    """The first rows after the change, among which the pipeline asks for labels."""
    graded: range
    """The rest, whose labels no model sees."""
    graded_unchanged: range
    """The same, unless the retired columns really have no readings there."""
    moved_to: tuple[int, int] | None = field(default=None, kw_only=True)
    """The percentages that were taken in place of the usual ones."""

    @property
    def has_happened(self) -> bool:
        return self.graded_unchanged != self.graded


def plan_change(history: LabelledHistory, retire: Sequence[str], add: Sequence[str]) -> PlannedChange:
    gone, come = _columns(history, "--retire", retire), _columns(history, "--add", add)
    if both := [name for name in gone if name in come]:
        raise FdeslError(f"{abbreviate(both)} cannot be both retired and added.")
    old, new = (
        tuple(sorted(feature for name, feature in history.columns.items() if name not in without))
        for without in (set(come), set(gone))
    )
    if not new:
        raise FdeslError("No column would be left. Retire fewer, or name those that replace them with --add.")
    if not old:
        raise FdeslError("No column would be there before the change. Add fewer.")
    return PlannedChange(gone, come, old, new)


def _columns(history: LabelledHistory, flag: str, written: Sequence[str]) -> tuple[str, ...]:
    """A name may hold commas of its own, so the whole is tried before its parts."""
    found: list[str] = []
    for text in written:
        parts = [text] if "*" not in text and _matching(history, text) else text.split(",")
        for part in filter(None, map(str.strip, parts)):
            if not (names := _matching(history, part)):
                spelled = {folded(name): quoted(name) for name in history.columns}
                close = get_close_matches(folded(part), spelled, n=1)
                raise FdeslError(
                    f"{flag}: {history.name} has no feature {quoted(part)}. It has "
                    f"{abbreviate(list(spelled.values()), 12)}."
                    + (f" Did you mean {spelled[close[0]]}?" if close else "")
                )
            found += names
    return tuple(dict.fromkeys(found))


def _matching(history: LabelledHistory, name: str) -> list[str]:
    if name in history.columns:
        return [name]
    if "*" in name:
        pattern = name.casefold().replace("[", "[[]")
        return [column for column in history.columns if fnmatchcase(column.casefold(), pattern)]
    alike = [column for column in history.columns if folded(column) == folded(name)]
    return alike if len(alike) == 1 else []


def find_cut(history: LabelledHistory, change: PlannedChange, before: int | None, overlap: int | None) -> Cut:
    """A percentage that is not given is the usual one, or the nearest whose stages hold more classes.

    The choice reads only where the classes lie, and no model's result. A number needs just two of its ranges.
    """
    usual = before or BEFORE, overlap or OVERLAP
    best = cut_history(history, change, usual[0] / 100, usual[1] / 100)
    labels, rows = labels_in(history.labels.drop_nulls()), history.labels.is_not_null().arg_true().to_numpy()
    codes = np.unique(strata(labels), return_inverse=True)[1]
    enough = 2 if is_numeric(labels) else codes.max() + 1

    def held(cut: Cut) -> tuple[int, int]:
        stages = (stage for stage in (cut.previous, cut.overlap, cut.graded) if stage)
        counts = (np.bincount(codes[slice(*rows.searchsorted([s.start, s.stop]))]) for s in stages)
        found = [min(int((own >= _FEWEST_IN_A_STAGE).sum()), enough) for own in counts]
        return min(found), sum(found)

    tried = product([before] if before else range(5, 81, 5), [overlap] if overlap else range(5, 41, 5))
    for shares in sorted(tried, key=lambda own: abs(own[0] - usual[0]) + abs(own[1] - usual[1])):
        if held(best)[0] < enough and sum(shares) <= 85:
            with suppress(FdeslError):
                if held(cut := cut_history(history, change, shares[0] / 100, shares[1] / 100)) > held(best):
                    best = replace(cut, moved_to=shares)
    return best


def cut_history(history: LabelledHistory, change: PlannedChange, before: float, overlap: float) -> Cut:
    """`before` and `overlap` are shares of the labelled rows. Of the rest, a third is the current stage.

    A history may hold a real change. The overlap is then moved to where both sets of columns have readings.
    """
    labelled = np.flatnonzero(history.labels.is_not_null().to_numpy())
    if (count := len(labelled)) < FEWEST_LABELS:
        raise FdeslError(
            f"{history.name} has {counted(count, 'labelled row')}, and a rehearsal needs {FEWEST_LABELS}."
        )
    first, last = _span(history, change.added, labelled)[0], _span(history, change.retired, labelled)[1]
    start, length = round(before * count), round(overlap * count)
    if not change.add:
        start = end = min(start + length, last if last > (1 - _LATE) * count else last * 3 // 4)
    elif first >= last:
        raise FdeslError(
            f"The readings of {abbreviate(change.retire)} end before those of {abbreviate(change.add)} "
            "begin, so there is no overlap to carry a model across."
        )
    else:
        start = max(first, min(start, max(last - length, last // 2)))
        end = min(start + length, last, (start + count) // 2 if first > _LATE * count else count)
    graded = end + (count - end) // 3
    unchanged = (graded, count) if last >= (graded + count) // 2 else (start, last)
    if min(start, graded - end, unchanged[1] - unchanged[0]) < _FEWEST_IN_A_STAGE:
        raise FdeslError(
            f"Only {counted(start, 'labelled row')} would come before the change, and {count - end:,} "
            "after it. Give more history, or other shares with --before and --overlap."
        )
    edges = np.concatenate([[0], labelled[1:], [history.rows.height]])
    spans = (0, start), (start, end), (end, graded), (graded, count), unchanged
    return Cut(*(range(edges[low], edges[high]) for low, high in spans))


def _span(
    history: LabelledHistory, features: Sequence[str], labelled: np.typing.NDArray[np.intp]
) -> tuple[int, int]:
    """Among the labelled rows, the first with a reading of these features, and the one after the last."""
    at = np.flatnonzero(observed(history.rows, features))
    if not at.size:
        return 0, len(labelled)
    return int(np.searchsorted(labelled, at[0])), int(np.searchsorted(labelled, at[-1], "right"))
