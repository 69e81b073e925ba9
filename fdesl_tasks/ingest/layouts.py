"""Finds the column that plays each role, whatever its case, spacing or place."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from fdesl_tasks.common.text import abbreviate, printable
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.source import MAX_COLUMNS, InputFile, quoted
from fdesl_tasks.ingest.values.dates import split_zone

FEATURE = "feature:"
"""Starts the role of a column that is a feature."""

_UNIT = re.compile(r"[(\[]\s*(dbm|hex|utc)\s*[)\]]")
_ANY_UNIT = re.compile(r"(.+?)\s*[(\[]([^()\[\]]{1,30}|dB\(\w\))[)\]]")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """`Peak RSSI (dBm)`, `peak_rssi` and `peakRssi` are one name."""
    return _NOT_ALPHANUMERIC.sub("", _UNIT.sub("", unicodedata.normalize("NFKC", name).casefold()))


def split_unit(name: str) -> tuple[str, str]:
    """`PM10 (µg/m³)` and `PM10 [µg/m³]` are a name and a unit."""
    found = _ANY_UNIT.fullmatch(name.strip())
    return (found[1], found[2].strip()) if found else (name, "")


def unit_of(source: InputFile, role: str) -> str:
    """From a row of units, or from the column's name."""
    name = source.columns.get(role, "")
    return printable(source.units.get(name, "").strip("()[] ") or split_unit(name)[1])


def _spellings(name: str) -> tuple[str, ...]:
    return folded(name), folded(split_zone(name)[0]), folded(split_unit(name)[0])


def feature_name(column: str) -> str:
    """The one spelling of a wide table's column: lower case, with `_` for spaces."""
    return "_".join(unicodedata.normalize("NFC", column).lower().split())


@dataclass(frozen=True)
class Layout:
    """A family of files. Each role lists the names that it goes by, the best first."""

    name: str
    needs: Mapping[str, Sequence[str]]
    may_have: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class LayoutSet:
    """All that a format's reader must know about the files it is to expect."""

    layouts: Sequence[Layout]
    """Tried in order. The last is the most general one."""
    mapping: Mapping[str, str]
    """The user's own names, by role."""
    setting: str | None = "columns"
    """Where the user can give those names."""
    features: Callable[[Sequence[str]], Mapping[int, str]] | None = None
    """For wide tables: names the features among the columns. Those that play a role are passed as blanks."""
    headerless: Callable[[Sequence[Sequence[str]]], Sequence[str]] | None = None
    """Names the columns of a file without a header, from its first rows."""
    records_in: Callable[[dict[str, Any]], Sequence[Any]] = lambda record: (record,)
    """The records in a JSON object: several if it wraps them, and none if it is some other event."""
    partitions: Mapping[str, str | None] = field(default_factory=dict)
    """From the file's folders. They play the roles that no column does."""
    hints: Mapping[str, str] = field(default_factory=dict)
    """Whether a role's cells are usually a `category`, `number` or `time`, to type them in one pass."""
    verbatim: bool = False
    """For rows to score: the case of a name counts, a name may be a number, and an empty row is a row."""

    def recognises(self, names: Sequence[str]) -> bool:
        """Whether a line of names can be the header."""
        found = (self._roles(layout, names) or {} for layout in self.layouts)
        return any(at < len(names) for roles in found for at in roles.values())

    def has_id(self, names: Sequence[str]) -> bool:
        return any("id" in (self._roles(layout, names) or ()) for layout in self.layouts)

    def spellings(self) -> set[str]:
        """The names of all roles, in lower case."""
        known = (
            names for layout in self.layouts for names in (*layout.needs.values(), *layout.may_have.values())
        )
        return {name.lower() for names in (*known, self.mapping.values()) for name in names}

    def assign(self, source: InputFile, names: Sequence[str], line: int | None = None) -> dict[str, int]:
        """The position of each role's column."""
        if len(names) > MAX_COLUMNS:
            raise source.refusal(f"has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.", line)
        is_mapped = not set(map(folded, names)).isdisjoint(map(folded, self.mapping.values()))
        for layout in (self.layouts[-1], *self.layouts) if is_mapped else self.layouts:
            if (roles := self._roles(layout, names)) is not None:
                break
        else:
            raise self.unrecognised(source, names, line)
        spellings = Counter(map(feature_name, names))
        source.assumed["layout"] = layout.name
        every = [*names, *self.partitions]
        source.columns = {role: every[at].strip() for role, at in roles.items()}
        source.constants = {
            role: self.partitions[every[at]] for role, at in roles.items() if at >= len(names)
        }
        source.assumed["columns"] = ", ".join(f"{role} = {name}" for role, name in source.columns.items())
        for role, name in self.mapping.items():
            if role not in roles or folded(name) not in _spellings(every[roles[role]]):
                source.warn_of_columns(f"has no column {quoted(name)}, which `{self.setting}.{role}` names")
        roles = {role: at for role, at in roles.items() if role not in source.constants}
        if self.features:
            unnamed = [at for at, name in enumerate(names) if at and not name.strip()]
            if source.delimiter and unnamed:
                source.warn_of_columns(f"column {unnamed[0] + 1} has no name and is left out")
            others = ["" if at in roles.values() else name for at, name in enumerate(names)]
            roles |= {FEATURE + name: at for at, name in self.features(others).items()}
        for at in roles.values():
            if spellings[feature_name(names[at])] > 1 and self._is_doubled(names, at, roles):
                raise source.refusal(f"two columns are named {quoted(names[at])}. Rename one.", line)
        return roles

    def unrecognised(self, source: InputFile, names: Sequence[str], line: int | None = None) -> InputError:
        general = self.layouts[-1]
        present = {spelling for name in (*names, *self.partitions) for spelling in _spellings(name)[:2]}
        missing = [r for r, known in general.needs.items() if present.isdisjoint(self._names(r, known))]
        found = abbreviate([quoted(name.strip()) for name in names], 12) or "no names"
        remedy = f"Name it in the setting `{self.setting}.{missing[0]}`"
        if source.delimiter and self.headerless:
            remedy += ", or set `header` if the file has no header line"
        return source.refusal(f"found no column for {' or '.join(missing)} among {found}. {remedy}.", line)

    def _names(self, role: str, known: Sequence[str]) -> list[str]:
        own = [self.mapping[role]] if role in self.mapping else []
        return [folded(name) for name in (*own, *known)]

    def _roles(self, layout: Layout, names: Sequence[str]) -> dict[str, int] | None:
        columns = list(enumerate(names))[::-1]
        exact = {folded(name): at for at, name in columns}
        zoned = {folded(split_zone(name)[0]): at for at, name in columns}
        bare = {folded(split_unit(name)[0]): at for at, name in columns}
        folders = {folded(name): at for at, name in enumerate(self.partitions, len(names))}
        claimed = {folded(name): role for role, name in self.mapping.items()}
        roles: dict[str, int] = {}
        for role, known in {**layout.needs, **layout.may_have}.items():
            free = [name for name in self._names(role, known) if claimed.get(name, role) == role]
            ways = exact, bare if role == "label" else zoned
            places = [where[name] for where in ways for name in free if name in where]
            if role not in self.mapping:
                places.sort(key=lambda at: at == exact.get("date"))  # any column with a clock in it is better
            places += [folders[name] for name in free if name in folders]
            if role in self.mapping and free[0] in folders and free[0] not in exact:
                places.insert(0, folders[free[0]])
            if unused := [at for at in places if at not in roles.values()]:
                roles[role] = unused[0]
        return roles if roles.keys() >= layout.needs.keys() else None

    @staticmethod
    def _is_doubled(names: Sequence[str], at: int, roles: Mapping[str, int]) -> bool:
        """Names that differ only in case are two columns if each has a role of its own."""
        twins = {n for n, name in enumerate(names) if feature_name(name) == feature_name(names[at])}
        return not twins <= set(roles.values())
