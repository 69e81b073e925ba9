"""Landed files to observations and labels.

`formats` cuts a file into cells, `values` reads the cells, and `kinds` says what they mean for a stream.
The readers load on first use, so that listing a bucket with `names` does not import polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fdesl_tasks.ingest.names import LandedFile

if TYPE_CHECKING:
    from fdesl_tasks.ingest.batch import Batch, read_batch
    from fdesl_tasks.ingest.labels import Labels, read_labels
    from fdesl_tasks.ingest.wide import read_wide

__all__ = ["Batch", "Labels", "LandedFile", "read_batch", "read_labels", "read_wide"]

_HOMES = {
    "Batch": "batch",
    "read_batch": "batch",
    "Labels": "labels",
    "read_labels": "labels",
    "read_wide": "wide",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
