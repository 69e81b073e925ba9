"""The quick way through a block of delimited text in which each line is one row."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from fdesl_tasks.ingest.formats.decoding import count
from fdesl_tasks.ingest.formats.header import Header, split
from fdesl_tasks.ingest.layouts import Hint

_MOST_PADDING = 100
"""Empty cells after the last named column, as spreadsheets leave them."""
_CATEGORY = pa.dictionary(pa.int32(), pa.string())
_TYPES = {
    "number": (re.compile(r"-?\d+(\.\d+)?"), pa.float64()),
    "time": (re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:?\d\d)"), pa.timestamp("ns", "UTC")),
}
"""The types that are tried for a block whose first row has these spellings."""


class Cut(NamedTuple):
    """Lines are counted from 0, within the block."""

    cells: pl.DataFrame
    ragged: list[tuple[int, list[str]]]
    """The rows that are not as wide as the others."""


def cut_lines(
    block: bytes, header: Header, roles: Mapping[str, int], hints: Mapping[str, Hint]
) -> Cut | None:
    """None if quotes may hide a line end, or if values lie beyond the header's last column."""
    has_quotes = b'"' in block
    if not roles or (has_quotes and (count(block, b'"') % 2 or f'{header.delimiter} "'.encode() in block)):
        return None
    first = split(block[: block.index(b"\n")].decode(), header.delimiter)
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
    cut = _read(block, header.delimiter, padding.stop, as_text | typed) if typed else None
    cut = cut or _read(block, header.delimiter, padding.stop, as_text)
    if cut is None or (has_quotes and len(cut.cells) + len(cut.ragged) != count(block, b"\n")):
        return None
    if any((cut.cells[str(at)].str.strip_chars() != "").any() for at in padding):
        return None
    columns = (cut.cells[str(at)].alias(role) for role, at in roles.items())
    return Cut(pl.DataFrame([cut.cells["line"], *columns]), cut.ragged)


def _read(block: bytes, delimiter: str, width: int, types: Mapping[int, pa.DataType]) -> Cut | None:
    """The columns are named by their position. None if a cell is not of its type."""
    ragged: list[tuple[int, list[str]]] = []

    def set_aside(row: Any) -> str:
        ragged.append((row.number - 1, split(row.text.partition("\n")[0], delimiter)))
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            # One thread and one block, or Arrow does not know a ragged row's number.
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(width))), use_threads=False, block_size=len(block) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(
                column_types={str(at): kind for at, kind in types.items()},
                include_columns=list(map(str, types)),
                null_values=[""],
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines = np.delete(np.arange(len(table) + len(ragged), dtype=np.uint32), [at for at, _ in ragged])
    return Cut(pl.DataFrame(table).with_columns(line=lines), ragged)
