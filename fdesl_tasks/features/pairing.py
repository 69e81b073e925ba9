"""Pairs the readings of instruments that log on clocks of their own."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from fdesl_tasks.rows.tables import Rows, has_most, keys_of, observed


def on_one_clock(rows: Rows, old: Collection[str], new: Collection[str]) -> tuple[Rows, list[str]]:
    """The rows paired by time and the features that needed it, if that is how most pairs come about."""
    if not (apart := _apart_from(rows, old, new)):
        return rows, []
    paired, has_new = _paired_by_time(rows, apart, new), observed(rows, new)
    before, after = (np.count_nonzero(has_most(each, apart) & has_new) for each in (rows, paired))
    is_interleaved = after > 2 * (before + rows.get_column("id").filter(has_new).n_unique())
    return (paired, apart) if is_interleaved else (rows, [])


def _apart_from(rows: Rows, old: Collection[str], new: Collection[str]) -> list[str]:
    """The old features that rows with new ones have under half as often as other rows."""
    has_new = observed(rows, new)
    if not isinstance(rows, pl.DataFrame) or has_new.all() or not has_new.any():
        return []
    seen = ((name, observed(rows, [name])) for name in sorted(old))
    return [name for name, has in seen if has[has_new].mean() < has[~has_new].mean() / 2]


def _paired_by_time(rows: Rows, apart: Sequence[str], new: Collection[str]) -> Rows:
    """Gives each row with new features the readings `apart` of its id that are nearest in time.

    They may lie half a step of the slower instrument away, so a gap in either pairs nothing. The rows are in
    time order, and stay the same ones.
    """
    if not (apart and isinstance(rows, pl.DataFrame)):
        return rows
    has_old, has_new = observed(rows, apart), observed(rows, new)
    keys = keys_of(rows).with_row_index("row").with_columns(pl.col("id").cast(pl.String))
    sides = keys.filter(has_new), keys.filter(has_old)
    # In a rollout, few ids have both.
    wanting, giving = (
        _with_pace(own.join(other, "id", "semi", maintain_order="left"))
        for own, other in (sides, sides[::-1])
    )
    nearest = wanting.join_asof(
        giving, on="time", by="id", strategy="nearest", coalesce=False, check_sortedness=False
    )
    within = 2 * (pl.col("time") - pl.col("time_right")).abs() <= pl.max_horizontal("pace", "pace_right")
    pairs, source = nearest.filter(within), np.arange(rows.height)
    source[pairs["row"].to_numpy()] = pairs["row_right"].to_numpy()
    columns = rows.to_dict()
    for name in apart:
        columns[name] = columns[name].fill_nan(None).fill_null(columns[name].gather(source))
    return pl.DataFrame(columns)


def _with_pace(keys: pl.DataFrame) -> pl.DataFrame:
    return keys.with_columns(pace=pl.col("time").diff().median().over("id"))
