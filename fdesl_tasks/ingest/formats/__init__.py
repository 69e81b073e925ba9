"""Files to chunks of cells. The format is told from the content, never from the name."""

from collections.abc import Iterator
from itertools import chain

from fdesl_tasks.ingest.formats.chunk import Chunk
from fdesl_tasks.ingest.formats.decoding import text_blocks
from fdesl_tasks.ingest.formats.delimited import delimited_chunks
from fdesl_tasks.ingest.formats.json_records import is_json, json_chunks
from fdesl_tasks.ingest.formats.parquet import is_parquet, parquet_chunks
from fdesl_tasks.ingest.layouts import LayoutSet
from fdesl_tasks.ingest.source import InputFile

__all__ = ["Chunk", "read_chunks"]


def read_chunks(source: InputFile, layouts: LayoutSet) -> Iterator[Chunk]:
    try:
        with source.file.path.open("rb") as stream:
            if is_parquet(stream):
                yield from parquet_chunks(source, stream, layouts)
                return
            blocks = text_blocks(source, stream)
            head = next(blocks, b"")
            cut = json_chunks if is_json(head) else delimited_chunks
            yield from cut(source, chain([head], blocks), layouts)
    except OSError as error:
        raise source.refusal(f"cannot be read: {error.strerror or error}.") from None
