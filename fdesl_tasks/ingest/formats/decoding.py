"""Bytes on disk to blocks of UTF-8 whose lines end in LF, whatever the compression and the encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO, Any, BinaryIO

import cramjam
import pyarrow as pa

from fdesl_tasks.common.text import encoding_of
from fdesl_tasks.ingest.source import InputFile

BLOCK_BYTES = 8 * 2**20
"""Below the longest line, so that a line that is too long always reaches into a second block."""

_SUSPECT_EXPANSION = 50
"""A file that has grown so much is first decompressed to its end, to see if it passes the limit."""

PARQUET = re.compile(rb"PAR1(?![\w,;|\t])")


def _hadoop_snappy(stream: BinaryIO) -> BinaryIO:
    """Blocks that start with their own size, and hold chunks that start with theirs."""
    text = io.BytesIO()
    while size := stream.read(4):
        end = text.tell() + int.from_bytes(size)
        while text.tell() < end:
            text.write(cramjam.snappy.decompress_raw(stream.read(int.from_bytes(stream.read(4)))))
    text.seek(0)
    return text


def _only_member(stream: BinaryIO) -> IO[bytes]:
    """An archive of several files is handed on as it is."""
    members = zipfile.ZipFile(stream).namelist() if zipfile.is_zipfile(stream) else []
    stream.seek(0)
    return zipfile.ZipFile(stream).open(members[0]) if len(members) == 1 else stream


_COMPRESSIONS: dict[str, tuple[bytes, Callable[[BinaryIO], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd", lambda stream: pa.CompressedInputStream(stream, "zstd")),
    "zip": (rb"PK\x03\x04", _only_member),
    "snappy": (rb"\xff\x06\0\0sNaPpY", lambda stream: cramjam.snappy.decompress(stream.read())),
    "Hadoop snappy": (rb"(?s)\0[\0-\x08]..\0[\0-\x08]..[^\0]", _hadoop_snappy),
}
_DAMAGE = (
    EOFError,
    OSError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    cramjam.DecompressionError,
)
_OTHER_FORMATS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a zip archive of several files, or a workbook that is no .xlsx",
    b"|".join(each.removeprefix(b"(?s)") for each, _ in _COMPRESSIONS.values()): "compressed twice",
    PARQUET.pattern: "a Parquet file inside a compressed file",
    rb"Obj\x01|%PDF|<\?xml": "an Avro, PDF or XML file",
}
_NOT_WESTERN = re.compile(
    rb"[\x80-\xff]{4,}|(?:[\x81-\x9f][\x40-\xfc]){3,}|[\xc2-\xc5][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}"
)
"""Words of another script, and UTF-8. Western text has only an accent here and there."""
_ASCII = re.compile(rb"[\0-\x7f]")


def text_blocks(source: InputFile, stream: BinaryIO) -> Iterator[bytes]:
    """Plain ASCII is passed on as it is. Bytes that do not fit the encoding become U+FFFD."""
    newlines, decoder = io.IncrementalNewlineDecoder(None, translate=True), None
    source.assumed["encoding"] = "utf-8"
    blocks = _decompressed(source, stream)
    while block := next(blocks, b""):
        if not decoder and (source.settings.encoding or not block.isascii() or 0 in block[:4]):
            following = next(blocks, b"")  # the block may end inside a character
            whole, blocks = block + _ASCII.split(following, 1)[0], chain([following], blocks)
            decoder = codecs.getincrementaldecoder(_encoding(source, whole))("replace")
        if not decoder and not newlines.getstate()[1] and b"\r" not in block:
            yield block
            continue
        text = newlines.decode(decoder.decode(block) if decoder else block.decode())
        if "\ufffd" in text:
            source.warn(f"holds bytes that are not {source.assumed['encoding']}; such names are quarantined")
        yield text.encode()
    if decoder and decoder.getstate()[0]:
        raise source.truncated("it ends in the middle of a character")
    yield newlines.decode("", final=True).encode()


def _encoding(source: InputFile, text: bytes) -> str:
    """A byte order mark overrules the setting, so that one stream can have files of both sorts."""
    head = text.rstrip(bytes(range(128, 256)))  # a truncated file may end inside a character
    found = encoding_of(text if head.isascii() else head)
    if found not in ("utf-8-sig", "utf-16", "utf-32") and source.settings.encoding:
        found = source.settings.encoding
    elif found is None or (found == "cp1252" and _would_be_garbled(text)):
        raise source.refusal(
            "is neither UTF-8 nor Windows-1252. Set `encoding`, for example to cp1251. If it is UTF-8 with "
            "a few damaged bytes, utf-8 quarantines just their rows."
        )
    elif found == "cp1252":
        source.warn(
            "is not UTF-8, so Windows-1252 was assumed. If its accents come out wrong, set `encoding`, "
            "for example to cp1250 for Central Europe. `encoding: cp1252` ends this warning"
        )
    source.assumed["encoding"] = found
    return found


def _would_be_garbled(text: bytes) -> bool:
    return 2 * sum(map(len, _NOT_WESTERN.findall(text))) > len(text) - len(text.decode("ascii", "ignore"))


def _decompressed(source: InputFile, stored: BinaryIO, *, is_trial: bool = False) -> Iterator[bytes]:
    start, stream, size = stored.read(16), stored, 0
    stored.seek(0)
    source.check_size(source.file.path.stat().st_size)
    try:
        for name, (signature, opener) in _COMPRESSIONS.items():
            if re.match(signature, start):
                source.assumed["compression"], stream = name, opener(stored)
        while block := stream.read(BLOCK_BYTES):
            for signature, description in _OTHER_FORMATS.items():
                if not size and re.match(signature, block):
                    raise source.refusal(f"is {description}. Deliver CSV, JSON Lines, Parquet or .xlsx.")
            size += len(block)
            source.check_expansion(size)
            if not is_trial and len(block) == BLOCK_BYTES and size > _SUSPECT_EXPANSION * stored.tell():
                with source.file.path.open("rb") as again:  # far quicker than parsing up to the limit
                    is_trial = all(_decompressed(source, again, is_trial=True))
            yield block
    except _DAMAGE as error:
        raise source.refusal(f"is truncated or damaged ({error}). Deliver it again.") from None
