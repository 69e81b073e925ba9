"""Lists and fetches landed files."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.config.base import DayLocation
from fdesl_tasks.ingest.names import FIREHOSE_NAME, LandedFile, is_data_file
from fdesl_tasks.storage import Entry, Store
from fdesl_tasks.storage.records import fingerprint

_DOWNLOADS_AT_ONCE = 8


class SourceFile(Frozen):
    """A landed file, by its content."""

    url: str
    size: int
    sha256: str


def files_named(sources: Sequence[SourceFile], message: str) -> tuple[str, ...]:
    """The names of those files that a message speaks of."""
    names = dict.fromkeys(source.url.rpartition("/")[2] for source in sources)
    return tuple(name for name in names if re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", message))


class Fingerprints(Frozen):
    """Fingerprints of some landed files: of their listing, and of their names and bytes."""

    listing: str
    content: str


@dataclass(frozen=True)
class Landing:
    """A place where someone else's files land, a day at a time. It is only ever read."""

    store: Store
    location: DayLocation
    marker: str | None = None
    """The file that says that a day is complete. It holds no data."""
    zones: tuple[ZoneInfo, ZoneInfo] | None = None
    """That of the folders' dates and that of the stream's days, where the settings give both."""


@dataclass(frozen=True)
class Listing:
    """The objects of one day, by their names below the day's folder."""

    landing: Landing
    objects: dict[str, Entry]

    @classmethod
    def of(cls, landing: Landing, day: date, entries: Sequence[Entry] | None = None) -> "Listing":
        if landing.zones is None:
            return cls(landing, _below(landing, day, entries))
        theirs, ours = landing.zones
        bounds = (datetime.combine(day, moment, ours) for moment in (time.min, time.max))
        objects = {
            f"{folder}/{name}": entry
            for folder in sorted({day, *(bound.astimezone(theirs).date() for bound in bounds)})
            for name, entry in _below(landing, folder).items()
            if _day_in_key(name, folder, theirs, ours) == day
        }
        return cls(landing, objects)

    @cached_property
    def files(self) -> dict[str, Entry]:
        """Without markers, checksums and the like."""
        markers = (self.landing.marker,) if self.landing.marker else ()
        return {n: entry for n, entry in self.objects.items() if is_data_file(n) and not n.endswith(markers)}

    @property
    def stamp(self) -> str:
        return fingerprint({name: (entry.size, entry.stamp) for name, entry in self.files.items()})

    def shards(self, megabytes: float) -> list["Listing"]:
        """The files in order, in runs of about so many megabytes. A file is never cut."""
        runs: dict[int, dict[str, Entry]] = defaultdict(dict)
        before = 0
        for name, entry in self.files.items():
            runs[int(before // (megabytes * 1e6))][name] = entry
            before += entry.size
        return [Listing(self.landing, files) for files in runs.values()]

    def fingerprints(self, sources: dict[str, SourceFile]) -> Fingerprints:
        return Fingerprints(
            listing=self.stamp, content=fingerprint({name: found.sha256 for name, found in sources.items()})
        )


def _below(landing: Landing, day: date, entries: Sequence[Entry] | None = None) -> dict[str, Entry]:
    prefix = landing.location.prefix(day)
    cut = prefix.rfind("/") + 1
    return {entry.key[cut:]: entry for entry in (landing.store.list(prefix) if entries is None else entries)}


def _day_in_key(name: str, folder: date, theirs: ZoneInfo, ours: ZoneInfo) -> date:
    """The stream's day at the time in a file's name, or at its hour's folder, or else the folder's own."""
    moment = time_in_key(name, folder, theirs)
    return moment.astimezone(ours).date() if moment else folder


def time_in_key(name: str, folder: date, zone: tzinfo) -> datetime | None:
    if found := FIREHOSE_NAME.search(name):
        with suppress(ValueError):
            return datetime.strptime(found["time"], "%Y-%m-%d-%H-%M-%S").replace(tzinfo=zone)
    if found := re.search(r"(?:^|/)(?:hour=)?([01]?\d|2[0-3])/", name):
        return datetime.combine(folder, time(int(found[1])), zone)
    return None


def list_days(landing: Landing, first: date, before: date) -> dict[date, Listing]:
    """One listing serves all days, so a night costs no more requests as the stream grows older."""
    days = (first + timedelta(days=step) for step in range((before - first).days))
    owners = {landing.location.prefix(day): day for day in days}
    lengths = {len(prefix) for prefix in owners}
    found: dict[date, list[Entry]] = defaultdict(list)
    for entry in landing.store.list(landing.location.pattern.partition("{")[0]) if owners else ():
        for length in lengths:
            if day := owners.get(entry.key[:length]):
                found[day].append(entry)
                break
    return {day: Listing.of(landing, day, entries) for day, entries in sorted(found.items())}


@dataclass(frozen=True)
class Fetched:
    paths: dict[str, Path]
    sources: tuple[SourceFile, ...]
    seen: Fingerprints

    @property
    def files(self) -> list[LandedFile]:
        return [LandedFile(name, path) for name, path in self.paths.items()]


@contextmanager
def fetch(listing: Listing) -> Iterator[Fetched]:
    """Local copies of exactly the versions that were listed, for as long as the block lasts."""
    store, files = listing.landing.store, listing.files

    def copy(entry: Entry, path: Path) -> SourceFile:
        store.download(entry, path)
        with path.open("rb") as file:
            return SourceFile(
                url=store.url(entry.key),
                size=entry.size,
                sha256=hashlib.file_digest(file, "sha256").hexdigest(),
            )

    with TemporaryDirectory(prefix="fdesl-") as folder:
        paths = {name: Path(folder, str(number)) for number, name in enumerate(files)}
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            sources = tuple(pool.map(copy, files.values(), paths.values()))
        yield Fetched(paths, sources, listing.fingerprints(dict(zip(files, sources, strict=True))))
