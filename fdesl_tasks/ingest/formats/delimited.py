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

from fdesl_tasks.ingest import limits
from fdesl_tasks.ingest.formats.header import DELIMITERS, SAMPLE_ROWS, Header, find_header, is_blank, split
from fdesl_tasks.ingest.formats.lines import Row, count, cut_lines
from fdesl_tasks.ingest.layouts import LayoutSet
from fdesl_tasks.ingest.quarantine import Chunk, rejected_lines
from fdesl_tasks.ingest.source import InputFile
from fdesl_tasks.ingest.values.text import as_text, distinct

_HEAD_LINES = limits.TITLE_LINES + SAMPLE_ROWS
_MOST_THREADS = 4
_CODE = r"^(b')?[0-9A-Fa-fTZ:.+ -]{20,}'?$"
"""An EPC or a time. Where those all have one length, a shorter last one was cut."""


def delimited_chunks(source: InputFile, blocks: Iterable[bytes], layouts: LayoutSet) -> Iterator[Chunk]:
    csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.LINE_BYTES))
    numbered = _whole_lines(source, blocks)
    head = b"".join(block for _, block in islice(numbered, 2))
    lines = [line.decode() for line in head.split(b"\n", _HEAD_LINES)[:_HEAD_LINES]]
    if all(map(is_blank, lines)):
        if not all(is_blank(rest.decode().replace("\n", "")) for _, rest in chain([(1, head)], numbered)):
            raise source.refusal(f"has no header in its first {limits.TITLE_LINES} lines.")
        return
    header = find_header(source, lines, layouts)
    source.delimiter, source.title = header.delimiter, "\n".join(lines[: max(header.lines - 1, 0)])
    source.assumed["format"] = f"text with {DELIMITERS[header.delimiter]}"
    source.assumed.setdefault("header", f"line {header.lines}")
    cutter, threads = _Cutter(source, header, layouts), min(pl.thread_pool_size(), _MOST_THREADS)
    body = b"".join(head.split(b"\n", header.lines)[header.lines :])
    with ThreadPoolExecutor(threads) as pool:  # cuts the next few blocks while the caller reads this one
        rest = chain(_whole_lines(source, [body], header.lines + 1), numbered)
        started = ((line, block, pool.submit(cutter.cut_quickly, line, block)) for line, block in rest)
        waiting = deque(islice(started, threads))
        while waiting:
            waiting.extend(islice(started, 1))
            line, block, quick = waiting.popleft()
            yield cutter.cut(line, block, quick.result(), last=not waiting)


def _whole_lines(source: InputFile, blocks: Iterable[bytes], line: int = 1) -> Iterator[tuple[int, bytes]]:
    """Blocks cut at line ends, each with the number of its first line. Only the last can lack its end."""
    rest = b""
    for block in blocks:
        if len(rest) + (block.find(b"\n") + 1 or len(block)) > limits.LINE_BYTES:
            raise source.too_long(line)
        if cut := block.rfind(b"\n") + 1:
            yield line, b"".join((rest, memoryview(block)[:cut]))
            line, rest = line + count(block, b"\n"), b""
        rest += block[cut:]
    if rest:
        yield line, rest


class _Cutter:
    def __init__(self, source: InputFile, header: Header, layouts: LayoutSet) -> None:
        self._source, self._header, self._hints = source, header, layouts.hints
        self._names, self._delimiter = header.names, header.delimiter
        self._roles = roles = layouts.assign(source, header.names, header.lines or 1)
        self._keep_empty = layouts.verbatim and "id" not in roles
        self._last_role = next((role for role, at in roles.items() if at == len(header.names) - 1), None)
        self._last_cells = pl.Series(dtype=pl.String)
        self._open: list[str] = []
        """The lines since a quote that the last block did not close."""

    def cut(self, line: int, block: bytes, quick: Chunk | None, *, last: bool) -> Chunk:
        """Takes the blocks in order. What `cut_quickly` made of one holds unless it began inside a quote."""
        chunk = quick if quick and not self._open else self._cut_records(line, block, last=last)
        if self._last_role:
            latest = as_text(chunk.cells[self._last_role].tail(SAMPLE_ROWS))
            self._last_cells = pl.concat([self._last_cells, latest]).tail(SAMPLE_ROWS)
        if not block.endswith(b"\n") and not is_blank(block.decode()):
            self._check_unended(chunk, line)
        return chunk

    def cut_quickly(self, line: int, block: bytes) -> Chunk | None:
        """None unless every line is a record of its own. Changes nothing, so that threads can share it."""
        if self._keep_empty and (block.startswith(b"\n") or b"\n\n" in block):
            return None  # Arrow would not tell an empty line from a row of empty cells.
        if not (cut := cut_lines(line, block, self._header, self._roles, self._hints)):
            return None
        cells, mended = self._without_filler(cut[0]), self._chunk(cut[1])
        if len(mended.cells):
            cells = pl.concat([cells.cast(mended.cells.schema), mended.cells]).sort("line")
        return Chunk(cells, mended.malformed)

    def _chunk(self, rows: Sequence[Row], malformed: Iterable[tuple[int, str, str]] = ()) -> Chunk:
        """Keeps the rows that are as wide as the header, but for empty cells at the end."""
        width, faults, sound = len(self._names), list(malformed), []
        for line, cells in rows:
            if len(cells) >= width and not "".join(cells[width:]).strip():
                sound.append((line, cells))
            elif not is_blank(text := self._delimiter.join(cells)):
                faults.append((line, f"has {len(cells)} fields where the header has {width}", text))
        frame = pl.DataFrame([pl.Series("line", [line for line, _ in sound], pl.UInt32)])
        if rows or malformed:
            columns = (
                pl.Series(r, [row[at] for _, row in sound], pl.String) for r, at in self._roles.items()
            )
            frame = self._without_filler(frame.hstack(list(columns)))
        return Chunk(frame, rejected_lines(faults))

    def _cut_records(self, line: int, block: bytes, *, last: bool) -> Chunk:
        lines = self._open + io.StringIO(block.decode()).readlines()
        line, self._open, at = line - len(self._open), [], 0
        rows, malformed = list[Row](), []
        while at < len(lines):
            remaining = map(lines.__getitem__, range(at, len(lines)))
            reader = csv.reader(remaining, delimiter=self._delimiter, skipinitialspace=True, strict=True)
            start = at
            try:
                for cells in reader:
                    rows.append((line + at, cells))
                    at = start + reader.line_num
            except csv.Error as error:
                if "end of data" in str(error) and self._stays_open(line + at, lines[at:], last=last):
                    self._open = lines[at:]
                    break
                if lines[at].count('"') % 2:
                    malformed.append((line + at, "has a quote that is not closed", lines[at].rstrip()))
                else:
                    rows.append((line + at, split(lines[at], self._delimiter)))
                at += 1
        return self._chunk(rows or [(line, [])], malformed)

    def _stays_open(self, line: int, lines: Sequence[str], *, last: bool) -> bool:
        """Whether to wait for the closing quote. It was a stray one if whole rows follow to the end."""
        if not last and sum(map(len, lines)) <= limits.LINE_BYTES:
            return True
        if len(lines) > 1 and len(split(lines[-1], self._delimiter)) >= len(self._names):
            return False
        raise self._source.truncated("a quote is never closed", line) if last else self._source.too_long(line)

    def _without_filler(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Drops empty rows, and the header where files were joined end to end."""
        if self._keep_empty or not self._roles:
            return cells
        role, at = next(iter(self._roles.items()))
        first = distinct(cells[role]) if cells[role].dtype == pl.Categorical else cells[role]
        if not first.str.contains(r"^(\s|$)").any() and self._names[at] not in first:
            return cells
        texts = [
            (pl.col(r).cast(pl.String).str.strip_chars(), self._names[n]) for r, n in self._roles.items()
        ]
        is_empty = pl.all_horizontal(text.fill_null("") == "" for text, _ in texts)
        return cells.filter(~is_empty, ~pl.all_horizontal(text.eq_missing(n.strip()) for text, n in texts))

    def _check_unended(self, chunk: Chunk, line: int) -> None:
        """Looks for signs that a last line without a line end was cut short."""
        if line in chunk.malformed["line"]:
            raise self._source.truncated("the last line is incomplete", line)
        self._source.assumed["last line"] = "has no line end, and is taken to be whole"
        if not self._last_role or chunk.cells.is_empty():
            return
        last, above = self._last_cells[-1], self._last_cells[:-1].drop_nulls()
        lengths = above.str.len_chars().unique()
        if (
            len(above) > 2
            and len(lengths) == 1
            and above.str.contains(_CODE).all()
            and len(last) < lengths[0]
        ):
            raise self._source.truncated("the last value is shorter than all those above it", line)
        if last not in above and above.str.starts_with(last).any():
            self._source.warn(f"line {line} has no line end, and its last value may have been cut short")
