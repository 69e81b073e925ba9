"""Files to chunks of cells. The format is told from the content, never from the name."""

import re
from collections.abc import Iterator
from itertools import chain

from fdesl_tasks.common import progress
from fdesl_tasks.ingest.formats.decoding import PARQUET, text_blocks
from fdesl_tasks.ingest.formats.delimited import delimited_chunks
from fdesl_tasks.ingest.formats.json_records import JSON_START, json_chunks
from fdesl_tasks.ingest.formats.parquet import parquet_chunks
from fdesl_tasks.ingest.formats.workbook import is_workbook, workbook_blocks
from fdesl_tasks.ingest.layouts import LayoutSet
from fdesl_tasks.ingest.quarantine import Chunk
from fdesl_tasks.ingest.source import InputFile


def read_chunks(source: InputFile, layouts: LayoutSet) -> Iterator[Chunk]:
    try:
        if source.joined_text:
            yield from _text_chunks(source, iter([source.joined_text]), layouts)
            return
        path = source.file.path
        with path.open("rb") as stream, progress.task(source.file.name, path.stat().st_size) as task:
            if PARQUET.match(stream.peek(5)):
                chunks = parquet_chunks(source, stream, layouts)
            elif is_workbook(stream):
                chunks = delimited_chunks(source, workbook_blocks(source, stream, layouts), layouts)
            else:
                chunks = _text_chunks(source, text_blocks(source, stream), layouts)
            for chunk in chunks:
                yield chunk
                task.done = task.done if stream.closed else stream.tell()
    except (OSError, UnicodeError) as error:
        raise source.refusal(f"cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    except RecursionError:
        raise source.refusal("holds a record that is nested too deeply.") from None


def _text_chunks(source: InputFile, blocks: Iterator[bytes], layouts: LayoutSet) -> Iterator[Chunk]:
    head = next(blocks)
    start = head[:4096].decode(errors="ignore")
    if len(re.findall("[\0-\x08\x0e-\x1a\ue000-\uf8ff]", start)) > max(len(start) / 20, 4):
        raise source.refusal("is not text. Deliver CSV, JSON Lines, Parquet or .xlsx.")
    is_json = JSON_START.match(head) or (source.joined_names and not source.joined_header)
    return (json_chunks if is_json else delimited_chunks)(source, chain([head], blocks), layouts)
