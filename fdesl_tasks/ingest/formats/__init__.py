"""Files to chunks of cells. The format is told from the content, never from the name."""

import re
from collections.abc import Iterator
from itertools import chain

from fdesl_tasks.ingest.formats.decoding import text_blocks
from fdesl_tasks.ingest.formats.delimited import delimited_chunks
from fdesl_tasks.ingest.formats.json_records import JSON_START, json_chunks
from fdesl_tasks.ingest.formats.parquet import parquet_chunks
from fdesl_tasks.ingest.layouts import LayoutSet
from fdesl_tasks.ingest.quarantine import Chunk
from fdesl_tasks.ingest.source import InputFile


def read_chunks(source: InputFile, layouts: LayoutSet) -> Iterator[Chunk]:
    try:
        with source.file.path.open("rb") as stream:
            if re.match(rb"PAR1[\0-\x1f]", stream.peek(5)):
                yield from parquet_chunks(source, stream, layouts)
                return
            blocks = text_blocks(source, stream)
            head = next(blocks)
            start = head[:4096].decode(errors="ignore")
            if len(re.findall("[\0-\x08\x0e-\x1a\ue000-\uf8ff]", start)) > max(len(start) / 20, 4):
                raise source.refusal("is not text. Deliver CSV, JSON Lines or Parquet.")
            cut = json_chunks if JSON_START.match(head) else delimited_chunks
            yield from cut(source, chain([head], blocks), layouts)
    except (OSError, UnicodeError) as error:
        raise source.refusal(f"cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    except RecursionError:
        raise source.refusal("holds a record that is nested too deeply.") from None
