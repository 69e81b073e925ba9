"""Files, folders and `s3://` addresses, as the arguments of a command name them."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fdesl_tasks.common.text import printable
from fdesl_tasks.config import S3Settings
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.names import LandedFile, is_data_file
from fdesl_tasks.storage import Store, open_store
from fdesl_tasks.stream import default_client

_DOWNLOADS_AT_ONCE = 8
_DAYS_FOLDER = re.compile(r"(?:.*[/=])?(\d{4})(?:-|/(?:month=)?)(\d\d)(?:-|/(?:day=)?)(\d\d)/")


@dataclass(frozen=True)
class DatedFile:
    file: LandedFile
    """Named as a night would know it, since a name can say which reader a file is from."""
    day: date | None
    """That of its folder."""


class Locations:
    """S3 is reached as boto3's environment says, and only if an address asks for it."""

    def __init__(self) -> None:
        self._client = cache(lambda: default_client(S3Settings()))

    def read(self, location: str) -> bytes:
        store, key = self._split(location)
        if (blob := store.get(key)) is None:
            raise InputError(printable(f"{location}: there is no such file."))
        return blob.data

    def exists(self, location: str) -> bool:
        store, key = self._split(location)
        return any(entry.key == key for entry in store.list(key))

    def write(self, location: str, data: bytes) -> None:
        store, key = self._split(location)
        store.put(key, data)

    @contextmanager
    def fetch(self, locations: Sequence[str]) -> Iterator[list[DatedFile]]:
        """Local copies of the files, and of those in the folders, for as long as the block lasts."""
        with TemporaryDirectory(prefix="fdesl-") as scratch:
            found: dict[str, DatedFile] = {}
            for number, location in enumerate(locations):
                files = (
                    self._download(location, Path(scratch, str(number)))
                    if "://" in location
                    else _local(location)
                )
                if not files:
                    raise InputError(
                        printable(f"{location}: there is no such file, nor a folder with data in it.")
                    )
                found |= {whole: _placed(whole, below, path) for whole, below, path in files}
            yield list(found.values())

    def _download(self, address: str, stem: Path) -> list[tuple[str, str, Path]]:
        store, key = self._split(address)
        folder, listed = f"{key.rstrip('/')}/" if key else "", store.list(key)
        entries = {entry.key.rpartition("/")[2]: entry for entry in listed if entry.key == key} or {
            below: entry
            for entry in listed
            if entry.key.startswith(folder) and is_data_file(below := entry.key.removeprefix(folder))
        }
        paths = [stem.with_suffix(f".{number}") for number in range(len(entries))]
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            list(pool.map(store.download, entries.values(), paths))
        return list(zip((store.url(entry.key) for entry in entries.values()), entries, paths, strict=True))

    def _split(self, location: str) -> tuple[Store, str]:
        if found := re.fullmatch(r"(\w+://[^/]*)/?(.*)", location, re.DOTALL):
            return open_store(found[1], self._client), found[2]
        return open_store(str(Path(location).parent), self._client), Path(location).name


def _local(location: str) -> list[tuple[str, str, Path]]:
    place = Path(location).absolute()
    if place.is_file():
        return [(str(place), place.name, place)]
    below = ((str(path.relative_to(place)), path) for path in sorted(place.rglob("*")) if path.is_file())
    return [(str(path), name, path) for name, path in below if is_data_file(name)]


def _placed(whole: str, below: str, path: Path) -> DatedFile:
    """Below a day's folder, a file has the name that it has there. Else it keeps only its partitions."""
    if found := _DAYS_FOLDER.match(whole):
        with suppress(ValueError):
            return DatedFile(LandedFile(whole[found.end() :], path), date(*map(int, found.groups())))
    partitions = re.search(r"(?:[^/=]+=[^/]*/)*$", whole.removesuffix(below))
    return DatedFile(LandedFile((partitions[0] if partitions else "") + below, path), None)
