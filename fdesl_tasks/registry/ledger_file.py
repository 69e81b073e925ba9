"""How the ledger is kept: one object that is replaced by conditional writes, and a copy that follows it.

The copy is what `fdesl repair` restores. A ledger that is missing, damaged or behind its copy is refused,
since a run would start the stream again, and pruning would take all else for litter.
"""

import random
import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Self, TypeVar

from fdesl_tasks.errors import ConflictError, DamagedRecordError, LedgerError
from fdesl_tasks.storage import Blob, Store, keys
from fdesl_tasks.storage.records import Record, decode

_TRIES = 20


class MirroredRecord(Record):
    @abstractmethod
    def lacks(self, other: Self) -> bool:
        """Whether `other` holds something that this one would hold too, were it the later of the two."""

    @abstractmethod
    def upgraded(self) -> Self:
        """In today's form, whichever release wrote it."""

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


M = TypeVar("M", bound=MirroredRecord)


class _Seen(NamedTuple):
    url: str
    blob: Blob
    record: Any


# A night reads the ledger a dozen times, and mostly finds the bytes that it last read or wrote.
_latest: dict[str, _Seen] = {}


def read(store: Store, kind: type[M]) -> M:
    return _fetch(store, kind)[1]


def read_checked(store: Store, kind: type[M]) -> M:
    """As `read`, and also refuses a ledger that is behind its copy."""
    return _fetch_both(store, kind)[2]


def update(store: Store, kind: type[M], change: Callable[[M], M]) -> M:
    for attempt in range(_TRIES):
        copy, seen, before = _fetch_both(store, kind)
        after = change(before)
        if after != before:
            try:
                store.swap(keys.LEDGER, data := after.encode(), seen)
            except ConflictError:
                time.sleep(random.uniform(0, 0.02 * (attempt + 1)))
                continue
            seen = Blob(data)
            _latest[keys.LEDGER] = _Seen(store.url(keys.LEDGER), seen, after)
        _mirror(store, kind, copy, seen)
        return after
    raise ConflictError(f"{store.url(keys.LEDGER)} keeps changing under this run. Try again later.")


def parse(kind: type[M], blob: Blob, url: str) -> M:
    record = decode(kind, blob.data, url)
    if not {"days", "history"} <= record.model_fields_set:
        raise DamagedRecordError(f"{url} is no ledger.", "it is no ledger")
    return record.upgraded()


def refusal(store: Store, fault: str) -> LedgerError:
    return LedgerError(f"{store.url(keys.LEDGER)} {fault}. Run `fdesl repair {store.name}`.")


def _mirror(store: Store, kind: type[M], copy: Blob | None, ledger: Blob | None) -> None:
    """The copy is read before the ledger and replaced only if unchanged, so it never goes back in time."""
    for _ in range(_TRIES):
        if ledger is None or (copy and copy.data == ledger.data):
            return
        with suppress(ConflictError):
            store.swap(keys.LEDGER_COPY, ledger.data, copy)
            return
        copy, ledger, _record = _fetch_both(store, kind)


def _fetch_both(store: Store, kind: type[M]) -> tuple[Blob | None, Blob | None, M]:
    url, known = store.url(keys.LEDGER_COPY), _known(store, keys.LEDGER_COPY)
    copy = store.refresh(keys.LEDGER_COPY, known and known.blob)
    blob, record = _fetch(store, kind)
    if copy:
        _latest[keys.LEDGER_COPY] = _Seen(url, copy, None)
    with suppress(DamagedRecordError):  # a damaged copy is simply replaced
        if copy and blob and copy.data != blob.data and record.lacks(parse(kind, copy, url)):
            raise refusal(store, f"is older than its copy, {url}")
    return copy, blob, record


def _fetch(store: Store, kind: type[M]) -> tuple[Blob | None, M]:
    url, known = store.url(keys.LEDGER), _known(store, keys.LEDGER)
    blob = store.refresh(keys.LEDGER, known and known.blob)
    if blob is None:
        if not any(keys.implies_ledger(entry.key) for entry in store.list()):
            return None, kind()
        if (blob := store.get(keys.LEDGER)) is None:  # else a first run has begun meanwhile
            raise refusal(store, "is missing, but the store is not empty")
    try:
        record = known.record if known and known.blob.data == blob.data else parse(kind, blob, url)
    except DamagedRecordError as error:
        raise refusal(store, f"is damaged: {error.fault}") from None
    _latest[keys.LEDGER] = _Seen(url, blob, record)
    return blob, record


def _known(store: Store, key: str) -> _Seen | None:
    seen = _latest.get(key)
    return seen if seen and seen.url == store.url(key) else None
