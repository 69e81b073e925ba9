"""Packs records of arrays into one safetensors blob, and unpacks it. Nothing is pickled."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from fdesl_tasks.errors import ModelError

FORMAT_VERSION = 4
"""`upgrades` says what the earlier ones lacked."""

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Archive:
    """A model as it is stored: its weights, facts in plain JSON, and further named arrays or records."""

    mixture: tuple[Any, ...]
    facts: dict[str, Any]
    extras: dict[str, Any]


def pack(archive: Archive, names: Mapping[type, str]) -> bytes:
    """Stores arrays as tensors, and everything else as a JSON tensor that refers to them.

    `names` has the name under which each type of record is stored.
    """
    arrays: Arrays = {}
    index = {
        "format_version": FORMAT_VERSION,
        "mixture": _flatten(archive.mixture, arrays, names),
        "extras": {name: _flatten(extra, arrays, names) for name, extra in archive.extras.items()},
        "facts": archive.facts,
    }
    arrays["index"] = np.frombuffer(json.dumps(index, allow_nan=False).encode(), np.uint8)
    return safetensors.numpy.save(arrays | {"sha256": _digest(arrays)})


def checked_arrays(blob: bytes) -> Arrays:
    """safetensors alone would not notice a flipped bit, so a digest is checked too."""
    try:
        arrays = safetensors.numpy.load(blob)
    except (safetensors.SafetensorError, KeyError, TypeError) as error:
        raise ModelError(f"The saved model is damaged. Train it again. ({error})") from error
    digest = arrays.pop("sha256", None)
    if digest is None or not np.array_equal(digest, _digest(arrays)):
        raise ModelError("The saved model is damaged or was not written by fdesl. Train it again.")
    return arrays


def unpack(blob: bytes, names: Mapping[type, str]) -> Archive:
    """Reverses `pack`."""
    arrays = checked_arrays(blob)
    index = json.loads(arrays["index"].tobytes())
    if index["format_version"] > FORMAT_VERSION:
        raise ModelError(
            f"The saved model has format {index['format_version']}, and this fdesl reads {FORMAT_VERSION}. "
            "Run the same version on every worker."
        )
    known = {name: record for record, name in names.items()}
    extras = {name: _rebuild(entry, arrays, known) for name, entry in index["extras"].items()}
    return Archive(_rebuild(index["mixture"], arrays, known), index["facts"], extras)


def _flatten(value: Any, arrays: Arrays, names: Mapping[type, str]) -> Any:
    if isinstance(value, np.ndarray):
        name = f"array_{len(arrays)}"
        arrays[name] = np.ascontiguousarray(value)
        return {"array": name}
    if isinstance(value, tuple):
        return [_flatten(item, arrays, names) for item in value]
    if is_dataclass(value):
        content = {field.name: _flatten(getattr(value, field.name), arrays, names) for field in fields(value)}
        return {"record": names[type(value)], "fields": content}
    return value


def _rebuild(entry: Any, arrays: Arrays, known: dict[str, type]) -> Any:
    if isinstance(entry, list):
        return tuple(_rebuild(item, arrays, known) for item in entry)
    if not isinstance(entry, dict):
        return entry
    if "array" in entry:
        return arrays[entry["array"]]
    return known[entry["record"]](
        **{name: _rebuild(item, arrays, known) for name, item in entry["fields"].items()}
    )


def _digest(arrays: Arrays) -> NDArray[np.uint8]:
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
