"""The quick way through a block of delimited text in which each line is one row."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv

from fdesl_tasks.ingest.formats.header import Header, split

_MOST_PADDING = 100
"""Empty cells after the last named column, as spreadsheets leave them."""
_CATEGORY = pa.dictionary(pa.int32(), pa.string())
_TYPES = {
    "number": (re.compile(r"-?\d+(\.\d+)?"), pa.float64()),
    "time": (re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:?\d\d)"), pa.timestamp("ns", "UTC")),
}
"""The types that are tried for a block whose first row has these spellings."""

Row = tuple[int, list[str]]
"""A line's number and its cells."""


def count(block: bytes, character: bytes) -> int:
    """Like `bytes.count`, but quicker, and other threads can run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def cut_lines(
    line: int, block: bytes, header: Header, roles: Mapping[str, int], hints: Mapping[str, str]
) -> tuple[pl.DataFrame, list[Row]] | None:
    """The cells, and the rows of another width. None if quotes may hide a line end, or values lie beyond."""
    if not roles or not block.endswith(b"\n"):
        return None
    has_quotes, delimiter = b'"' in block, header.delimiter
    if has_quotes and (count(block, b'"') % 2 or f'{delimiter} "'.encode() in block):
        return None
    first = split(block[: block.index(b"\n")].decode(), delimiter)
    named = len(header.names)
    is_padded = named < len(first) <= named + _MOST_PADDING and not "".join(first[named:]).strip()
    padding = range(named, len(first) if is_padded else named)
    as_text = {at: _CATEGORY if hints.get(role) == "category" else pa.string() for role, at in roles.items()}
    as_text |= dict.fromkeys(padding, pa.string())
    typed = {
        at: kind
        for role, at in roles.items()
        for hint, (spelling, kind) in _TYPES.items()
        if hints.get(role) == hint and at < len(first) and spelling.fullmatch(first[at])
    }
    ragged: list[Row] = []

    def set_aside(row: Any) -> str:
        ragged.append((line + row.number - 1, split(row.text.partition("\n")[0], delimiter)))
        return "skip"

    # One thread and one block, or Arrow does not know a ragged row's number.
    names = list(map(str, range(padding.stop)))
    reading = csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1)
    parsing = csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=set_aside)
    for types in (as_text | typed, as_text):
        ragged.clear()
        named_types = {str(at): kind for at, kind in types.items()}
        converting = csv.ConvertOptions(
            check_utf8=False, column_types=named_types, include_columns=list(named_types), null_values=[""]
        )
        with suppress(pa.ArrowInvalid):
            table = pl.DataFrame(csv.read_csv(pa.BufferReader(block), reading, parsing, converting))
            break
    else:
        return None
    lines = np.arange(line, line + len(table) + len(ragged), dtype=np.uint32)
    has_more = any((table[str(at)].str.strip_chars() != "").any() for at in padding)
    if has_more or (has_quotes and len(lines) != count(block, b"\n")):
        return None
    numbers = pl.Series("line", np.delete(lines, [number - line for number, _ in ragged]))
    return pl.DataFrame([numbers, *(table[str(at)].alias(role) for role, at in roles.items())]), ragged
