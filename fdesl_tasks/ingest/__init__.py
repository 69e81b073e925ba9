"""Landed files to observations.

`formats` cuts a file into cells, `values` reads the cells, and a kind's `FileReader` says what they mean.
The readers load on first use, so that listing a bucket with `names` does not import polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fdesl_tasks.ingest.names import LandedFile

if TYPE_CHECKING:
    from fdesl_tasks.ingest.batch import BatchReader, Observations
    from fdesl_tasks.ingest.layouts import Layout
    from fdesl_tasks.ingest.reader import FileReader
    from fdesl_tasks.ingest.wide import read_wide

__all__ = [
    "BatchReader",
    "FileReader",
    "LandedFile",
    "Layout",
    "Observations",
    "read_wide",
]


def __getattr__(name: str) -> object:
    for module in ("layouts", "reader", "batch", "wide") if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
