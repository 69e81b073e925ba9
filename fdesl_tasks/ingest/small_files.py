"""Reads many small files in one pass, since setting up a file's reading costs as much as thousands of rows.

Files of one record each are joined, and count as one file: a record alone cannot show which columns hold
words, or which mark is the decimal one.

Other files of plain lines that have the same columns are bundled, with the result of reading them one by one.
Such a file is still read alone if it has a bad row, or if its reading takes a choice that rests on all its
rows, such as its decimal mark.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.formats.decoding import PARQUET, text_blocks
from fdesl_tasks.ingest.formats.header import READING, as_names, split
from fdesl_tasks.ingest.formats.workbook import is_workbook
from fdesl_tasks.ingest.names import partitions
from fdesl_tasks.ingest.reader import FileReader
from fdesl_tasks.ingest.source import InputFile

_SMALL_BYTES = 32 * 2**10
_ONE_OBJECT = re.compile(rb"\{(?:(?!\n\{|\}\s*\{).)*+", re.DOTALL)


def joined_where_small(sources: Iterable[InputFile]) -> list[InputFile]:
    """Files are joined if they share their partitions and their header. The order of names is kept."""
    groups: dict[object, list[tuple[InputFile, bytes, bytes]]] = defaultdict(list)
    for source in sources:
        header, record = _one_record(source) or (b"", b"")
        key = (header, *partitions(source.file.name).items()) if record else source.file.name
        groups[key].append((source, header, record))
    return [group[0][0] if len(group) == 1 else _join(group) for group in groups.values()]


def _small_text(source: InputFile, most_bytes: int) -> bytes | None:
    """The text of a file that is stored in no more than so many bytes."""
    try:
        if source.file.path.stat().st_size > most_bytes:
            return None
        with source.file.path.open("rb") as stream:
            if PARQUET.match(stream.peek(5)) or is_workbook(stream):
                return None
            return b"".join(text_blocks(source, stream))
    except (OSError, UnicodeError):
        return None  # reading it alone will name the cause


def _one_record(source: InputFile) -> tuple[bytes, bytes] | None:
    """The header line, if there is one, and the record on one line."""
    if not (text := (_small_text(source, _SMALL_BYTES) or b"").strip(b"\n")):
        return None
    if _ONE_OBJECT.fullmatch(text.strip()):
        return b"", re.sub(rb"\s*\n\s*", b" ", text)
    header, *rows = text.split(b"\n")
    is_table = len(rows) == 1 and not source.settings.header and not re.match(rb"\s*[\[{]", header)
    return (header + b"\n", rows[0]) if is_table else None


def _join(group: list[tuple[InputFile, bytes, bytes]]) -> InputFile:
    first, header, _ = group[0]
    return replace(
        first,
        joined_text=header + b"".join(record + b"\n" for _, _, record in group),
        joined_names=[source.file.name for source, _, _ in group],
        joined_header=len(header.splitlines()),
        warnings=[warning for source, _, _ in group for warning in source.warnings][:3],
    )


FILE_BYTES = 256 * 2**10
BUNDLE_BYTES = 8 * 2**20
_PIECES = 16
"""Into how many a bundle is cut that cannot be read as one."""

_NOT_TEXT = re.compile(rb"[\0-\x08\x0e-\x1a]|\xee|\xef[\x80-\xa3]")
_JSON_LINES = re.compile(rb'(?:\{ ?".*\}\n)++')
_JSON_KEY = re.compile(rb'"([^"]*+)"\s*+:')


class _Member(NamedTuple):
    source: InputFile
    header: bytes
    rows: bytes


class _NotAsOneError(Exception):
    """Reading the files together may give another result."""


class _Bundle(InputFile):
    def __init__(self, members: Sequence[_Member]) -> None:
        first, header = members[0].source, members[0].header
        super().__init__(first.file, first.settings, first.day)
        self.joined_text = header + b"".join(member.rows for member in members)
        self.joined_header = header.count(b"\n")
        self._names = [member.source.file.name for member in members]
        self._lines_before = np.array([0, *accumulate(member.rows.count(b"\n") for member in members)])
        self.of_columns: list[str] = []

    @property
    def names(self) -> Sequence[str]:
        return self._names

    def places(self, lines: pl.Series) -> tuple[pl.Series, pl.Series]:
        rows = lines.to_numpy().astype(np.int64) - self.joined_header
        files = np.searchsorted(self._lines_before[1:-1], rows)
        own = rows - self._lines_before[files] + self.joined_header
        return pl.Series(files.astype(np.uint32)), pl.Series(lines.name, own).cast(lines.dtype)

    @property
    def is_bundle(self) -> bool:
        return True

    def weigh_whole_file(self) -> None:
        raise _NotAsOneError

    def warn(self, warning: str) -> None:
        raise _NotAsOneError

    def warn_of_columns(self, warning: str) -> None:
        self.of_columns.append(warning)


class Bundled(NamedTuple):
    """Records of some files, whose `file` is a place in `sources`."""

    sources: list[InputFile]
    records: pl.DataFrame


def read_bundled(reader: type[FileReader], sources: Sequence[InputFile]) -> Iterator[Bundled]:
    """Reads those of the files that can be read together. None of their rows is rejected."""
    if not reader.reads_bundles or len(sources) < 2:
        return
    groups: dict[object, list[_Member]] = defaultdict(list)
    held = 0
    for source in sources:
        if not source.joined_names and (member := _as_member(source)):
            columns = member.header or frozenset(_JSON_KEY.findall(member.rows))
            groups[columns, *partitions(source.file.name).items()].append(member)
            held += len(member.rows)
        if held > BUNDLE_BYTES or source is sources[-1]:
            for members in groups.values():
                yield from _read(reader, members)
            groups, held = defaultdict(list), 0


def _read(reader: type[FileReader], members: Sequence[_Member]) -> Iterator[Bundled]:
    if len(members) < 2:
        return
    bundle = _Bundle(members)
    try:
        chunks, rejected = reader(bundle).read()
    except (InputError, _NotAsOneError):
        size = len(members) // _PIECES
        for first in range(0, len(members), size) if size > 1 else ():
            yield from _read(reader, members[first : first + size])
        return
    records = pl.concat(chunks, how="diagonal") if chunks else rejected.clear()
    files, lines = bundle.places(records["line"])
    sound = np.setdiff1d(files.to_numpy(), bundle.places(rejected["line"])[0].to_numpy())
    if len(sound) < len(members):  # the others may have swayed how these were read
        yield from _read(reader, [members[at] for at in sound])
        return
    for member in members:
        member.source.assumed = bundle.assumed | member.source.assumed
        for warning in bundle.of_columns:
            member.source.warn(warning)
    yield Bundled([member.source for member in members], records.with_columns(lines, file=files))


def _as_member(source: InputFile) -> _Member | None:
    """None unless each line is one whole row, so that no file can reach into the next."""
    if not (text := _small_text(source, FILE_BYTES)) or len(text) > FILE_BYTES or _NOT_TEXT.search(text):
        return None
    ended = text.rstrip(b"\n") + b"\n"
    if _JSON_LINES.fullmatch(ended):
        return _Member(source, b"", ended)
    header, _, rows = ended.partition(b"\n")
    delimiter, plain_rows = _plain_rows(header)
    if not plain_rows.fullmatch(rows):
        return None
    if not any(map(READING.match, split(rows[: rows.index(b"\n")].decode(), delimiter))):
        return None  # it may be a row of units
    if not text.endswith(b"\n") and _may_be_cut(
        split(row, delimiter)[-1] for row in rows.decode()[:-1].split("\n")
    ):
        return None
    return _Member(source, header + b"\n", rows)


@lru_cache(maxsize=256)
def _plain_rows(header: bytes) -> tuple[str, re.Pattern[bytes]]:
    """A header's delimiter, and a pattern for lines of its width, whose quotes enclose whole cells."""
    names, delimiter = as_names(header.decode())
    mark = re.escape(delimiter)
    cell = rf'(?:"(?:[^"\n\\]++|"")*+"|[^"\n{mark}]*+)'
    return delimiter, re.compile(rf"(?:{cell}(?:{mark}{cell}){{{max(len(names) - 1, 1)}}}\n)++".encode())


def _may_be_cut(last_column: Iterable[str]) -> bool:
    """Whether the last line, which has no line end, is to be held against the ones above it."""
    *above, last = last_column
    stem = last.rstrip("0").rstrip(".") if "." in last else last
    is_shortest = all(len(cell) > len(last) for cell in above)
    return is_shortest or any(cell != last and cell.startswith(stem) for cell in above)
