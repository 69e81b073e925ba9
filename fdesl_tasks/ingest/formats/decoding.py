"""Bytes on disk to blocks of UTF-8 whose lines end in LF, whatever the compression and the encoding."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from fdesl_tasks.ingest import limits
from fdesl_tasks.ingest.source import InputFile

BLOCK_BYTES = 8 * 2**20
"""Below the longest line, so that a line that is too long always reaches into a second block."""

_COMPRESSIONS: dict[str, tuple[bytes, Callable[[BinaryIO], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd", lambda stream: pa.CompressedInputStream(stream, "zstd")),
}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1": "a Parquet file inside a compressed file",
    b"Obj\x01": "an Avro file",
    b"%PDF": "a PDF file",
    b"<?xml": "an XML file",
}


def count(block: bytes, character: bytes) -> int:
    """Like `bytes.count`, but quicker, and other threads can run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def text_blocks(source: InputFile, stream: BinaryIO) -> Iterator[bytes]:
    blocks = _decompressed(source, stream)
    head = next(blocks, b"")
    encoding = _marked_encoding(head) or source.settings.encoding or _unmarked_utf16(head)
    for signature, description in _OTHER_FORMATS.items():
        if head.startswith(signature):
            raise source.refusal(f"is {description}. Deliver CSV, JSON Lines or Parquet.")
    blocks = chain([head], blocks)
    if encoding:
        return _with_lf(_decoded(source, blocks, encoding))
    if len(re.findall(rb"[\x00-\x08\x0e-\x1a]", head[:4096])) > max(len(head[:4096]) / 20, 4):
        raise source.refusal("is not text. Deliver CSV, JSON Lines or Parquet.")
    return _with_lf(_utf8_or_windows(source, blocks))


def whole_lines(source: InputFile, blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Blocks cut at line ends, each with the number of its first line. Only the last can lack its end."""
    line, rest = 1, b""
    for block in blocks:
        first_end = block.find(b"\n")
        if len(rest) + (first_end if first_end >= 0 else len(block)) > limits.LINE_BYTES:
            raise too_long(source, line)
        if first_end < 0:
            rest += block
            continue
        cut = block.rfind(b"\n") + 1
        lines, rest = b"".join((rest, memoryview(block)[:cut])), block[cut:]
        yield line, lines
        line += count(lines, b"\n")
    if rest:
        yield line, rest


def too_long(source: InputFile, line: int) -> Exception:
    return source.refusal(f"the record is longer than the limit of {limits.LINE_BYTES // 2**20} MB.", line)


def check_size(source: InputFile, size: int) -> None:
    if size > source.settings.max_file_gb * 1e9:
        limit = f"{source.settings.max_file_gb:g} GB"
        raise source.refusal(f"holds more than the limit of {limit}. Split it, or raise `max_file_gb`.")


def _decompressed(source: InputFile, stream: BinaryIO) -> Iterator[bytes]:
    start, stored = stream.read(16), source.file.path.stat().st_size
    stream.seek(0)
    check_size(source, stored)
    for name, (signature, opener) in _COMPRESSIONS.items():
        if re.match(signature, start):
            source.assumed["compression"] = name
            stream = opener(stream)
    size = 0
    try:
        while block := stream.read(BLOCK_BYTES):
            size += len(block)
            check_size(source, size)
            if size > max(limits.EXPANSION_FREE_BYTES, limits.EXPANSION * stored):
                raise source.refusal(
                    f"decompresses to over {limits.EXPANSION} times its size, which is the limit. "
                    "If that is right, deliver it uncompressed."
                )
            yield block
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise source.refusal(f"is truncated or damaged ({error}). Deliver it again.") from None


def _marked_encoding(head: bytes) -> str | None:
    return next((name for mark, name in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)


def _unmarked_utf16(head: bytes) -> str | None:
    """Column names are mostly ASCII, in which every other byte of UTF-16 is zero."""
    even, odd = head[0:32:2], head[1:32:2]
    if 2 * odd.count(0) > len(odd) and 0 not in even:
        return "utf-16-le"
    return "utf-16-be" if 2 * even.count(0) > len(even) and odd and 0 not in odd else None


def _decoded(source: InputFile, blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    source.assumed["encoding"] = encoding
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for block in blocks:
            text = decoder.decode(block)
            line += text.count("\n")
            yield text.encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        raise source.refusal(f"is not valid {encoding}. Deliver it again, or set `encoding`.", line) from None
    if decoder.getstate()[0]:
        raise source.truncated("it ends in the middle of a character", line)


def _utf8_or_windows(source: InputFile, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The first text that is not ASCII decides. Stray bytes in UTF-8 become U+FFFD, which spoils a name."""
    source.assumed["encoding"] = "utf-8"
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    is_utf8 = None
    for block in blocks:
        if block.isascii() and not decoder.getstate()[0]:
            yield block
            continue
        text = decoder.decode(block)
        damaged = text.count("\ufffd") - block.count("\ufffd".encode())
        sound = len(text) - len(text.encode("ascii", "ignore")) - damaged
        if is_utf8 is None and (sound or damaged):
            is_utf8 = sound >= damaged
        if is_utf8 is False:
            decoder.reset()
            text = _as_windows(source, block, mixed=sound > damaged)
        elif damaged > 0:
            source.warn("holds bytes that are not UTF-8; rows whose ids or names have them are quarantined")
        yield text.encode()
    if rest := decoder.getstate()[0]:
        if is_utf8:
            raise source.truncated("it ends in the middle of a character")
        yield _as_windows(source, rest, mixed=False).encode()


def _as_windows(source: InputFile, block: bytes, *, mixed: bool) -> str:
    """Western text has an accent here and there. Whole words of high bytes are some other script."""
    high = len(block) - len(block.decode("ascii", "ignore"))
    in_words = sum(map(len, re.findall(rb"[\x80-\xff]{4,}|(?:[\x81-\x9f][\x40-\xfc]){3,}", block)))
    text = block.decode("cp1252", "replace")
    if mixed or 2 * in_words > high or "\ufffd" in text:
        raise source.refusal("is neither UTF-8 nor Windows-1252. Set `encoding`, for example to cp1251.")
    source.assumed["encoding"] = "windows-1252"
    return text


def _with_lf(blocks: Iterable[bytes]) -> Iterator[bytes]:
    after_cr = False
    for block in filter(None, blocks):
        lines = block.removeprefix(b"\n") if after_cr else block
        after_cr = block.endswith(b"\r")
        yield lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in lines else lines
