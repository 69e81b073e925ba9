"""Tells what the columns of a table hold, from their names and their cells."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import polars as pl

from fdesl_tasks.ingest.layouts import FEATURE, folded
from fdesl_tasks.ingest.values.text import as_text
from fdesl_tasks.ingest.wide import without_marks

A_NUMBER = r'^[^\w"]*(\d[^\pL"]*([eE][-+]?\d+)?|(?i:inf(inity)?))[^\w"]*$'
_WITH_A_UNIT = r"^\W*\d[\d.,]* ?[^\d\s_-]+\d?$"
LIKE_A_DATE = (
    r"^\s*(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|\pL{3,9})[-/. ](\d{4}|\d\d))([T ,]|$)"
    r"|\d{4},? \d\d?:\d\d"
)
_LIKE_A_TIME = LIKE_A_DATE + r"|^\s*\d\d?:\d\d"

SENSOR_NAMES = (
    *("sensor", "sensorname", "sensorid", "sensortype", "variable", "metric", "metricname", "parameter"),
    *("measurename", "field", "measurement", "feature", "signal", "channel", "probe", "pollutant"),
)
_VAGUE_SENSOR_NAMES = ("name", "key", "tag", "tagname", "type", "quantity", "property", "attribute", "point")
_VALUE_NAMES = (
    "value",
    "reading",
    "val",
    "measurevalue",
    "measurevaluedouble",
    "sensorvalue",
    "measurement",
    "result",
)
_DEVICE_NAMES = (
    "device",
    "deviceid",
    "station",
    "stationid",
    "machine",
    "machineid",
    "site",
    "node",
    "logger",
)


class Contents(NamedTuple):
    """Roles, by what their cells hold. A column with no cell filled is in none."""

    numbers: list[str]
    words: list[str]
    times: list[str]


def contents(cells: pl.DataFrame, roles: Sequence[str], no_reading: Sequence[float | str]) -> Contents:
    """One number makes a column numeric. Its other cells are then faults, and cost their rows."""
    typed = [role for role in roles if cells[role].dtype.is_numeric()]
    if not (written := [role for role in roles if not cells[role].dtype.is_numeric()]):
        return Contents(typed, [], [])
    text = pl.concat([as_text(cells[role]).alias("") for role in written], rechunk=True)
    table = pl.DataFrame({"column": pl.int_range(len(text), eager=True) // len(cells), "text": text})
    plain = table["column"].filter(text.cast(pl.Float64, strict=False).is_finite()).unique()
    table = table.filter(~pl.col("column").is_in(plain.implode()))
    cell = pl.col("text")
    holds = (
        pl.when(cell.str.contains(_LIKE_A_TIME).mean() > 0.5)
        .then(pl.lit("times"))
        .when(cell.str.contains(A_NUMBER).any() | (cell.str.contains(_WITH_A_UNIT).mean() > 0.5))
        .then(pl.lit("numbers"))
        .otherwise(pl.lit("words"))
    )
    filled = table.with_columns(text=without_marks(table["text"], no_reading)).drop_nulls()
    found = Contents(typed + [written[at] for at in plain], [], [])
    for at, content in filled.group_by("column", maintain_order=True).agg(holds).iter_rows():
        getattr(found, content).append(written[at])
    return found


def value_column(cells: pl.DataFrame) -> str | None:
    """The role that would hold the readings, if the table had one to a line."""
    return "value" if "value" in cells.columns else next(iter(_named(cells, _VALUE_NAMES)), None)


def sensor_column(cells: pl.DataFrame, value: str, numeric: Collection[str]) -> str | None:
    """The role that names each line's sensor, or None for a wide table that merely has a `value`."""
    if "sensor" in cells.columns:
        return "sensor"
    others = {role for role in cells.columns if role in numeric} - {value}
    for role in _named(cells, SENSOR_NAMES):
        if role != value and (role not in others or others == {role}):
            return role
    ids = cells.get_column("id", default=pl.zeros(len(cells), eager=True))
    for role in () if others else _named(cells, _VAGUE_SENSOR_NAMES):
        if value == "value" or pl.DataFrame([ids, cells[role]]).n_unique() > ids.n_unique():
            return role  # and not just another name for the id
    return None


def device_column(cells: pl.DataFrame) -> str | None:
    """What the lines of a long table belong to, if it has no id."""
    return next(iter(_named(cells, _DEVICE_NAMES)), None)


def _named(cells: pl.DataFrame, names: Sequence[str]) -> list[str]:
    roles = {folded(role.removeprefix(FEATURE)): role for role in cells.columns if role.startswith(FEATURE)}
    return [roles[name] for name in names if name in roles]
