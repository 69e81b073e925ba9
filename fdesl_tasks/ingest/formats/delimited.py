"""CSV and its relatives.

Most blocks have one row to a line, and Arrow cuts them. Python's `csv` takes the blocks in which quotes
span lines or are out of place.
"""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import polars as pl

from fdesl_tasks.ingest.formats.header import (
    DELIMITERS,
    SAMPLE_ROWS,
    Header,
    find_header,
    is_blank,
    one_line,
    quote_times,
)
from fdesl_tasks.ingest.formats.lines import LineCutter, Row, count
from fdesl_tasks.ingest.formats.records import on_its_own, records
from fdesl_tasks.ingest.layouts import LayoutSet
from fdesl_tasks.ingest.quarantine import Chunk
from fdesl_tasks.ingest.source import MAX_LINE_BYTES, MAX_TITLE_LINES, InputFile
from fdesl_tasks.ingest.values.text import as_text

_HEAD_LINES = MAX_TITLE_LINES + SAMPLE_ROWS
_MOST_THREADS = 4
_CODE = r"^(b')?[0-9A-Fa-fTZ:.+ -]{20,}'?$"
"""An EPC or a time. Where those all have one length, a shorter last one was cut."""


def delimited_chunks(source: InputFile, blocks: Iterable[bytes], layouts: LayoutSet) -> Iterator[Chunk]:
    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE_BYTES))
    numbered = _whole_lines(source, blocks)
    head = b"".join(block for _, block in islice(numbered, 2))
    lines = [line.decode() for line in head.split(b"\n", _HEAD_LINES)[:_HEAD_LINES]]
    if all(map(is_blank, lines)):
        if not all(is_blank(rest.decode().replace("\n", "")) for _, rest in chain([(1, head)], numbered)):
            raise source.refusal(f"has no header in its first {MAX_TITLE_LINES} lines.")
        return
    header = find_header(source, lines, layouts)
    if header.lines != 1:
        source.weigh_whole_file()
    source.delimiter, source.title = header.delimiter, header.title
    source.assumed.setdefault("format", f"text with {DELIMITERS[header.delimiter]}")
    source.assumed.setdefault("header", f"line {header.lines - len(header.units)}")
    table, threads = _Table(source, header, layouts), min(pl.thread_pool_size(), _MOST_THREADS)
    body = b"".join(head.split(b"\n", header.lines)[header.lines :])
    with ThreadPoolExecutor(threads) as pool:  # cuts the next few blocks while the caller reads this one
        rest = chain(_whole_lines(source, [body], header.lines + 1), numbered)
        started = (
            (n, block, table.cutter, pool.submit(table.cutter.cut_quickly, n, block)) for n, block in rest
        )
        waiting = deque(islice(started, threads))
        while waiting:
            waiting.extend(islice(started, 1))
            line, block, cutter, quick = waiting.popleft()
            yield from table.cut(
                line, block, quick.result() if cutter is table.cutter else None, last=not waiting
            )


def _whole_lines(source: InputFile, blocks: Iterable[bytes], line: int = 1) -> Iterator[tuple[int, bytes]]:
    """Blocks cut at line ends, each with the number of its first line. Only the last can lack its end."""
    rest = b""
    for block in blocks:
        if len(rest) + (block.find(b"\n") + 1 or len(block)) > MAX_LINE_BYTES:
            raise source.too_long(line)
        if cut := block.rfind(b"\n") + 1:
            yield line, b"".join((rest, memoryview(block)[:cut]))
            line, rest = line + count(block, b"\n"), b""
        rest += block[cut:]
    if rest:
        yield line, rest


class _Table:
    """Takes a file's blocks in order, and follows its open quotes and its changes of header."""

    def __init__(self, source: InputFile, header: Header, layouts: LayoutSet) -> None:
        self._source, self._header, self._layouts = source, header, layouts
        self.cutter = LineCutter(source, header, layouts, header.lines - len(header.units) or 1)
        self._last_cells = pl.Series(dtype=pl.String)
        """The latest cells of the last column."""
        self._open: list[str] = []
        """The lines since a quote that the last block did not close."""

    def cut(self, line: int, block: bytes, quick: Chunk | None, *, last: bool) -> Iterator[Chunk]:
        """What `cut_quickly` made of a block holds unless the block began inside a quote."""
        for chunk in [quick] if quick and not self._open else self._cut_records(line, block, last=last):
            width = len(self.cutter.names)
            role = next((role for role, at in self.cutter.roles.items() if at == width - 1), None)
            if role and len(chunk.cells):
                latest = as_text(chunk.cells[role].tail(SAMPLE_ROWS))
                self._last_cells = pl.concat([self._last_cells, latest]).tail(SAMPLE_ROWS)
            if not block.endswith(b"\n") and not is_blank(block.decode()):
                self._check_unended(chunk, line, is_read=bool(role))
            yield chunk

    def _cut_records(self, line: int, block: bytes, *, last: bool) -> Iterator[Chunk]:
        text = quote_times(block.decode()) if self.cutter.delimiter == " " else block.decode()
        lines = self._open + io.StringIO(text).readlines()
        line, self._open, at = line - len(self._open), [], 0
        rows, malformed = list[Row](), []
        found = records(lines, at, self.cutter)
        while at < len(lines):
            span, cells = next(found)
            if not span:
                if self._stays_open(line + at, lines[at:], last=last):
                    self._open = lines[at:]
                    break
                span, cells = 1, on_its_own(lines[at], self.cutter)
                found = records(lines, at + 1, self.cutter)
            if self._header.is_extra(lines[at]):
                pass  # the title or the units again
            elif cells is None:
                malformed.append((line + at, "has a quote that is not closed", lines[at].rstrip()))
            elif not (header := self.cutter.next_header(one_line(lines[at : at + span]), cells)):
                rows.append((line + at, cells))
            elif (header.names, header.delimiter) != (self.cutter.names, self.cutter.delimiter):
                self._source.weigh_whole_file()
                yield self.cutter.chunk(rows, malformed)
                self.cutter, rows, malformed = (
                    LineCutter(self._source, header, self._layouts, line + at),
                    [],
                    [],
                )
                self._last_cells, found = self._last_cells.clear(), records(lines, at + 1, self.cutter)
            at += span
        yield self.cutter.chunk(rows, malformed)

    def _stays_open(self, line: int, lines: Sequence[str], *, last: bool) -> bool:
        """Whether to wait for the closing quote. It was a stray one if whole rows follow to the end."""
        if not last and sum(map(len, lines)) <= MAX_LINE_BYTES:
            return True
        delimiter = self.cutter.delimiter
        cells = lines[-1].split(delimiter)
        ends_in_quote = len(lines) == 1 and '"' in cells[-1] and not (delimiter == "\t" and "\n" in cells[-1])
        if self._source.joined_names or (len(cells) >= len(self.cutter.names) and not ends_in_quote):
            return False
        raise self._source.truncated("a quote is never closed", line) if last else self._source.too_long(line)

    def _check_unended(self, chunk: Chunk, line: int, *, is_read: bool) -> None:
        """Looks for signs that a last line without a line end was cut short."""
        if line in chunk.malformed["line"]:
            raise self._source.truncated("the last line is incomplete", line)
        self._source.assumed["last line"] = "has no line end, and is taken to be whole"
        if not is_read or chunk.cells.is_empty():
            return
        last, above = self._last_cells[-1], self._last_cells[:-1].drop_nulls()
        lengths = above.str.len_chars().unique()
        are_codes = len(above) > 2 and len(lengths) == 1 and above.str.contains(_CODE).all()
        if are_codes and len(last) < lengths[0]:
            raise self._source.truncated("the last value is shorter than all those above it", line)
        if last not in above and above.str.starts_with(last).any():
            self._source.warn(f"line {line} has no line end, and its last value may have been cut short")
