"""Labels as annotation tools export them: JSON in one cell, with a class or with several spans of time."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from fdesl_tasks.ingest.formats.envelopes import flat
from fdesl_tasks.ingest.formats.json_records import python_literal
from fdesl_tasks.ingest.layouts import folded
from fdesl_tasks.ingest.source import InputFile
from fdesl_tasks.ingest.values.text import as_text

_JSON = r"""^\s*(\[\s*([\[{"']|\]\s*$)|\{\s*["'}])"""
_KEYS = {
    "label": r".*labels?|choices?|class(es|name)?|category|tags?|taxonomy|rating|number",
    "start": r"(start|begin|from)(time|timestamp|date)?",
    "end": r"(end|stop|to|until)(time|timestamp|date)?",
}
_SPAN = pl.Struct(dict.fromkeys(("label", "start", "end", "time"), pl.String))
Span = dict[str, str | None]


def is_annotation(labels: pl.Series) -> pl.Series:
    return as_text(labels).str.contains(_JSON)


def with_annotations(source: InputFile, cells: pl.DataFrame) -> pl.DataFrame:
    """A row for each span. A cell that gives no single class for each stays as it is, to be quarantined."""
    labels = cells["label"]
    if labels.dtype.is_nested():
        labels = pl.Series(
            [None if cell is None else json.dumps(cell, default=str) for cell in labels.to_list()]
        )
    if not (is_json := is_annotation(labels)).any():
        return cells
    source.assumed["labels"] = "JSON in a cell"
    spans = [
        _spans(cell) if inside else [{"label": cell}] for cell, inside in zip(labels, is_json, strict=True)
    ]
    cells = cells.with_columns(span=pl.Series(spans, dtype=pl.List(_SPAN))).explode("span")
    found = cells.drop_in_place("span").struct.unnest()
    return cells.with_columns(
        column.fill_null(as_text(cells[column.name])) if column.name in cells else column
        for column in found
        if column.count()
    )


def _spans(cell: str) -> list[Span]:
    try:
        parsed = json.loads(cell, parse_float=str, parse_int=str)
    except ValueError:
        parsed = python_literal(cell.strip())
    spans = list(_found(parsed))
    classes = {span["label"] for span in spans if not span.get("start") and not span.get("time")}
    is_sound = isinstance(parsed, list | dict) and len(classes) < 2 and all(span["label"] for span in spans)
    return (spans or [{"label": ""}]) if is_sound else [{"label": cell}]


def _found(value: Any) -> Iterator[Span]:
    if isinstance(value, list):
        for each in value:
            yield from _found(each)
    elif not isinstance(value, dict):
        yield {"label": None if value is None else str(value)}
    else:
        fields = {folded(str(key).rpartition(".")[2]): each for key, each in flat(value).items()}
        span = {
            role: next((fields[k] for k in fields if re.fullmatch(_KEYS[role], k)), None) for role in _KEYS
        }
        if span["label"] is None:
            lists = [each for each in fields.values() if isinstance(each, list)]
            yield from _found(lists[0] if len(lists) == 1 else None)
            return
        start, end = (None if span[role] is None else str(span[role]) for role in ("start", "end"))
        when = {"time": start} if start == end else {"start": start, "end": end}
        classes = [inner["label"] for inner in _found(span["label"])]
        yield {"label": classes[0] if len(classes) == 1 else None, **when}
