"""Finds a table's time among its other columns, where no name says which it is."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta

import polars as pl

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.ingest.layouts import FEATURE, folded
from fdesl_tasks.ingest.source import InputFile, quoted
from fdesl_tasks.ingest.time_parts import CLOCK_ALONE, PARTS, has_clock
from fdesl_tasks.ingest.values.text import as_text
from fdesl_tasks.kinds.table.columns import LIKE_A_DATE

_LIKE_A_TIME = re.compile(
    "(time|date|zeit)(?!ms|us|s$|sec).*|.*(date|datum|timestamp|epoch)(ms)?|unix.*|ts|(yy)?yymmdd.*"
    "|(created|measured|recorded|updated|received|observed)(at|on)"
)
_A_COUNTED_TIME = r"^\s*([45]\d{4}|(19|20)\d{6}(\d\d){0,3}|1\d{9}(\d{3}){0,3})([.,]\d*)?\s*$"
"""A spreadsheet's day, a date in digits, or an epoch time."""
_AN_HOUR = r"^\s*([01]?\d|2[0-4])([.,]0+)?\s*$"


def time_roles(source: InputFile, cells: pl.DataFrame, times: Sequence[str]) -> dict[str, str]:
    """Those of the columns of `times` that are the `time` or the `date` beside it, with that role."""
    if not times or {"time", "date"} <= set(cells.columns):
        return {}
    dated = [role for role in times if _holds(cells[role], f"{LIKE_A_DATE}|{_A_COUNTED_TIME}")]
    clocks = [role for role in times if role not in dated]
    if "time" in cells.columns:
        if len(clocks) == 1 and _holds(cells["time"], LIKE_A_DATE) and not has_clock(cells["time"]):
            return {"time": "date", clocks[0]: "time"}
        return {dated[0]: "date"} if len(dated) == 1 and _holds(cells["time"], CLOCK_ALONE) else {}
    if len(dated) == 1 and not clocks:
        return {dated[0]: "time"}
    if len(dated) == len(clocks) == 1 and not has_clock(cells[dated[0]]):
        return {dated[0]: "date", clocks[0]: "time"}
    listed = abbreviate([quoted(role.removeprefix(FEATURE)) for role in times])
    raise source.refusal(
        f"has no column named time, but times in {listed}. Name one with its date in `columns.time`, "
        "or list them in `ignore_columns`."
    )


def counted_times(cells: pl.DataFrame, numbers: Sequence[str], day: date | None) -> list[str]:
    """The first column of numbers with a time in each cell, if it is named like one or starts on the day."""
    if "time" in cells.columns or cells.is_empty():
        return []
    first = cells.row(0, named=True)
    for role in numbers:
        if _LIKE_A_TIME.fullmatch(folded(role.removeprefix(FEATURE))) or _is_near(str(first[role]), day):
            text = as_text(cells[role].drop_nulls().head(1000))
            if text.str.contains(_A_COUNTED_TIME).all():
                return [role]
    return []


def _is_near(cell: str, day: date | None) -> bool:
    """As a date in digits or as an epoch time. The day before and the day after allow for any zone."""
    if day is None or not (digits := cell.strip()[:10].partition(".")[0]).isdecimal() or len(digits) < 8:
        return False
    near = [f"{day + timedelta(days=step):%Y%m%d}" for step in (-1, 0, 1)]
    return digits[:8] in near or f"{datetime.fromtimestamp(int(digits), UTC):%Y%m%d}" in near


def clock_roles(source: InputFile, cells: pl.DataFrame) -> dict[str, str]:
    """An hour beside dates without a clock is their clock. Beside whole times it is a feature."""
    if "time" not in cells.columns or "hour" in cells.columns:
        return {}
    roles = {folded(role.removeprefix(FEATURE)): role for role in cells.columns}
    parts: dict[str, str] = {}
    for part in ("hour",) if "max" in roles else ("hour", "minute", "second"):
        if not (role := next((roles[name] for name in PARTS[part].split("|") if name in roles), None)):
            break
        parts[role] = part
    if not parts:
        return {}
    source.weigh_whole_file()
    hours = as_text(cells[hour := next(iter(parts))])
    are_hours = "m" in hour or 2 * hours.str.contains(_AN_HOUR).sum() > hours.count()  # and no heart rates
    return parts if are_hours and not has_clock(cells["time"]) else {}


def _holds(cells: pl.Series, pattern: str) -> bool:
    return as_text(cells.drop_nulls().head(1000)).str.contains(pattern).any()
