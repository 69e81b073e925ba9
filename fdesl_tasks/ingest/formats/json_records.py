"""JSON Lines, JSON arrays, and the Python literals of old Amazon dumps.

Numbers are kept as they are written, so that an id such as 3008E5 is not turned into one.
"""

import ast
import codecs
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, islice
from typing import Any

import polars as pl

from fdesl_tasks.ingest import limits
from fdesl_tasks.ingest.formats.chunk import Chunk
from fdesl_tasks.ingest.formats.decoding import too_long, whole_lines
from fdesl_tasks.ingest.layouts import LayoutSet, feature_name
from fdesl_tasks.ingest.quarantine import rejected_lines
from fdesl_tasks.ingest.source import InputFile

CHUNK_RECORDS = 20_000

Record = tuple[int, dict[str, Any] | str]
"""A line number, with the object that starts there or the text that is none."""

_PREAMBLE = rb"(?:\s|(?://|#|```)[^\n]*\n)*+"
_JSON_START = re.compile(_PREAMBLE + rb"(?:\{\s*[\"'}u]|\[" + _PREAMBLE + rb"(?:[{\]\[]|\Z))")
_SPREAD_START = re.compile(_PREAMBLE + rb"(?:\[|\{[ \t]*\n|\{[^\n]*,[ \t]*\n\s+\")")
_LATE_JSON_LINES = re.compile(rb"[^\n]*\n(?:\{\"[^\n]*\}\n){2}")
_BETWEEN_RECORDS = re.compile(r"(?:[\s,]|(?://|#|```)[^\n]*\n)*+")
_STRING = re.compile(r"""\"(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?""", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")


class _RepeatedKeyError(ValueError):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs) and any(record[key] != value for key, value in pairs):
        raise _RepeatedKeyError
    return record


_DECODER = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_object, strict=False
)


def is_json(head: bytes) -> bool:
    return bool(_JSON_START.match(head) or _LATE_JSON_LINES.match(head))


def json_chunks(source: InputFile, blocks: Iterator[bytes], layouts: LayoutSet) -> Iterator[Chunk]:
    head = next(blocks)
    spread = _SPREAD_START.match(head)
    source.assumed["format"] = "JSON" if spread else "JSON Lines"
    records = (_spread_records if spread else _line_records)(source, chain([head], blocks))
    names: dict[str, str] = {}
    other_events = 0
    while some := list(islice(records, CHUNK_RECORDS)):
        malformed = [
            (line, "is not a valid JSON object", text) for line, text in some if isinstance(text, str)
        ]
        objects = [(line, record) for line, record in some if isinstance(record, dict)]
        if is_other := layouts.is_other_event:
            objects = [(line, record) for line, record in objects if not is_other(record)]
        if other_events := other_events + len(some) - len(malformed) - len(objects):
            source.assumed["other events"] = f"{other_events:,} passed over"
        columns = _columns(source, [record for _, record in objects], names, verbatim=layouts.verbatim)
        cells = [pl.Series("line", [line for line, _ in objects], pl.UInt32)]
        if objects:
            keys = list(names)
            for role, at in layouts.assign(source, list(names.values()), objects[0][0]).items():
                cells.append(_series(role, columns.get(keys[at]) or [None] * len(objects)))
        yield Chunk(
            pl.DataFrame(cells), rejected_lines((n, why, _encodable(text)) for n, why, text in malformed)
        )


def _columns(
    source: InputFile, records: list[dict[str, Any]], names: dict[str, str], *, verbatim: bool
) -> dict[str, list[Any]]:
    """Values by dotted key. Keys that differ only in case are one column; `names` gathers their spellings."""
    columns: dict[str, list[Any]] = {}
    by_path: dict[str, list[Any]] = {}

    def column_of(path: str) -> list[Any]:
        key = _encodable(path) if verbatim else feature_name(_encodable(path))
        names.setdefault(key, _encodable(path))
        if len(names) > limits.COLUMNS:
            raise source.refusal(f"has more keys than the limit of {limits.COLUMNS:,} columns.")
        by_path[path] = columns.setdefault(key, [])
        return by_path[path]

    def spread(record: dict[str, Any], row: int, prefix: str) -> None:
        for key, value in record.items():
            if isinstance(value, dict):
                spread(value, row, f"{prefix}{key}.")
                continue
            column = by_path.get(prefix + key) or column_of(prefix + key)
            if len(column) > row:
                raise source.refusal(f"a record has two keys that both read {prefix + key!r}. Rename one.")
            if len(column) < row:
                column.extend([None] * (row - len(column)))
            column.append(value)

    for row, record in enumerate(records):
        spread(record, row, "")
    return {key: column + [None] * (len(records) - len(column)) for key, column in columns.items()}


def _series(role: str, values: list[Any]) -> pl.Series:
    try:
        if all(value is None or type(value) is str for value in values):
            return pl.Series(role, values, pl.String)
    except UnicodeError:
        pass
    return pl.Series(
        role, [None if value is None else _encodable(_text(value)) for value in values], pl.String
    )


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _encodable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


def _check_nesting(source: InputFile, text: str, line: int) -> None:
    if text.count("[") + text.count("{") > limits.NESTING:
        brackets = re.findall(r"[][{}]", _STRING.sub("", text))
        if any(depth > limits.NESTING for depth in accumulate(1 if b in "[{" else -1 for b in brackets)):
            raise _too_deep(source, line)


def _too_deep(source: InputFile, line: int) -> Exception:
    return source.refusal(f"the record is nested deeper than the limit of {limits.NESTING} levels.", line)


def _line_records(source: InputFile, blocks: Iterable[bytes]) -> Iterator[Record]:
    for first, block in whole_lines(source, blocks):
        for line, written in enumerate(block.decode().split("\n"), first):
            text = written.strip(" \t,\x00\x1a\ufeff")
            if not text or text.startswith(("//", "#", "```")):
                continue
            _check_nesting(source, text, line)
            records = _parse_line(text)
            if records is None and not block.endswith(b"\n"):
                raise source.truncated("the last record is incomplete", line)
            for record in [text] if records is None else records:
                yield line, record if isinstance(record, dict) else text


def _parse_line(text: str) -> list[Any] | None:
    try:
        value, end = _DECODER.raw_decode(text)
        if end < len(text):  # Kinesis Firehose joins records without a line end.
            return _joined(text)
    except _RepeatedKeyError:
        return [text]
    except ValueError:
        value = _python_literal(text)
    if value is None:
        return None
    return value if isinstance(value, list) else [value]


def _joined(text: str) -> list[Any]:
    values, at = [], 0
    while at < len(text):
        value, at = _DECODER.raw_decode(text, at)
        values.append(value)
        at = _after_gap(text, at)
    return values


def _python_literal(text: str) -> dict[str, Any] | None:
    """`literal_eval` builds constants only, and runs no code."""
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
    return _with_text_keys(value) if isinstance(value, dict) else None


def _with_text_keys(record: dict[Any, Any]) -> dict[str, Any]:
    return {str(key): _with_text_keys(v) if isinstance(v, dict) else v for key, v in record.items()}


def _after_gap(text: str, at: int) -> int:
    gap = _BETWEEN_RECORDS.match(text, at)
    return gap.end() if gap else at


def _spread_records(source: InputFile, blocks: Iterable[bytes]) -> Iterator[Record]:
    """Objects that may span lines, alone or in arrays. After a fault there is no safe place to go on."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    text, line, open_arrays = "", 1, 0
    fault: json.JSONDecodeError | None = None
    for block in chain(blocks, [b"\n"]):
        text += decoder.decode(block)
        at, fault = 0, None
        while (start := _after_gap(text, at)) < len(text):
            line += text.count("\n", at, start)
            at = start
            if text[at] == "[" or (text[at] == "]" and open_arrays):
                open_arrays += 1 if text[at] == "[" else -1
                if open_arrays > limits.NESTING:
                    raise _too_deep(source, line)
                at += 1
                continue
            try:
                value, at = _DECODER.raw_decode(text, start)
            except RecursionError:
                raise _too_deep(source, line) from None
            except _RepeatedKeyError:
                raise source.refusal("the record gives one key two values. Remove one.", line) from None
            except json.JSONDecodeError as error:
                fault = error
                break
            _check_nesting(source, text[start:at], line)
            yield line, value if isinstance(value, dict) else text[start:at]
            line += text.count("\n", start, at)
        if fault and "\n" in text[fault.pos :].rstrip() and "Unterminated" not in fault.msg:
            place = line + text.count("\n", at, fault.pos)
            raise source.refusal(
                f"is not valid JSON: {fault.msg.lower()}. Mend it or deliver it again.", place
            )
        text = text[at:]
        if len(text) > limits.LINE_BYTES:
            raise too_long(source, line)
    if fault or open_arrays:
        raise source.truncated("the JSON is not complete", line)
