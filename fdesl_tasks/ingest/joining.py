"""Reads files of one record each as the lines of one file.

One record alone cannot show which columns hold words or which mark is the decimal one, and reading each
file apart would take far longer.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from fdesl_tasks.ingest.formats.decoding import PARQUET, text_blocks
from fdesl_tasks.ingest.names import partitions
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


def small_text(source: InputFile, most_bytes: int) -> bytes | None:
    """The text of a file that is stored in no more than so many bytes."""
    try:
        if source.file.path.stat().st_size > most_bytes:
            return None
        with source.file.path.open("rb") as stream:
            return None if PARQUET.match(stream.peek(5)) else b"".join(text_blocks(source, stream))
    except (OSError, UnicodeError):
        return None  # reading it alone will name the cause


def _one_record(source: InputFile) -> tuple[bytes, bytes] | None:
    """The header line, if there is one, and the record on one line."""
    if not (text := (small_text(source, _SMALL_BYTES) or b"").strip(b"\n")):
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
