"""Names one row in a request for labels, in a form that a spreadsheet leaves alone.

Excel turns the id `007` into 7, a long EPC into 3.008E+23, and drops the seconds of a time. So a request
repeats both as one piece of text, and the label file that comes back is read by that.
"""

import polars as pl

from fdesl_tasks.ingest.values.text import as_text

ROW_KEY = "row_key"

_FORMAT = "%Y-%m-%dT%H:%M:%S%.6fZ"


def row_keys(rows: pl.DataFrame) -> pl.Series:
    return rows["time"].dt.to_string(_FORMAT) + "/" + rows["id"].cast(pl.String)


def by_row_keys(cells: pl.DataFrame) -> pl.DataFrame:
    """A label file's cells. Where a row has a key, that gives its `id`, `start` and `end`."""
    parts = as_text(cells[ROW_KEY]).str.strip_chars().str.splitn("/", 2).struct.unnest()
    start = parts[:, 0].str.to_uppercase().str.to_datetime(_FORMAT, strict=False)
    end = start.dt.offset_by("1us")
    keyed = {"id": parts[:, 1], "start": start.dt.to_string(_FORMAT), "end": end.dt.to_string(_FORMAT)}
    return cells.with_columns(
        pl.when(start.is_not_null())
        .then(found)
        .otherwise(as_text(cells[role]) if role in cells.columns else None)
        .alias(role)
        for role, found in keyed.items()
    )
