"""Lists and fetches landed files."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from fdesl_tasks.ingest.names import LandedFile, is_data_file
from fdesl_tasks.registry.cards import Source
from fdesl_tasks.registry.ledger import Seen
from fdesl_tasks.storage import Entry
from fdesl_tasks.storage.records import fingerprint
from fdesl_tasks.stream import Landing

_DOWNLOADS_AT_ONCE = 8


@dataclass(frozen=True)
class Listing:
    """The objects of one day, by their names below the day's folder."""

    landing: Landing
    objects: dict[str, Entry]

    @classmethod
    def of(cls, landing: Landing, day: date, entries: Sequence[Entry] | None = None) -> "Listing":
        prefix = landing.location.prefix(day)
        cut = prefix.rfind("/") + 1
        return cls(
            landing,
            {
                entry.key[cut:]: entry
                for entry in (landing.store.list(prefix) if entries is None else entries)
            },
        )

    @cached_property
    def files(self) -> dict[str, Entry]:
        """Without markers, checksums and the like."""
        return {name: entry for name, entry in self.objects.items() if is_data_file(name)}

    @property
    def stamp(self) -> str:
        return fingerprint({name: (entry.size, entry.stamp) for name, entry in self.files.items()})

    def shares(self, megabytes: float) -> list["Listing"]:
        """The files in order, in runs of about so many megabytes. A file is never cut."""
        runs: dict[int, dict[str, Entry]] = defaultdict(dict)
        before = 0
        for name, entry in self.files.items():
            runs[int(before // (megabytes * 1e6))][name] = entry
            before += entry.size
        return [Listing(self.landing, files) for files in runs.values()]

    def seen(self, sources: dict[str, Source]) -> Seen:
        return Seen(
            listing=self.stamp, content=fingerprint({name: found.sha256 for name, found in sources.items()})
        )


@dataclass(frozen=True)
class Fetched:
    paths: dict[str, Path]
    sources: tuple[Source, ...]
    seen: Seen

    @property
    def files(self) -> list[LandedFile]:
        return [LandedFile(name, path) for name, path in self.paths.items()]


@contextmanager
def fetch(listing: Listing) -> Iterator[Fetched]:
    """Local copies of exactly the versions that were listed, for as long as the block lasts."""
    store, files = listing.landing.store, listing.files

    def copy(entry: Entry, path: Path) -> Source:
        store.download(entry, path)
        with path.open("rb") as file:
            return Source(
                url=store.url(entry.key),
                size=entry.size,
                sha256=hashlib.file_digest(file, "sha256").hexdigest(),
            )

    with TemporaryDirectory(prefix="fdesl-") as folder:
        paths = {name: Path(folder, str(number)) for number, name in enumerate(files)}
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            sources = tuple(pool.map(copy, files.values(), paths.values()))
        yield Fetched(paths, sources, listing.seen(dict(zip(files, sources, strict=True))))
