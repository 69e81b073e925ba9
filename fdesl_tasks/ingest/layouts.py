"""Finds the column that plays each role, whatever its case, spacing or place."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest import limits
from fdesl_tasks.ingest.source import InputFile, quoted
from fdesl_tasks.text import abbreviate

FEATURE = "feature:"
"""Starts the role of a column that is a feature."""

_UNIT = re.compile(r"[(\[]\s*(dbm|hex|utc)\s*[)\]]")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """`Peak RSSI (dBm)`, `peak_rssi` and `peakRssi` are one name."""
    return _NOT_ALPHANUMERIC.sub("", _UNIT.sub("", unicodedata.normalize("NFKC", name).casefold()))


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
    is_other_event: Callable[[Mapping[str, Any]], bool] = lambda record: False
    """Tells the JSON records that are not meant as observations."""
    hints: Mapping[str, str] = field(default_factory=dict)
    """Whether a role's cells are usually a `category`, `number` or `time`, to type them in one pass."""
    verbatim: bool = False
    """For rows to score: the case of a name counts, a name may be a number, and an empty row is a row."""

    def recognises(self, names: Sequence[str]) -> bool:
        """Whether a line of names can be the header."""
        return any(self._roles(layout, names) for layout in self.layouts)

    def assign(self, source: InputFile, names: Sequence[str], line: int | None = None) -> dict[str, int]:
        """The position of each role's column."""
        if len(names) > limits.COLUMNS:
            raise source.refusal(f"has {len(names):,} columns; the limit is {limits.COLUMNS:,}.", line)
        is_mapped = not set(map(folded, names)).isdisjoint(map(folded, self.mapping.values()))
        for layout in (self.layouts[-1], *self.layouts) if is_mapped else self.layouts:
            if (roles := self._roles(layout, names)) is not None:
                break
        else:
            raise self.unrecognised(source, names, line)
        spellings = Counter(map(feature_name, names))
        source.assumed["layout"] = layout.name
        source.columns = {role: names[at].strip() for role, at in roles.items()}
        source.assumed["columns"] = ", ".join(f"{role} = {name}" for role, name in source.columns.items())
        for role, name in self.mapping.items():
            if role not in roles or folded(names[roles[role]]) != folded(name):
                source.warn(f"has no column {quoted(name)}, which `{self.setting}.{role}` names")
        if self.features:
            if source.delimiter and (
                unnamed := [at for at, name in enumerate(names) if at and not name.strip()]
            ):
                source.warn(f"column {unnamed[0] + 1} has no name and is left out")
            others = ["" if at in roles.values() else name for at, name in enumerate(names)]
            roles |= {FEATURE + name: at for at, name in self.features(others).items()}
        for at in roles.values():
            if spellings[feature_name(names[at])] > 1 and self._is_doubled(names, at, roles):
                raise source.refusal(f"two columns are named {quoted(names[at])}. Rename one.", line)
        return roles

    def unrecognised(self, source: InputFile, names: Sequence[str], line: int | None = None) -> InputError:
        general = self.layouts[-1]
        present = {folded(name) for name in names}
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
        positions = {folded(name): at for at, name in reversed(list(enumerate(names)))}
        claimed = {folded(name): role for role, name in self.mapping.items()}
        roles = {}
        for role, known in {**layout.needs, **layout.may_have}.items():
            free = (name for name in self._names(role, known) if claimed.get(name, role) == role)
            if (name := next((name for name in free if name in positions), None)) is not None:
                roles[role] = positions.pop(name)
        return roles if roles.keys() >= layout.needs.keys() else None

    @staticmethod
    def _is_doubled(names: Sequence[str], at: int, roles: Mapping[str, int]) -> bool:
        """Names that differ only in case are two columns if each has a role of its own."""
        twins = {n for n, name in enumerate(names) if feature_name(name) == feature_name(names[at])}
        return not twins <= set(roles.values())
