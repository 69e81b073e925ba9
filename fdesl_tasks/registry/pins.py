"""Holds a pretrained model that makes a stream's rows to the revision that the stream began with."""

from fdesl_tasks.kinds import Vocabulary
from fdesl_tasks.registry import days
from fdesl_tasks.storage import keys, records
from fdesl_tasks.stream import Stream


def find_pins(stream: Stream) -> Vocabulary | None:
    found = records.find(stream.store, _key(stream), days.Vocabulary)
    return found.entries if found else None


def pinned(stream: Stream) -> Vocabulary:
    """Stored apart from any day, so that a rerun of the first one, or a rebuild, takes the same."""
    if not stream.kind.pretrained:
        return {}
    if (found := find_pins(stream)) is not None:
        return found
    stream.store.create(_key(stream), days.Vocabulary(entries=stream.kind.load_pretrained({})).encode())
    return records.load(stream.store, _key(stream), days.Vocabulary).entries


def _key(stream: Stream) -> str:
    return keys.pins(records.fingerprint(stream.kind.own.model_dump(exclude_defaults=True)))
