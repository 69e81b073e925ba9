"""Finds the table inside a JSON object, such as the answer of a web service."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.ingest.formats.header import MOMENT, NUMBER
from fdesl_tasks.ingest.layouts import LayoutSet, folded
from fdesl_tasks.ingest.source import InputFile, quoted

Record = dict[str, Any]

_A_TIME = re.compile(rf"{MOMENT.pattern}|1\d{{9}}(\d{{3}})?$")
_KEY = "key"
"""The column for the name under which a record or its list stands."""
_ABOUT_THE_ANSWER = re.compile(r".*(count|total|page|pages|size|limit|offset|status|code|version|id)")


def flat(record: Record, around: tuple[Record, ...] = ()) -> Record:
    """Nested keys become `outer.inner`. A table that is written as objects in an object becomes a list."""
    if dict not in map(type, record.values()):
        return record
    nested = [key for key, value in record.items() if type(value) is dict]
    if len(nested) == len(record) and (rows := _keyed_rows(record, around)):
        return {"rows": rows}
    for key in nested:
        for inner, value in flat(record.pop(key), (*around, record)).items():
            record[f"{key}.{inner}"] = value
    return record


def _keyed_rows(table: dict[str, Record], around: tuple[Record, ...]) -> list[Record]:
    """Only times or ids tell an object for each row, or for each column, from the parts of one record."""
    first = next(iter(table.values()))
    if not (_are_times(table) or _are_times(first)) and (len(table) < 2 or any(map(_has_time, around))):
        return []
    has_keys = _are_times(first) or "id" in table or any(_are_times(own.values()) for own in table.values())
    if has_keys and len(first) > 1 and all(own.keys() == first.keys() for own in table.values()):
        table = {key: {name: own[key] for name, own in table.items()} for key in first}
    elif not (_are_times(table) or all(_is_like(own, first) for own in table.values())):
        return []
    role = "time" if _are_times(table) else _KEY
    return [row if role == _KEY and str(key).isdigit() else {role: key} | row for key, row in table.items()]


def _is_like(row: Record, first: Record) -> bool:
    return _has_time(row) and 2 * len(row.keys() & first.keys()) > len(first)


def _is_time(cell: object) -> bool:
    return type(cell) is str and bool(_A_TIME.match(cell))


def _has_time(record: Record) -> bool:
    return any(map(_is_time, record.values()))


def _has_value(record: Record) -> bool:
    return "value" in map(folded, map(str, record))


def _are_times(cells: Collection[Any]) -> bool:
    return bool(cells) and all(map(_is_time, cells))


class Unwrapper:
    """An object is an envelope if the records in one of its lists are more like rows than it is itself."""

    def __init__(self, source: InputFile, layouts: LayoutSet) -> None:
        self._source, self._layouts = source, layouts
        self._has_needs = bool(layouts.layouts[-1].needs)
        self._known_roles: dict[tuple[str, ...], dict[str, str]] = {}

    def records(self, outer: Record) -> list[Any]:
        """The flat object itself, or the records in it, which take its id and its time if they have none."""
        if list not in map(type, outer.values()) or (self._has_needs and self._roles(outer)):
            return [outer]
        found = ((name, self._unwrapped(rows)) for name, rows in _tables(outer))
        tables = {name: rows for name, rows in found if self._is_table(outer, rows)}
        if not tables:
            return [outer]
        name = max(tables, key=lambda name: len(tables[name]))
        self._source.weigh_whole_file()
        self._source.assumed["records"] = f"inside {quoted(name)}"
        alike = [key for key, rows in tables.items() if rows and _same_keys(rows[0], tables[name][0])]
        others = [key for key in tables if key not in alike and tables[key]] + self._readings(outer)
        if others := [quoted(str(key)) for key in others if "." not in str(key)]:
            self._source.warn(f"its records are in {quoted(name)}, and {abbreviate(others)} is left out")
        named = {key: {_KEY: key.rpartition(".")[2]} if len(alike) > 1 else {} for key in alike}
        return [
            self._joined(outer, own | row) if type(row) is dict else row
            for key, own in named.items()
            for row in tables[key]
        ]

    def _unwrapped(self, rows: list[Any]) -> list[Any]:
        return [each for row in rows for each in (self.records(flat(row)) if type(row) is dict else [row])]

    def _is_table(self, outer: Record, rows: list[Any]) -> bool:
        if not rows:  # an answer for a day without readings
            return not self._roles(outer) and all("." in str(key) for key in self._readings(outer))
        first: Record = rows[0] if type(rows[0]) is dict else {}
        if self._has_needs:
            return bool(self._roles(self._joined(outer, first)))
        has_time = "time" in self._roles(first) or any(_A_TIME.match(str(cell)) for cell in first.values())
        own = [key for key in self._readings(outer) if "." not in str(key) or self._roles(outer)]
        has_readings = _has_value(first) or any(self._readings(row) for row in rows if type(row) is dict)
        return has_readings and (not own or (has_time and "time" not in self._roles(outer)))

    def _joined(self, outer: Record, inner: Record) -> Record:
        taken = self._roles(inner, whole=False)
        handed = (key for role, key in self._roles(outer, whole=False).items() if role not in taken)
        joined = {key: outer[key] for key in handed} | inner
        if self._has_needs or not _has_value(inner):
            return joined
        # A bare value needs the name of its series.
        words = (key for key, value in outer.items() if type(value) is str and not _is_time(value))
        return {key: outer[key] for key in words if not NUMBER.fullmatch(outer[key][:100])} | joined

    def _roles(self, record: Record, *, whole: bool = True) -> dict[str, str]:
        """Each role's key. None at all if `whole` and the record lacks a role that is needed."""
        if (keys := (str(whole), *map(str, record))) not in self._known_roles:
            found = self._layouts.roles_in(keys[1:], whole=whole)
            self._known_roles[keys] = {role: keys[1 + at] for role, at in found.items()}
        return self._known_roles[keys]

    def _readings(self, record: Record) -> list[str]:
        numbers = (key for key, value in record.items() if NUMBER.fullmatch(str(value)[:100]))
        roles = self._roles(record).values()
        return [k for k in numbers if k not in roles and not _ABOUT_THE_ANSWER.fullmatch(folded(str(k)))]


def _tables(outer: Record) -> Iterator[tuple[str, list[Any]]]:
    """Lists of objects, of rows beside a list of names or of timed values, and lists beside one of times."""
    lists = {str(key): value for key, value in outer.items() if type(value) is list}
    timed = next((name for name, items in lists.items() if items and _is_time(items[0])), None)
    for name, items in lists.items():
        if not items or type(items[0]) is dict:
            yield name, items
        elif type(items[0]) is list and (names := _names_of(items[0], lists)):
            rows = [_named(names, row) for row in items]
            if timed and len(lists[timed]) == len(rows) and all(type(row) is dict for row in rows):
                rows = [{"time": at} | row for at, row in zip(lists[timed], rows, strict=True)]
            yield name, rows
        elif name == timed:
            beside = {key: own for key, own in lists.items() if len(own) == len(items)}
            if not any(type(own[0]) is list and _names_of(own[0], lists) for own in beside.values()):
                names = [key.rpartition(".")[2] for key in beside]
                yield name, [_named(names, list(row)) for row in zip(*beside.values(), strict=True)]


def _names_of(row: list[Any], lists: dict[str, list[Any]]) -> list[str]:
    for key, names in lists.items():
        if re.search("(?i)(columns|fields|header|names)$", key) and len(names) == len(row):
            return list(map(str, names))
    pair = ["time" if _is_time(cell) else "value" for cell in row]
    return pair if sorted(pair) == ["time", "value"] else []


def _named(names: list[str], row: Any) -> Any:
    return dict(zip(names, row, strict=True)) if type(row) is list and len(row) == len(names) else row


def _same_keys(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) is dict and one.keys() == other.keys())
