"""The date and the zone in a written time."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

_NOISE = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=[a-z]{3})[a-z]+")
_EITHER_ORDER = re.compile(r"\d\d?([/.]) ?\d\d?\1 ?\d\d(\d\d)?|\d\d?- ?\d\d?- ?\d{4}")
"""Not 26-03-01, which may as well start with the year."""
_ONE_ORDER = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%Y %b %d", "%m %d %Y")
_OTHER_MONTHS = {
    "jan": "ene|gen", "feb": "fev", "mar": "mrz", "apr": "avr|abr", "may": "mai|mag|mei", "jun": "juin|giu",
    "jul": "juil|lug", "aug": "aou|ago", "sep": "set", "oct": "okt|ott|out", "dec": "dez|dic",
}  # fmt: skip
"""How German, French, Spanish, Italian, Portuguese and Dutch names start, where English ones differ."""
_ZONE_IN_NAME = re.compile(
    r"(?i:(?<![a-z])(?:utc|gmt)|(?<=time)utc|(?<=stamp)utc)(?: ?[+\u2212-] ?\d\d?(?::?\d\d)?)?(?![A-Za-z\d])"
    r"|(?<=[ (\[])(?:[+-]\d\d:?\d\d|[A-Z][a-z]+/[A-Z][\w/]+|[A-Z]{2,3}T(?:/[A-Z]{2,3}T)?)(?=[)\]]|\s*$)"
)
_HOURS = {
    "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "akst": -9, "akdt": -8,
    "hst": -10, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "aest": 10, "aedt": 11, "nzdt": 13,
}  # fmt: skip
"""The abbreviations that loggers put into a column's name, without those that stand for several zones."""


@lru_cache(maxsize=4096)
def split_zone(name: str) -> tuple[str, str]:
    """A column's name without the zone in it, and that zone, as in `Date Time, GMT-07:00` or `time_utc`."""
    found = _ZONE_IN_NAME.search(name)
    return (name[: found.start()] + name[found.end() :], found[0]) if found else (name, "")


def zone_of_name(written: str, home: ZoneInfo) -> str | timedelta | None:
    """The name of a zone, or a fixed offset. None if it is not known."""
    if re.match("[A-Z][a-z]+/", written):
        return written if written in available_timezones() else None
    first, _, second = written.lower().replace(" ", "").replace("\u2212", "-").partition("/")
    offset = read_offset(first, home)
    if second:  # EST/EDT
        return None if offset is None else home.key
    return timedelta(hours=_HOURS[first]) if offset is None and first in _HOURS else offset


def read_date(written: str) -> tuple[date | None, date | None]:
    """What lower-case text means if the day comes first, and if the month does. Mostly that is the same."""
    written = re.sub("[\u0300-\u036f]| de\\b", "", unicodedata.normalize("NFD", written))
    for month, others in _OTHER_MONTHS.items():
        written = re.sub(rf"\b({others})", month, written)
    written = _NOISE.sub("", written).strip(" ,.")
    words = " ".join(re.findall(r"[0-9]+|[a-z]+", written))
    if _EITHER_ORDER.fullmatch(written):
        return _parsed(words, "%d %m %Y", "%d %m %y"), _parsed(words, "%m %d %Y", "%m %d %y")
    # The last pattern is for the Amazon dumps' `03 1, 2026` alone.
    only = _parsed(words, *_ONE_ORDER[: None if "," in written else -1]) if len(words) > 7 else None
    return only, only


def _parsed(words: str, *patterns: str) -> date | None:
    for pattern in patterns:
        with suppress(ValueError):
            return datetime.strptime(words, pattern).date()  # noqa: DTZ007
    return None


def read_offset(zone: str, home: ZoneInfo) -> timedelta | None:
    """CST stands for several zones, so only the home zone's abbreviations are known."""
    if found := re.fullmatch(r"(?:z|utc|gmt)? ?(?:([+-])(0?\d|1[0-4]):?([0-5]\d)?)?(?: utc)?", zone):
        return (-1 if found[1] == "-" else 1) * timedelta(
            hours=int(found[2] or 0), minutes=int(found[3] or 0)
        )
    seasons = (datetime(2025, month, 1, tzinfo=home) for month in (1, 7))
    return {f"{season:%Z}".lower(): season.utcoffset() for season in seasons}.get(zone)
