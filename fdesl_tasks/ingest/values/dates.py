"""The date and the zone in a written time."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

_NOISE = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=[a-z]{3})[a-z]+")
_EITHER_ORDER = re.compile(r"\d\d?([/.]) ?\d\d?\1 ?\d\d(\d\d)?|\d\d?- ?\d\d?- ?\d{4}")
"""Not 26-03-01, which may as well start with the year."""
_ONE_ORDER = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%Y %b %d", "%m %d %Y")


def read_date(written: str) -> tuple[date | None, date | None]:
    """What lower-case text means if the day comes first, and if the month does. Mostly that is the same."""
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
