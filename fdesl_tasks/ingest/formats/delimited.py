"""CSV and its relatives.

Most blocks have one row to a line, and take the quick way in `lines`. Python's `csv` cuts the
blocks in which quotes span lines or are out of place.
"""

import csv
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import polars as pl

from fdesl_tasks.ingest import limits
from fdesl_tasks.ingest.formats.chunk import Chunk
from fdesl_tasks.ingest.formats.decoding import count, too_long, whole_lines
from fdesl_tasks.ingest.formats.header import DELIMITERS, SAMPLE_ROWS, Header, find_header, is_blank, split
from fdesl_tasks.ingest.formats.lines import cut_lines
from fdesl_tasks.ingest.layouts import LayoutSet
from fdesl_tasks.ingest.quarantine import rejected_lines
from fdesl_tasks.ingest.source import InputFile
from fdesl_tasks.ingest.values.text import as_text, distinct

Row = tuple[int, list[str]]

_HEAD_LINES = limits.TITLE_LINES + SAMPLE_ROWS
_MOST_THREADS = 4
_CODE = r"^(b')?[0-9A-Fa-fTZ:.+ -]{20,}'?$"
"""An EPC or a time. Where those all have one length, a shorter last one was cut."""


def delimited_chunks(source: InputFile, blocks: Iterable[bytes], layouts: LayoutSet) -> Iterator[Chunk]:
    csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.LINE_BYTES))
    numbered = whole_lines(source, blocks)
    head = _head(numbered)
    lines = [line.decode() for line in head.split(b"\n", _HEAD_LINES)[:_HEAD_LINES]]
    if all(map(is_blank, lines)):
        if not all(is_blank(rest.decode().replace("\n", "")) for _, rest in chain([(1, head)], numbered)):
            raise source.refusal(f"has no header in its first {limits.TITLE_LINES} lines.")
        return
    header = find_header(source, lines, layouts)
    source.delimiter = header.delimiter
    source.title = "\n".join(lines[: max(header.lines - 1, 0)])
    source.assumed["format"] = f"text with {DELIMITERS[header.delimiter]}"
    source.assumed.setdefault("header", f"line {header.lines}")
    cutter = _Cutter(source, header, layouts)
    body = b"".join(head.split(b"\n", header.lines)[header.lines :])
    rest = chain([(header.lines + 1, body)] if body else [], numbered)
    for line, block, quick in _ahead(cutter.cut_quickly, rest):
        yield cutter.cut(line, block, quick)
    if cutter.open_record:
        yield cutter.finish()


def _head(blocks: Iterator[tuple[int, bytes]]) -> bytes:
    """Takes blocks until they hold enough lines to find the header in."""
    head = b""
    for _, block in blocks:
        head += block
        if count(head, b"\n") > _HEAD_LINES or len(head) > limits.LINE_BYTES:
            break
    return head


def _ahead(
    cut: Callable[[int, bytes], Chunk | None], blocks: Iterable[tuple[int, bytes]]
) -> Iterator[tuple[int, bytes, Chunk | None]]:
    """Cuts the next few blocks on other threads, while the caller reads the values of this one."""
    threads = min(pl.thread_pool_size(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        started = ((line, block, pool.submit(cut, line, block)) for line, block in blocks)
        waiting = deque(islice(started, threads))
        while waiting:
            waiting.extend(islice(started, 1))
            line, block, chunk = waiting.popleft()
            yield line, block, chunk.result()


class _Cutter:
    def __init__(self, source: InputFile, header: Header, layouts: LayoutSet) -> None:
        self._source, self._header = source, header
        self._names, self._delimiter = header.names, header.delimiter
        self._roles = roles = layouts.assign(source, header.names, header.lines or 1)
        self._keep_empty = layouts.verbatim and "id" not in roles
        self._hints = layouts.hints
        self._last_role = next((role for role, at in roles.items() if at == len(header.names) - 1), None)
        self._last_cells = pl.Series(dtype=pl.String)
        self._open_line = 0
        self.open_record = b""
        """The lines since a quote that the last block did not close."""

    def cut(self, line: int, block: bytes, quick: Chunk | None) -> Chunk:
        """Takes the blocks in order. What `cut_quickly` made of one holds unless it began inside a quote."""
        ends_line = block.endswith(b"\n")
        if self.open_record:
            line, block, self.open_record, quick = self._open_line, self.open_record + block, b"", None
        chunk = quick or self._cut_records(line, block, last=not ends_line)
        if self._last_role:
            latest = as_text(chunk.cells[self._last_role].tail(SAMPLE_ROWS))
            self._last_cells = pl.concat([self._last_cells, latest]).tail(SAMPLE_ROWS)
        if not ends_line and not is_blank(block.rpartition(b"\n")[2].decode()):
            self._check_unended(chunk, line + count(block, b"\n"))
        return chunk

    def finish(self) -> Chunk:
        return self._cut_records(self._open_line, self.open_record, last=True)

    def chunk(self, rows: Sequence[Row], malformed: Iterable[tuple[int, str, str]] = ()) -> Chunk:
        """Keeps the rows that are as wide as the header, but for empty cells at the end."""
        width, faults, sound = len(self._names), list(malformed), []
        for line, cells in rows:
            if len(cells) >= width and not "".join(cells[width:]).strip():
                sound.append((line, cells))
            elif not is_blank(text := self._delimiter.join(cells)):
                faults.append((line, f"has {len(cells)} fields where the header has {width}", text))
        columns = [pl.Series("line", [line for line, _ in sound], pl.UInt32)]
        columns += [
            pl.Series(role, [row[at] for _, row in sound], pl.String) for role, at in self._roles.items()
        ]
        return Chunk(self._without_filler(pl.DataFrame(columns)), rejected_lines(faults))

    def cut_quickly(self, line: int, block: bytes) -> Chunk | None:
        """None unless every line is a record of its own. Changes nothing, so that threads can share it."""
        if not block.endswith(b"\n"):
            return None
        if self._keep_empty and (block.startswith(b"\n") or b"\n\n" in block):
            return None  # Arrow would not tell an empty line from a row of empty cells.
        if (cut := cut_lines(block, self._header, self._roles, self._hints)) is None:
            return None
        cells = self._without_filler(cut.cells.with_columns(pl.col("line") + line))
        if not cut.ragged:
            return Chunk(cells)
        mended = self.chunk([(line + at, row) for at, row in cut.ragged])
        if mended.cells.is_empty():
            return Chunk(cells, mended.malformed)
        return Chunk(
            pl.concat([cells.cast(mended.cells.schema), mended.cells]).sort("line"), mended.malformed
        )

    def _cut_records(self, line: int, block: bytes, *, last: bool) -> Chunk:
        lines = [f"{text}\n" for text in block.decode().removesuffix("\n").split("\n")]
        rows: list[Row] = []
        malformed = []
        at = 0
        while at < len(lines):
            start = at
            remaining = (lines[n] for n in range(start, len(lines)))
            reader = csv.reader(remaining, delimiter=self._delimiter, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    rows.append((line + at, cells))
                    at = start + reader.line_num
            except csv.Error as error:
                if "end of data" in str(error) and self._stays_open(line + at, lines[at:], last=last):
                    break
                if lines[at].count('"') % 2:
                    malformed.append((line + at, "has a quote that is not closed", lines[at].rstrip()))
                else:
                    rows.append((line + at, split(lines[at], self._delimiter)))
                at += 1
        return self.chunk(rows, malformed)

    def _stays_open(self, line: int, lines: Sequence[str], *, last: bool) -> bool:
        """Whether to wait for the closing quote. It was a stray one if whole rows follow to the end."""
        text = "".join(lines).encode()
        if not last and len(text) <= limits.LINE_BYTES:
            self._open_line, self.open_record = line, text
            return True
        if len(lines) > 1 and len(split(lines[-1], self._delimiter)) >= len(self._names):
            return False
        if last:
            raise self._source.truncated("a quote is never closed", line)
        raise too_long(self._source, line)

    def _without_filler(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Drops empty rows, and the header where files were joined end to end."""
        if self._keep_empty or not self._roles:
            return cells
        role, at = next(iter(self._roles.items()))
        first = distinct(cells[role]) if cells[role].dtype == pl.Categorical else cells[role]
        if not first.str.contains(r"^(\s|$)").any() and self._names[at] not in first:
            return cells
        stripped = {role: pl.col(role).cast(pl.String).str.strip_chars() for role in self._roles}
        is_empty = pl.all_horizontal(cell.fill_null("") == "" for cell in stripped.values())
        is_header = pl.all_horizontal(
            stripped[r].eq_missing(self._names[n].strip()) for r, n in self._roles.items()
        )
        return cells.filter(~is_empty & ~is_header)

    def _check_unended(self, chunk: Chunk, line: int) -> None:
        """Looks for signs that a last line without a line end was cut short."""
        if line in chunk.malformed["line"]:
            raise self._source.truncated("the last line is incomplete", line)
        self._source.assumed["last line"] = "has no line end, and is taken to be whole"
        if not self._last_role or chunk.cells.is_empty():
            return
        last, above = self._last_cells[-1], self._last_cells[:-1].drop_nulls()
        lengths = above.str.len_chars().unique()
        are_codes = len(above) > 2 and len(lengths) == 1 and above.str.contains(_CODE).all()
        if are_codes and len(last) < lengths[0]:
            raise self._source.truncated("the last value is shorter than all those above it", line)
        if last not in above and above.str.starts_with(last).any():
            self._source.warn(f"line {line} has no line end, and its last value may have been cut short")
