"""Landed files to observations.

`formats` cuts a file into cells, `values` reads the cells, and a kind's `FileReader` says what they mean.
The two public names load on first use, so that listing a bucket does not import polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fdesl_tasks.ingest.layouts import Layout
    from fdesl_tasks.ingest.reader import FileReader

__all__ = ["FileReader", "Layout"]


def __getattr__(name: str) -> object:
    if module := {"FileReader": "reader", "Layout": "layouts"}.get(name):
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
