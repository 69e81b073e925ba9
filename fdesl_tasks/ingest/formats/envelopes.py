"""Finds the table inside a JSON object, such as the answer of a web service."""

import re
from collections.abc import Iterator
from typing import Any

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.ingest.formats.header import MOMENT, NUMBER
from fdesl_tasks.ingest.layouts import LayoutSet, folded
from fdesl_tasks.ingest.source import InputFile, quoted

Record = dict[str, Any]

_A_TIME = re.compile(rf"{MOMENT.pattern}|1\d{{9}}(\d{{3}})?$")
_ABOUT_THE_ANSWER = re.compile(r".*(count|total|page|pages|size|limit|offset|status|code|version|id)")


def flat(record: Record) -> Record:
    """Nested keys become `outer.inner`."""
    if dict not in map(type, record.values()):
        return record
    for key in [key for key, value in record.items() if type(value) is dict]:
        for inner, value in flat(record.pop(key)).items():
            record[f"{key}.{inner}"] = value
    return record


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
        tables = {name: rows for name, rows in _tables(outer) if self._is_table(outer, rows)}
        if not tables:
            return [outer]
        name = max(tables, key=lambda name: len(tables[name]))
        self._source.weigh_whole_file()
        self._source.assumed["records"] = f"inside {quoted(name)}"
        others = [key for key in tables if key != name and tables[key]] + self._readings(outer)
        if others := [quoted(str(key)) for key in others if "." not in str(key)]:
            self._source.warn(f"its records are in {quoted(name)}, and {abbreviate(others)} is left out")
        inner = (self.records(flat(row)) if type(row) is dict else [row] for row in tables[name])
        return [self._joined(outer, row) if type(row) is dict else row for rows in inner for row in rows]

    def _is_table(self, outer: Record, rows: list[Any]) -> bool:
        if not rows:  # an answer for a day without readings
            return not self._roles(outer) and all("." in str(key) for key in self._readings(outer))
        first: Record = next(iter(self.records(flat(rows[0]))), {})
        if self._has_needs:
            return bool(self._roles(self._joined(outer, first)))
        has_time = "time" in self._roles(first) or any(_A_TIME.match(str(cell)) for cell in first.values())
        own = [key for key in self._readings(outer) if "." not in str(key) or self._roles(outer)]
        return bool(self._readings(first)) and (not own or (has_time and "time" not in self._roles(outer)))

    def _joined(self, outer: Record, inner: Record) -> Record:
        taken = self._roles(inner, whole=False)
        handed = (key for role, key in self._roles(outer, whole=False).items() if role not in taken)
        return {key: outer[key] for key in handed} | inner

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
    """Lists of objects, lists of rows beside a list of names, and lists that run beside one of dates."""
    lists = {str(key): value for key, value in outer.items() if type(value) is list}
    for name, items in lists.items():
        if not items or type(items[0]) is dict:
            yield name, items
        elif type(items[0]) is list:
            for key, names in lists.items():
                if re.search("(?i)(columns|fields|header|names)$", key) and len(names) == len(items[0]):
                    yield name, [_named(list(map(str, names)), row) for row in items]
        elif _A_TIME.match(str(items[0])):
            columns = {key.rpartition(".")[2]: own for key, own in lists.items() if len(own) == len(items)}
            yield name, [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
            return


def _named(names: list[str], row: Any) -> Any:
    return dict(zip(names, row, strict=True)) if type(row) is list and len(row) == len(names) else row
