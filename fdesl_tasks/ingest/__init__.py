"""Landed files to observations and labels.

`formats` cuts a file into cells, `values` reads the cells, and a kind's `FileReader` says what they mean.
The readers load on first use, so that listing a bucket with `names` does not import polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fdesl_tasks.ingest.names import LandedFile as LandedFile

if TYPE_CHECKING:
    from fdesl_tasks.ingest.batch import BatchReader as BatchReader
    from fdesl_tasks.ingest.batch import Observations as Observations
    from fdesl_tasks.ingest.clocks import read_records as read_records
    from fdesl_tasks.ingest.labels import Labels as Labels
    from fdesl_tasks.ingest.labels import read_labels as read_labels
    from fdesl_tasks.ingest.reader import FileReader as FileReader
    from fdesl_tasks.ingest.wide import read_wide as read_wide


def __getattr__(name: str) -> object:
    if name in {
        "BatchReader",
        "FileReader",
        "Labels",
        "Observations",
        "read_labels",
        "read_records",
        "read_wide",
    }:
        for module in ("batch", "clocks", "labels", "wide"):
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
