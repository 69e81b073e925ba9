"""Shows some objects of one store among those of another."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from fdesl_tasks.storage.base import Blob, Entry, Store


@dataclass
class OverlaidStore(Store):
    """`base`, with the objects of `other`'s `folder` that `place` gives a key, and that are not empty."""

    base: Store
    other: Store
    folder: str
    place: Callable[[str], str | None]

    def __post_init__(self) -> None:
        self._listed: dict[str, str] = {}

    def _find(self, key: str) -> tuple[Store, str]:
        return (self.other, self._listed[key]) if key in self._listed else (self.base, key)

    def url(self, key: str = "") -> str:
        store, own = self._find(key)
        return store.url(own)

    def list(self, prefix: str = "") -> list[Entry]:
        entries = self.base.list(prefix)
        for entry in self.other.list(self.folder):
            if entry.size and (key := self.place(entry.key)) and key.startswith(prefix):
                self._listed[key] = entry.key
                entries.append(replace(entry, key=key))
        return sorted(entries, key=lambda entry: entry.key)

    def get(self, key: str) -> Blob | None:
        store, own = self._find(key)
        return store.get(own)

    def download(self, entry: Entry, target: Path) -> None:
        store, own = self._find(entry.key)
        store.download(replace(entry, key=own), target)

    def put(self, key: str, data: bytes) -> None:
        self.base.put(key, data)

    def swap(self, key: str, data: bytes, seen: Blob | None) -> None:
        self.base.swap(key, data, seen)

    def delete(self, keys: Iterable[str]) -> None:
        self.base.delete(keys)
