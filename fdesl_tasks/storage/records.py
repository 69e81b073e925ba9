"""JSON records in a store, each with the version of its format."""

import hashlib
import json
from typing import Any, TypeVar

from pydantic import ValidationError

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.errors import DamagedRecordError, StoreError
from fdesl_tasks.storage.base import Store

FORMAT_VERSION = 1


class Record(Frozen):
    format_version: int = FORMAT_VERSION

    def encode(self) -> bytes:
        return self.model_dump_json(indent=2).encode()


R = TypeVar("R", bound=Record)


def decode(kind: type[R], data: bytes, where: str) -> R:
    """Parses a record. One from a newer format is refused, whether or not it would parse."""
    try:
        record = kind.model_validate_json(data)
    except ValidationError as error:
        refuse_newer(data, where)
        faults = error.errors()
        if all(fault["type"] in {"enum", "literal_error"} for fault in faults):
            raise StoreError(
                f"{where} holds {faults[0]['input']!r}, which this fdesl does not know. Upgrade fdesl."
            ) from None
        fault = faults[0]["msg"]
        raise DamagedRecordError(f"{where} is damaged: {fault}. Restore it from a backup.", fault) from None
    if record.format_version > FORMAT_VERSION:
        refuse_newer(data, where)
    return record


def refuse_newer(data: bytes, where: str) -> None:
    try:
        version = int(json.loads(data)["format_version"])
    except (ValueError, KeyError, TypeError):
        return
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{where} has format version {version}, and this fdesl knows only {FORMAT_VERSION}. "
            "Upgrade fdesl."
        )


def load(store: Store, key: str, kind: type[R]) -> R:
    return decode(kind, store.read(key), store.url(key))


def find(store: Store, key: str, kind: type[R]) -> R | None:
    blob = store.get(key)
    return decode(kind, blob.data, store.url(key)) if blob else None


def save(store: Store, key: str, record: Record) -> None:
    store.put(key, record.encode())


def fingerprint(value: Any) -> str:
    """A short hash of anything that JSON can hold, dates included."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]
