"""JSON objects, one to a line, joined or in arrays, and the Python literals of old Amazon dumps.

Numbers are kept as they are written, so that an id such as 3008E5 is not turned into one.
"""

import ast
import json
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import polars as pl

from fdesl_tasks.ingest.formats.envelopes import Record, Unwrapper, flat
from fdesl_tasks.ingest.formats.header import MOMENT
from fdesl_tasks.ingest.layouts import FEATURE, LayoutSet, feature_name
from fdesl_tasks.ingest.names import FIREHOSE_NAME
from fdesl_tasks.ingest.quarantine import Chunk, rejected_lines
from fdesl_tasks.ingest.source import MAX_LINE_BYTES, InputFile
from fdesl_tasks.rows.tables import is_mostly_empty

CHUNK_RECORDS = 20_000

_REPEATED_KEY = "one key has two values"
_GAP = r"(?:[\s,\x00\x1a\ufeff]|(?://|#|```)[^\n]*\n)*+"
_BETWEEN, _ARRAY = re.compile(_GAP), re.compile(_GAP + r"\[")
_NEXT_RECORD = re.compile(r"\n(?=[^\s}\]]|\s*\{.*\}[ ,]*\n)|(?<=\})(?=\{)|(?<=\])(?=\[)")
_MORE, _FIRST_KEY = re.compile(r"\n\s*\S|[}\]][{\[]"), re.compile(r'\{ ?"[^"]+"')
_PREAMBLE = rb"(?:\s|(?://|#|```)[^\n]*\n)*+"
JSON_START = re.compile(
    _PREAMBLE + rb"(?:\{\s*[\"'}u]|\[" + _PREAMBLE + rb"(?:[{\]\[]|\Z))|.*\n(?:\{\".*\}\n){2}|.{,9999}?\}\{\""
)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs) and any(record[key] != value for key, value in pairs):
        raise ValueError(_REPEATED_KEY)
    return record


_DECODER = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_object, strict=False
)


def json_chunks(source: InputFile, blocks: Iterator[bytes], layouts: LayoutSet) -> Iterator[Chunk]:
    """Nested keys become columns named `outer.inner`. Keys that differ only in case are one column."""
    source.assumed["format"], source.has_typed_numbers = "JSON", True
    values, others, unwrapper = _values(source, blocks), 0, Unwrapper(source, layouts)
    spellings: dict[str, dict[str, None]] = {}
    while some := list(islice(values, CHUNK_RECORDS)):
        bad, lines, records = [], [], []
        for line, value in some:
            inside = layouts.records_in(value) if type(value) is dict else [value]
            others += not inside
            for each in inside:
                for record in unwrapper.records(flat(each)) if type(each) is dict else [each]:
                    if type(record) is dict:
                        lines.append(line)
                        records.append(record)
                    else:
                        bad.append((line, "is not a valid JSON object", _text(record)))
        if others:
            source.assumed["other events"] = f"{others:,} skipped"
        for key in dict.fromkeys(chain.from_iterable(records)):
            spellings.setdefault(key if layouts.verbatim else feature_name(_text(key)), {})[key] = None
        cells, keys = pl.DataFrame([pl.Series("line", lines, pl.UInt32)]), list(spellings.values())
        if records:
            places = layouts.assign(source, [_text(next(iter(key))) for key in keys], lines[0])
            roles = {role: list(keys[at]) for role, at in places.items()}
            filled = sum(map(len, records))
            is_sparse = is_mostly_empty(len(records) * len(roles), filled)
            source.is_melted = layouts.melts and "value" not in roles and is_sparse
            named = _feature_keys(records, roles) if source.is_melted else {}
            own = [(role, keys) for role, keys in roles.items() if keys[0] not in named]
            source.check_table(len(records), len(own), filled)
            cells = cells.hstack([_column(source, records, *keys).alias(role) for role, keys in own])
            cells = _melted(cells, records, named) if named else cells
        yield Chunk(cells, rejected_lines(bad))


def _feature_keys(records: list[Record], roles: dict[str, list[str]]) -> dict[str, str]:
    """The feature of each key. A key that starts with a date stays a column, as it may be the time."""
    return {
        key: role.removeprefix(FEATURE)
        for role, keys in roles.items()
        for key in keys
        if role.startswith(FEATURE) and not MOMENT.match(str(records[0].get(keys[0])))
    }


def _melted(cells: pl.DataFrame, records: list[Record], features: dict[str, str]) -> pl.DataFrame:
    """One reading to a line, so that memory follows the readings and not the keys."""
    some = next(iter(features.values()))
    readings = [
        (row, *reading)
        for row, record in enumerate(records)
        for reading in [(features[k], _text(v)) for k, v in record.items() if k in features and v is not None]
        or [(some, "")]
    ]
    long = pl.DataFrame(readings, {"row": pl.UInt32, "sensor": pl.String, "value": pl.String}, orient="row")
    return cells[long["row"]].hstack(long.drop("row"))


def _column(source: InputFile, records: list[Record], key: str, *twins: str) -> pl.Series:
    written = [record.get(key) for record in records]
    with suppress(UnicodeError):
        if not twins and set(map(type, written)) <= {str, type(None)}:
            return pl.Series(written, dtype=pl.String)
    cells = pl.Series([None if value is None else _text(value) for value in written], dtype=pl.String)
    if twins and ((other := _column(source, records, *twins)) != cells).any():
        raise source.refusal(f"a record has two keys that both read {key!r}. Rename one.")
    return cells.fill_null(other) if twins else cells


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    return str(value).lower() if isinstance(value, bool) else re.sub("[\ud800-\udfff]", "\ufffd", str(value))


def _values(source: InputFile, blocks: Iterator[bytes]) -> Iterator[tuple[int, Any]]:
    """Each value with its line. Text that is no JSON is given as it is, up to the next record."""
    text, at, line, depth, has_arrays, sound = "", 0, 1, 0, False, ""
    is_whole = bool(FIREHOSE_NAME.search(source.file.name) or source.joined_names)
    for block in chain(filter(None, blocks), [b""]):
        is_ended = is_whole or text.endswith("\n")
        has_arrays = has_arrays if text else not is_whole and bool(_ARRAY.match(block.decode()))
        text, at, is_fresh = text[at:] + (block.decode() or "\n"), 0, not has_arrays
        while (gap := _BETWEEN.match(text, at)) and gap.end() < len(text):
            line, at = line + text.count("\n", at, gap.end()), gap.end()
            if has_arrays and text[at] in ("[]" if depth else "["):
                depth, at = depth + (1 if text[at] == "[" else -1), at + 1
                if depth > sys.getrecursionlimit():
                    raise RecursionError
                continue
            if is_fresh and sound:  # once for each block
                is_fresh, end = False, text.rfind("\n")
                if plain := _one_to_a_line(text[at:end]):
                    yield from enumerate(plain, line)
                    line, at = line + len(plain) - 1, end
                    continue
            try:
                if not depth and (text[at] not in "{[" or text[at + 1 : at + 2] == "'"):
                    raise ValueError("it is no object")
                value, end = _DECODER.raw_decode(text, at)
                sound = sound or text[at:end]
            except ValueError as error:
                cause, place = getattr(error, "msg", str(error)), getattr(error, "pos", at)
                is_last = "Unterminated" in cause or not _MORE.search(text, place)
                end = _next_record(text, at, sound)
                if block and (is_last or end == len(text)):
                    break
                if depth and not is_last:
                    fault = f"is not valid JSON: {cause.lower()}. Mend it or deliver it again."
                    raise source.refusal(fault, line + text.count("\n", at, place)) from None
                piece = text[at:end].strip(" \t\n,")
                value = (
                    piece if cause == _REPEATED_KEY else python_literal(piece) if piece[:1] == "{" else piece
                )
                is_closed = piece.endswith("}") and piece.count("{") == piece.count("}")
                is_cut = (
                    value is piece and end == len(text) and ("\n" in piece or not (is_ended or is_closed))
                )
                if depth or (is_cut and cause != _REPEATED_KEY):
                    raise source.truncated("the last record is incomplete", line) from None
            for each in value if type(value) is list else (value,):
                yield line, each
            line, at = line + text.count("\n", at, end), end
        if len(text) - at > MAX_LINE_BYTES:
            raise source.too_long(line)
    if depth:
        raise source.truncated("the JSON is not complete", line)


def _one_to_a_line(text: str) -> list[Any]:
    """Decodes all lines in one call. Gives nothing unless each is a sound object."""
    breaks = text.count("\n")
    if text.startswith("{") and text.endswith("}") and text.count("}\n{") == breaks:
        with suppress(ValueError):
            values: list[Any] = _DECODER.decode("[" + text.replace("\n", ",") + "]")
            return values if len(values) == breaks + 1 else []
    return []


def _next_record(text: str, at: int, sound: str) -> int:
    """Where to go on after a damaged record. A cut one has no end, but the next starts as all do."""
    end = found.start() if (found := _NEXT_RECORD.search(text, at + 1)) else len(text)
    if (key := _FIRST_KEY.match(sound) or _FIRST_KEY.match(text, at)) and sound.count(key[0]) < 2:
        return alike if (alike := text.find(key[0], at + 1, end)) > 0 else end
    return end


def python_literal(text: str) -> object:
    """The text itself if it is none. `literal_eval` builds constants only, and runs no code."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError):
        return text
