"""The one interface to buckets and folders."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from fdesl_tasks.errors import ConflictError, StoreError


@dataclass(frozen=True)
class Entry:
    """An object as a listing saw it. `stamp` changes whenever it is written again."""

    key: str
    size: int
    stamp: str
    modified: datetime


@dataclass(frozen=True)
class Blob:
    """An object's content, and the tag by which a server knows it. A folder compares the content itself."""

    data: bytes
    tag: str = ""


class Store(ABC):
    """Objects under keys with `/` between their parts. A write is seen whole or not at all."""

    @abstractmethod
    def url(self, key: str = "") -> str:
        """Where a key is, for people to read."""

    @property
    def name(self) -> str:
        """The last part of its address. For a stream's store, that is the stream's name."""
        return self.url().rstrip("/").rpartition("/")[2]

    @abstractmethod
    def list(self, prefix: str = "") -> list[Entry]:
        """Every object whose key starts with `prefix`, in the order of the keys."""

    @abstractmethod
    def get(self, key: str) -> Blob | None:
        """The object, or None if there is none. A missing bucket or denied access is an error."""

    @abstractmethod
    def download(self, entry: Entry, target: Path) -> None:
        """Copies the version that was listed to a file, or raises `ConflictError` if it has changed."""

    @abstractmethod
    def put(self, key: str, data: bytes) -> None:
        """Writes, whatever is there."""

    @abstractmethod
    def swap(self, key: str, data: bytes, seen: Blob | None) -> None:
        """Writes only if the key still holds `seen`, where None is nothing. Else raises `ConflictError`."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Removes the objects. One that is already gone is no error."""

    def refresh(self, key: str, known: Blob | None) -> Blob | None:
        """As `get`, but a server need not send `known`, an earlier answer for this key, again."""
        return self.get(key)

    def read(self, key: str) -> bytes:
        blob = self.get(key)
        if blob is None:
            raise StoreError(
                f"{self.url(key)} is missing. It was pruned, or removed by hand. If running the day again "
                f"does not help, `fdesl repair {self.name}` says what does."
            )
        return blob.data

    def create(self, key: str, data: bytes) -> None:
        """Writes an object that never changes: if the key is taken, the first writer's content stands."""
        with suppress(ConflictError):
            self.swap(key, data, None)
