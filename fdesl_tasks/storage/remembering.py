"""Spares a night's steps from fetching the same files again and again."""

from collections.abc import Iterable
from pathlib import Path

from fdesl_tasks.storage import keys
from fdesl_tasks.storage.base import Blob, Entry, Store

_MOST_BYTES, _MOST_BYTES_A_FILE = 32 * 2**20, 4 * 2**20


class RememberingStore(Store):
    """Keeps the small files of runs and versions that pass through it. No other run ever changes those."""

    def __init__(self, store: Store) -> None:
        self._store, self._room = store, _MOST_BYTES
        self._kept: dict[str, Blob] = {}

    def _keep(self, key: str, blob: Blob | None) -> Blob | None:
        self._kept.pop(key, None)
        if blob and len(blob.data) <= min(self._room, _MOST_BYTES_A_FILE) and keys.owner_of(key):
            self._kept[key] = blob
            self._room -= len(blob.data)
        return blob

    def url(self, key: str = "") -> str:
        return self._store.url(key)

    def list(self, prefix: str = "") -> list[Entry]:
        return self._store.list(prefix)

    def get(self, key: str) -> Blob | None:
        return self._kept.get(key) or self._keep(key, self._store.get(key))

    def refresh(self, key: str, known: Blob | None) -> Blob | None:
        return self._store.refresh(key, known)

    def download(self, entry: Entry, target: Path) -> None:
        self._store.download(entry, target)

    def put(self, key: str, data: bytes) -> None:
        self._store.put(key, data)
        self._keep(key, Blob(data))

    def swap(self, key: str, data: bytes, seen: Blob | None) -> None:
        self._store.swap(key, data, seen)
        self._keep(key, Blob(data))

    def delete(self, keys: Iterable[str]) -> None:
        self._kept.clear()
        self._store.delete(keys)
