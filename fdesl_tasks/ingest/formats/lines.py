"""Cuts the lines below one header into cells. Arrow does that for a block in which each line is one row."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv

from fdesl_tasks.ingest.formats.header import NUMBER, Header, as_names, is_blank, split
from fdesl_tasks.ingest.layouts import LayoutSet
from fdesl_tasks.ingest.quarantine import Chunk, rejected_lines
from fdesl_tasks.ingest.source import InputFile
from fdesl_tasks.ingest.values.text import distinct

_MOST_PADDING = 100
"""Empty cells after the last named column, as spreadsheets leave them."""
_CATEGORY = pa.dictionary(pa.int32(), pa.string())
_TYPES = {
    "number": (re.compile(r"-?\d+(\.\d+)?"), pa.float64()),
    "time": (re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:?\d\d)"), pa.timestamp("ns", "UTC")),
}
"""The types that are tried for a block whose first row has these spellings."""
_PADDING = " \t\ufeff#"

Row = tuple[int, list[str]]
"""A line's number and its cells."""


def count(block: bytes, character: bytes) -> int:
    """Like `bytes.count`, but quicker, and other threads can run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


class LineCutter:
    """Nothing in it changes once it is made, so that threads can share it."""

    def __init__(self, source: InputFile, header: Header, layouts: LayoutSet, line: int) -> None:
        self._header, self._layouts = header, layouts
        self.names, self.delimiter = header.names, header.delimiter
        self.roles = layouts.assign(source, header.names, line)
        self._keep_empty = layouts.verbatim and "id" not in self.roles
        self._own_names = {
            name.strip(_PADDING).lower() for name in self.names if not NUMBER.fullmatch(name)
        } - {""}
        self._telling_names = {
            name + pad for name in self._own_names | layouts.spellings() for pad in ("", " ")
        }

    def fits(self, cells: Sequence[str]) -> bool:
        """Whether a row is as wide as the header, but for empty cells at the end."""
        width = len(self.names)
        return len(cells) == width or (
            len(cells) >= width - self._header.optional and not "".join(cells[width:]).strip()
        )

    def next_header(self, line: str, cells: Sequence[str]) -> Header | None:
        """The header of another file that was joined to this one, whose columns may differ."""
        if self._telling_names.isdisjoint(map(str.lower, cells[:8])) and self.fits(cells):
            return None
        names, delimiter = (list(cells), " ") if self.delimiter == " " else as_names(line.strip("\ufeff\n"))
        shared = self._own_names.intersection(name.strip().lower() for name in names)
        numbers = set(filter(NUMBER.fullmatch, names))
        if not numbers <= set(self.names):
            return None
        if len(shared) == len(self._own_names) > 0 and names == [n for n in self.names if n]:
            return self._header
        has_roles = (
            len(names) > 1 and self._layouts.recognises(names) and not any(n[:1].isdigit() for n in names)
        )
        return Header(names, delimiter, 0) if has_roles or (shared and len({*shared, *numbers}) > 1) else None

    def chunk(self, rows: Iterable[Row], malformed: Iterable[tuple[int, str, str]] = ()) -> Chunk:
        width, faults, sound = len(self.names), list(malformed), []
        for row in rows:
            line, cells = row
            if len(cells) == width:
                sound.append(row)
            elif self.fits(cells):
                sound.append((line, cells + [""] * self._header.optional))
            elif not is_blank(text := self.delimiter.join(cells)):
                faults.append((line, f"has {len(cells)} fields where the header has {width}", text))
        frame = pl.DataFrame([pl.Series("line", [line for line, _ in sound], pl.UInt32)])
        if sound:
            columns = [pl.Series(r, [row[at] for _, row in sound], pl.String) for r, at in self.roles.items()]
            frame = self._without_filler(frame.hstack(columns))
        return Chunk(frame, rejected_lines(faults))

    def cut_quickly(self, line: int, block: bytes) -> Chunk | None:
        """None if the block needs care: for its quotes, or because it may hold another header."""
        if not self.roles or not block.endswith(b"\n") or self.delimiter == " ":
            return None
        if self._keep_empty and (block.startswith(b"\n") or b"\n\n" in block):
            return None  # Arrow would not tell an empty line from a row of empty cells.
        has_quotes = b'"' in block
        if has_quotes and (
            count(block, b'"') % 2 or b'\\"' in block or f'{self.delimiter} "'.encode() in block
        ):
            return None
        if not (cut := self._read(line, block)):
            return None
        cells, ragged = cut
        if has_quotes and len(cells) + len(ragged) != count(block, b"\n"):
            return None
        rows = [(number, split(text, self.delimiter)) for number, text in ragged]
        cells = self._without_filler(cells)
        if self._may_hold_names(cells) or any(
            '"' in text or self._header.is_extra(text) or self.next_header(text, row)
            for (_, text), (_, row) in zip(ragged, rows, strict=True)
        ):
            return None
        mended = self.chunk(rows)
        if len(mended.cells):
            cells = pl.concat([cells.cast(mended.cells.schema), mended.cells]).sort("line")
        return Chunk(cells, mended.malformed, b"'" in block)

    def _read(self, line: int, block: bytes) -> tuple[pl.DataFrame, list[tuple[int, str]]] | None:
        """The cells, and the lines of another width. None if values lie beyond the last column."""
        first, named, hints = (
            split(block[: block.index(b"\n")].decode(), self.delimiter),
            len(self.names),
            self._layouts.hints,
        )
        is_padded = named < len(first) <= named + _MOST_PADDING and self.fits(first)
        padding = range(named, len(first) if is_padded else named)
        as_text = {
            at: _CATEGORY if hints.get(r) == "category" else pa.string() for r, at in self.roles.items()
        }
        as_text |= dict.fromkeys(padding, pa.string())
        typed = {
            at: kind
            for role, at in self.roles.items()
            for hint, (spelling, kind) in _TYPES.items()
            if hints.get(role) == hint and at < len(first) and spelling.fullmatch(first[at])
        }
        ragged: list[tuple[int, str]] = []

        def set_aside(row: Any) -> str:
            ragged.append((line + row.number - 1, row.text.partition("\n")[0]))
            return "skip"

        # One thread and one block, or Arrow does not know a ragged row's number.
        names = list(map(str, range(padding.stop)))
        reading = csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1)
        parsing = csv.ParseOptions(
            delimiter=self.delimiter, ignore_empty_lines=False, invalid_row_handler=set_aside
        )
        for types in (as_text | typed, as_text):
            ragged.clear()
            named_types = {str(at): kind for at, kind in types.items()}
            converting = csv.ConvertOptions(
                check_utf8=False,
                column_types=named_types,
                include_columns=list(named_types),
                null_values=[""],
            )
            with suppress(pa.ArrowInvalid):
                table = pl.DataFrame(csv.read_csv(pa.BufferReader(block), reading, parsing, converting))
                if any((table[str(at)].str.strip_chars() != "").any() for at in padding):
                    return None
                lines = np.arange(line, line + len(table) + len(ragged), dtype=np.uint32)
                numbers = pl.Series(
                    "line", np.delete(lines, [n - line for n, _ in ragged]) if ragged else lines
                )
                return pl.DataFrame(
                    [numbers, *(table[str(at)].alias(r) for r, at in self.roles.items())]
                ), ragged
        return None

    def _may_hold_names(self, cells: pl.DataFrame) -> bool:
        columns = [cells[role] for role in dict.fromkeys([*self.roles][:3] + [*self.roles][-1:])]
        if any(column.dtype not in (pl.String, pl.Categorical) for column in columns):
            return False  # a name would not have been read as a number or a time
        texts = (distinct(column) if column.dtype == pl.Categorical else column for column in columns)
        names = [
            *self._telling_names,
            *(cell.lower() for row in self._header.extras for cell in split(row, self.delimiter) if cell),
        ]
        return any(text.str.strip_chars(_PADDING).str.to_lowercase().is_in(names).any() for text in texts)

    def _without_filler(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Drops empty rows, and the same header again."""
        if self._keep_empty or not self.roles:
            return cells
        if any(
            cells[r].dtype not in (pl.String, pl.Categorical) and not cells[r].has_nulls() for r in self.roles
        ):
            return cells  # every row has a number or a time
        role, at = next(iter(self.roles.items()))
        first = distinct(cells[role]) if cells[role].dtype == pl.Categorical else cells[role].cast(pl.String)
        if not first.str.contains(r"^(\s|$)").any() and self.names[at] not in first:
            return cells
        texts = [(pl.col(r).cast(pl.String).str.strip_chars(), self.names[n]) for r, n in self.roles.items()]
        is_empty = pl.all_horizontal(text.fill_null("") == "" for text, _ in texts)
        return cells.filter(~is_empty, ~pl.all_horizontal(text.eq_missing(n.strip()) for text, n in texts))
