"""Gives features their usual names and units back, and leaves out those that cannot be corrected."""

from collections.abc import Mapping, Sequence

import polars as pl

from fdesl_tasks.features.faults import SensorFault


def apply_aliases(rows: pl.DataFrame, aliases: Mapping[str, str]) -> pl.DataFrame:
    """Renames columns. Where a row has a reading under both names, that of the usual name stands."""
    columns = rows.to_dict()
    for other, usual in aliases.items():
        if other in columns:
            found, own = columns.pop(other), columns.get(usual)
            columns[usual] = found if own is None else own.fill_nan(None).fill_null(found)
    return pl.DataFrame(columns) if aliases else rows


def repair(rows: pl.DataFrame, faults: Sequence[SensorFault]) -> pl.DataFrame:
    if not faults:
        return rows
    renamed = {
        fault.new_name: fault.feature for fault in faults if fault.kind == "renamed" and fault.new_name
    }
    columns = apply_aliases(rows, renamed).to_dict()
    for fault in faults:
        if fault.is_masked:
            columns.pop(fault.feature, None)
        elif (to := fault.conversion) and (read := columns.get(fault.feature)) is not None:
            converted = (read * to.scale + to.offset).cast(read.dtype)
            columns[fault.feature] = (
                converted.zip_with(rows["time"] >= fault.start, read) if fault.start else converted
            )
    return pl.DataFrame(columns)
