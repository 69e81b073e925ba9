"""Tells a table with one reading to a line from one with a column for each sensor.

Names decide where they can, since they are the same on every day. The lines decide the rest.
"""

import re
from collections.abc import Collection, Sequence

import polars as pl

from fdesl_tasks.ingest.layouts import FEATURE, folded, split_unit
from fdesl_tasks.ingest.values.numbers import small_numbers
from fdesl_tasks.ingest.values.text import as_text

SENSOR_NAMES = (
    *("sensor", "sensorname", "sensorid", "sensortype", "variable", "metric", "metricname", "parameter"),
    *("measurename", "field", "measurement", "feature", "signal", "channel", "probe", "pollutant"),
)
_A_TAG = "(tag|var|variable|point|signal|channel)(name|path)"
_MAYBE_A_SENSOR = (
    "(tag|var|variable|point|datapoint|entity|item|topic|series|signal|param|parameter|channel|sensor|metric"
    "|key|quantity|property|attribute)(name|id|index|no|path|code|key)?",
    "name|type",
)
_VALUE = (
    "value",
    "(var|tag|point|item|sensor|measure|measured|mess|float|num|numeric|raw|present|current|process|data)?"
    "(value|val|reading|wert|valeur|valor|valore|waarde)(double|float|num|numeric)?",
    "measurement|result|state|payload|data|pv",
)
_DEVICE = (
    "(device|station|machine|site|node|logger)(id|name)?",
    "(asset|equipment|host|room|location|zone|line|plant|vehicle|box)(id|name|no)?",
)
_UNIT = ("units?|uom|unitofmeasure(ment)?|einheit",)
_REMARK = re.compile(
    f"{_UNIT[0]}|.*(status|quality|validity|valid|flags?|comments?|remarks?|notes?|mode|source|datatype)(code)?"
    "|(time|stamp|milli|entry|row|record|seq).*|ms|qc|state|table"
)
"""Columns that say something about a reading, and are none."""


def value_column(cells: pl.DataFrame) -> str | None:
    """The role that would hold the readings by its name, if the table had one to a line."""
    return "value" if "value" in cells.columns else next(iter(_named(cells.columns, _VALUE)), None)


def device_column(cells: pl.DataFrame) -> str | None:
    """What the lines of a long table belong to, if it has no id."""
    return next(iter(_named(cells.columns, _DEVICE)), None)


def unit_column(cells: pl.DataFrame) -> str | None:
    return next(iter(_named(cells.columns, _UNIT)), None)


def may_name_sensors(role: str) -> bool:
    return bool(_named([role], _MAYBE_A_SENSOR))


def long_roles(cells: pl.DataFrame, numeric: Collection[str], words: Sequence[str]) -> list[str]:
    """The roles of the sensor's name and of the reading. Empty for a wide table."""
    value = value_column(cells)
    if "sensor" in cells.columns:
        return ["sensor", value] if value else []
    if not value and not words:
        return []
    numbers = [role for role in cells.columns if role in numeric and role != value]
    readings = {role for role in numbers if not _REMARK.fullmatch(_name(role))}
    for role in _named(cells.columns, (*SENSOR_NAMES, _A_TAG)):
        if value and role != value and (role not in readings or readings == {role}):
            return [role, value]
    likely, devices = _named(cells.columns, _MAYBE_A_SENSOR), _named(words, _DEVICE)
    others = (role for role in words if role not in devices and not _REMARK.fullmatch(_name(role)))
    for role in dict.fromkeys([*likely, *sorted(others, key=lambda role: -cells[role].n_unique())]):
        if value and role != value and (value == "value" or value in numeric or role in likely):
            is_named = readings <= {role} and (value == "value" or _is_named(cells, role, role in likely))
            if is_named or _parts_lines(cells, role) or (not readings and _takes_turns(cells, role, value)):
                return [role, value]
        may_be_long = not value and role in words and len(readings) == 1
        if may_be_long and (_parts_lines(cells, role) or _takes_turns(cells, role, *readings)):
            return [role, *readings]
    return []


def _is_named(cells: pl.DataFrame, role: str, is_likely: bool) -> bool:
    """Whether a column names the sensors of a lone column of values, and not just the id or each line."""
    if "id" in cells.columns:
        return is_likely and pl.DataFrame([cells["id"], cells[role]]).n_unique() > cells["id"].n_unique()
    return is_likely or ("time" in cells.columns and cells[role].is_duplicated().any())


def _parts_lines(cells: pl.DataFrame, role: str) -> bool:
    """Whether most lines share their id and their time with others, which this column tells apart."""
    if not {"id", "time"} & set(cells.columns):
        return False
    device = None if "id" in cells.columns else device_column(cells)
    keys = [cells[key] for key in ("id", device, "date", "time", "hour", "minute") if key in cells.columns]
    rows, named = (pl.DataFrame(own).n_unique() for own in (keys, [*keys, cells[role]]))
    return named >= 0.9 * len(cells) and 1.5 * rows <= named and (rows > 1 or "time" in cells.columns)


def _takes_turns(cells: pl.DataFrame, role: str, value: str) -> bool:
    """Whether each name has a series of its own over the same hours, although no two lines share a time.

    The series then come one after the other, with the time starting again, or in turn and at levels apart.
    """
    if "time" not in cells.columns or ("id" in cells.columns and cells["id"].n_unique() > 1):
        return False
    lines = pl.DataFrame(
        {"name": as_text(cells[role]), "time": as_text(cells["time"]), "value": small_numbers(cells[value])}
    )
    series = lines.group_by("name").agg(
        pl.len(), first=pl.min("time"), last=pl.max("time"), low=pl.min("value"), high=pl.max("value")
    )
    overlap = (pl.len() > 1) & (pl.median("len") > 1) & (pl.col("first").max() < pl.col("last").min())
    if not series.select(overlap).item():
        return False
    runs, series = lines["name"].rle().len(), series.sort("low")
    are_apart = (series["low"][1:] > series["high"][:-1]).any()
    return runs == len(series) or (runs > 0.9 * len(lines) and are_apart)


def _name(role: str) -> str:
    return folded(split_unit(role.removeprefix(FEATURE).replace("_(", " ("))[0])


def _named(roles: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """The features whose names fit, in the order of the patterns."""
    fits = re.compile("|".join(patterns)).fullmatch
    names = {role: name for role in roles if role.startswith(FEATURE) and fits(name := _name(role))}
    return list(dict.fromkeys(role for each in patterns for role in names if re.fullmatch(each, names[role])))
