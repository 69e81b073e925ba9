"""Gives features their usual names and units back, and leaves out readings that cannot be corrected."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import groupby
from typing import overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.features.faults import SensorFault, in_order, instruments, is_partial, successor
from fdesl_tasks.rows.sparse import NO_READINGS, Column, SparseRows
from fdesl_tasks.rows.tables import Rows, readings_of


@overload
def apply_aliases(rows: pl.DataFrame, aliases: Mapping[str, str]) -> pl.DataFrame: ...
@overload
def apply_aliases(rows: SparseRows, aliases: Mapping[str, str]) -> SparseRows: ...
def apply_aliases(rows: Rows, aliases: Mapping[str, str]) -> Rows:
    """Renames columns. Where a row has a reading under both names, that of the usual name stands."""
    if not aliases:
        return rows
    if isinstance(rows, SparseRows):
        return _sparse_with_aliases(rows, aliases)
    columns = rows.to_dict()
    for other, usual in aliases.items():
        if other in columns:
            found, own = columns.pop(other), columns.get(usual)
            columns[usual] = found if own is None else own.fill_nan(None).fill_null(found)
    return pl.DataFrame(columns)


@overload
def repair(rows: pl.DataFrame, faults: Sequence[SensorFault]) -> pl.DataFrame: ...
@overload
def repair(rows: SparseRows, faults: Sequence[SensorFault]) -> SparseRows: ...
def repair(rows: Rows, faults: Sequence[SensorFault]) -> Rows:
    """Suspicions change nothing. Of two conversions of one reading, the later stands."""
    if not (applied := in_order(faults)):
        return rows
    rows = apply_aliases(rows, {fault.new_name: fault.feature for fault in applied if fault.new_name})
    for replaces, group in groupby(applied, lambda fault: fault.is_replacement):
        own = list(group)
        rows = reduce(_with_successor, own, rows) if replaces else _corrected(rows, own)
    return rows


def _with_successor(rows: Rows, fault: SensorFault) -> Rows:
    """Moves the readings that it concerns on by one instrument, so that ids may be visited on any days."""
    is_concerned, changed = concerned(rows, fault), dict[str, Column]()
    for name in instruments(fault.feature, rows.columns):
        places, values = readings_of(rows, name)
        moves, (kept, earlier) = is_concerned[places], changed.get(successor(name), NO_READINGS)
        order = np.argsort(both := np.concatenate([kept, places[moves]]))
        changed[successor(name)] = both[order], np.concatenate([earlier, values[moves]])[order]
        changed[name] = places[~moves], values[~moves]
    return _with_columns(rows, changed)


def _corrected(rows: Rows, applied: Sequence[SensorFault]) -> Rows:
    changed = {
        name: _repaired(rows, name, own)
        for name in rows.columns
        if (own := [fault for fault in applied if fault.feature == name and not fault.new_name])
    }
    return _with_columns(rows, changed)


def _with_columns(rows: Rows, changed: Mapping[str, Column]) -> Rows:
    gone = {name for name, (places, _) in changed.items() if not places.size}
    if isinstance(rows, SparseRows):
        found = {**rows.by_feature, **changed}
        return SparseRows.from_columns(rows.keys, {name: found[name] for name in found if name not in gone})
    columns = rows.to_dict()
    for name, (places, values) in changed.items():
        columns[name] = pl.repeat(None, rows.height, dtype=pl.Float32, eager=True).scatter(places, values)
    return pl.DataFrame({name: column for name, column in columns.items() if name not in gone})


def concerned(rows: Rows, fault: SensorFault) -> NDArray[np.bool_]:
    """The rows of the time and the things that a fault is about."""
    found = np.ones(rows.height, bool)
    if fault.start:
        found &= (rows.get_column("time") >= fault.start).to_numpy()
    if fault.until:
        found &= (rows.get_column("time") < fault.until).to_numpy()
    if fault.ids:
        found &= rows.get_column("id").cast(pl.String).is_in(fault.ids).to_numpy()
    return found


def _repaired(rows: Rows, name: str, faults: Sequence[SensorFault]) -> Column:
    places, read = readings_of(rows, name)
    values, is_kept = read.astype(np.float32), np.ones(places.size, bool)
    for fault in faults:
        chosen = concerned(rows, fault)[places] if is_partial(fault) else slice(None)
        if to := fault.conversion:
            values[chosen] = read[chosen].astype(np.float64) * to.scale + to.offset
        else:
            is_kept[chosen] = False
    return places[is_kept], values[is_kept]


def _sparse_with_aliases(rows: SparseRows, aliases: Mapping[str, str]) -> SparseRows:
    columns = dict(rows.by_feature)
    for other, usual in aliases.items():
        if other in columns:
            found = columns.pop(other)
            both = [columns[usual], found] if usual in columns else [found]
            places, values = map(np.concatenate, zip(*both, strict=True))
            places, first = np.unique(places, return_index=True)
            columns[usual] = places, values[first]
    return SparseRows.from_columns(rows.keys, columns)
