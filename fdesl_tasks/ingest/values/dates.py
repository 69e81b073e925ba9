"""The date and the zone in a written time."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, None)
}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)日?|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_AMAZON = re.compile(r"(\d\d?) (\d\d?), (\d{4})")
_NAMED = (
    re.compile(r"(?P<day>\d\d?)\W*(?P<month>[a-z]+)\W*(?P<year>\d{4}|\d\d)"),
    re.compile(r"(?P<month>[a-z]+)\W*(?P<day>\d\d?)\W+(?P<year>\d{4})"),
    re.compile(r"(?P<year>\d{4})\W*(?P<month>[a-z]+)\W*(?P<day>\d\d?)"),
)
_OFFSET = re.compile(r"(?:z|utc|gmt)? ?(?:([+-])(\d\d?):?(\d\d)?)?(?: utc)?")


@dataclass(frozen=True)
class Readings:
    """What a written date means in each order. Most spellings mean the same in both."""

    day_first: date | None
    month_first: date | None


def _date(year: str, month: int | str, day: str) -> date | None:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return date(century + int(year), int(month), int(day))
    except ValueError:
        return None


def read_date(written: str) -> Readings:
    """Takes lower-case text."""
    written = _ORDINAL.sub("", _WEEKDAY.sub("", written)).strip(" ,")
    if found := _YEAR_LAST.fullmatch(written):
        first, mark, second, year = found.groups()
        if mark == "-" and len(year) == 2:  # 26-03-01 may as well start with the year
            return Readings(None, None)
        return Readings(_date(year, second, first), _date(year, first, second))
    only = None
    if found := _YEAR_FIRST.fullmatch(written):
        only = _date(*filter(None, found.groups()))
    elif found := _AMAZON.fullmatch(written):
        only = _date(found[3], found[1], found[2])
    elif found := next(filter(None, (pattern.fullmatch(written) for pattern in _NAMED)), None):
        only = _date(found["year"], _MONTHS.get(found["month"], 0), found["day"])
    return Readings(only, only)


def offset_minutes(zone: str, home: ZoneInfo) -> int | None:
    """Minutes east of UTC. CST stands for several zones, so only the home zone's abbreviations are known."""
    if not (found := _OFFSET.fullmatch(zone)):
        seasons = (datetime(2025, month, 1, tzinfo=home) for month in (1, 7))
        offsets = {f"{season:%Z}".lower(): f"{season:%z}" for season in seasons}
        return offset_minutes(offsets[zone], home) if zone in offsets else None
    sign, hours, minutes = found.groups("0")
    if int(hours) > 14 or int(minutes) > 59:
        return None
    return (-1 if sign == "-" else 1) * (60 * int(hours) + int(minutes))
