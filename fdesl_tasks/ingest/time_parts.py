"""Times that are spread over several columns: a date beside a clock, or a year, a month, a day and so on."""

import re
from collections.abc import Sequence

import polars as pl

from fdesl_tasks.ingest.values.text import as_text, by_distinct, whole_names

PARTS = {
    "year": "year|yyyy|yy|yr|jahr|año|ano|anno|année|annee",
    "month": "month|mm|mo|mon|mth|monat|mes|mês|mese|mois",
    "day": "day|dd|dy|dayofmonth|tag|día|dia|giorno|jour",
    "day of year": "doy|dayofyear|yday|jday|julianday",
    "hour": "hour|hh|hr|hhmm|hrmn|hourminute|stunde|hora|ora|heure",
    "minute": "minute|mm|mn|min|mi|minuto",
    "second": "second|ss|sec|sekunde|segundo|seconde",
}
"""Each part's role, and the names that it goes by."""
CLOCK_ALONE = r"^\s*\d\d?:\d\d"
_MIDNIGHT = r"[T ]00:00(:00(\.0+)?)?$"


def find_parts(names: Sequence[str]) -> dict[str, int]:
    """Among folded names, those of a whole date and of its clock. The first `mm` is the month."""
    found: dict[str, int] = {}
    for part, known in PARTS.items():
        needed = {"minute": "hour", "second": "minute"}.get(part, "year")
        if part == "year" or (needed in found and not (part == "minute" and "max" in names)):
            places = [at for at, name in enumerate(names) if re.fullmatch(known, name)]
            found |= dict(zip([part], (at for at in places if at not in found.values()), strict=False))
    return found if {"month", "day"} <= found.keys() or "day of year" in found else {}


def with_date(cells: pl.DataFrame) -> pl.DataFrame:
    """Makes the `time` of a date in parts, and of the clock beside it."""
    if "year" not in cells.columns:
        return cells
    has_month = {"month", "day"} <= set(cells.columns)
    year, *rest = ("year", "month", "day") if has_month else ("year", "day of year")
    written = whole_names(cells[year]).str.replace(r"^(\d)$", "0${1}")
    for part in rest:
        written += " " + whole_names(cells[part])
    patterns = (f"%{year} {day}" for year in "yY" for day in (("%m %d", "%B %d") if has_month else ("%j",)))
    date = pl.coalesce(written.str.to_date(pattern, strict=False) for pattern in patterns)
    role = "date" if "time" in cells.columns else "time"
    cells = cells.with_columns(date.cast(pl.String).fill_null(written).alias(role))
    return cells.with_columns(time=whole_times(cells, "time"))


def has_clock(times: pl.Series) -> bool:
    """False for dates, also where a spreadsheet has given each a midnight."""
    return as_text(times.head(1000)).str.replace(_MIDNIGHT, "").str.contains(r"\d:\d|\d{9}|^\d{5}[.,]").any()


def whole_times(cells: pl.DataFrame, role: str) -> pl.Series:
    """A role's cells, joined to the date or the clock that other columns hold."""
    written = cells[role]
    if "date" in cells.columns and role != "date" and (clock := _clock(written)) is not None:
        date = cells["date"]
    elif "hour" in cells.columns and role == "time" and not has_clock(written):
        hour, *finer = (whole_names(cells[part]) for part in ("hour", "minute", "second") if part in cells)
        padded = (part.str.replace(r"^(\d)\b", "0${1}") for part in finer)
        date, clock = written, pl.select(pl.concat_str(hour, *padded, separator=":")).to_series()
        clock = clock if finer or (digits := _clock(hour)) is None else digits
    else:
        return written
    return by_distinct(date, whole_names).cast(pl.String).str.replace(_MIDNIGHT, "") + " " + clock


def _clock(cells: pl.Series) -> pl.Series | None:
    """Clocks with colons, if the cells hold no dates. The longest shows whether digits are HH or HHMM(SS)."""
    if cells.dtype in (pl.Datetime, pl.Date):
        return None
    text = as_text(cells).str.strip_chars()
    if text.str.contains(CLOCK_ALONE).any():
        return text
    digits = text.str.extract(r"^(\d{1,6})(?:[.,]0+)?$")
    if 2 * digits.count() <= text.count():
        return None
    width = digits.str.len_bytes().to_frame().select((pl.first().max() + 1) // 2 * 2).item()
    padded = digits.str.zfill(width).str.pad_end(4, "0")
    return padded.str.replace_all(r"(\d\d)", "${1}:").str.strip_suffix(":").fill_null(text)
