"""Gives features their usual names and units back, and leaves out those that cannot be corrected."""

from collections.abc import Mapping, Sequence
from typing import overload

import numpy as np
import polars as pl

from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.sparse import Rows, SparseRows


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
    if not faults:
        return rows
    renamed = {
        fault.new_name: fault.feature for fault in faults if fault.kind == "renamed" and fault.new_name
    }
    if isinstance(rows := apply_aliases(rows, renamed), SparseRows):
        return _sparse_repaired(rows, faults)
    columns = rows.to_dict()
    for fault in faults:
        if fault.is_masked:
            columns.pop(fault.feature, None)
        elif (to := fault.conversion) and (read := columns.get(fault.feature)) is not None:
            converted = (read * to.scale + to.offset).cast(read.dtype)
            columns[fault.feature] = (
                converted.zip_with(rows["time"] >= fault.start, read) if fault.start else converted
            )
    return pl.DataFrame(columns)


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


def _sparse_repaired(rows: SparseRows, faults: Sequence[SensorFault]) -> SparseRows:
    columns = dict(rows.by_feature)
    for fault in faults:
        if fault.is_masked:
            columns.pop(fault.feature, None)
        elif (to := fault.conversion) and fault.feature in columns:
            places, read = columns[fault.feature]
            is_faulty = (rows.keys["time"].gather(places) >= fault.start).to_numpy() if fault.start else True
            columns[fault.feature] = places, np.where(is_faulty, read * to.scale + to.offset, read)
    return SparseRows.from_columns(rows.keys, columns)
