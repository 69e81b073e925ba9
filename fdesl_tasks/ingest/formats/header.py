"""Finds the header and the delimiter of a delimited file, below any title lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fdesl_tasks.ingest import limits
from fdesl_tasks.ingest.layouts import LayoutSet
from fdesl_tasks.ingest.source import InputFile

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
SAMPLE_ROWS = 20

_COMMENT_MARK = re.compile(r"^\s*(//|#+)\s*")
_QUOTED_COMMENT = re.compile(r'"(//[^"]*)"[",;\t]*')
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    delimiter: str
    """That of the rows. Impinj ItemTest keeps commas in its header when the rows have semicolons."""
    lines: int
    """The lines above the first row."""


def split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def is_blank(line: str) -> bool:
    """Also true of bare delimiters, and of the code fence around a pasted table."""
    return line.strip(' \t,;|"\x00\x1a\u00a0') in ("", "```", "```csv")


def find_header(source: InputFile, lines: Sequence[str], layouts: LayoutSet) -> Header:
    """The first line that has the expected names, preferring one that is as wide as the rows below."""
    filled = [(at, line) for at, line in enumerate(lines) if not is_blank(line)]
    narrow = None
    for place, (at, line) in enumerate(filled[: limits.TITLE_LINES]):
        names, delimiter = _as_names(line)
        if len(names) > limits.COLUMNS or layouts.recognises(names):
            below = [row for _, row in filled[place + 1 : place + 1 + SAMPLE_ROWS]]
            fitting = _fitting_delimiter(below, len(names), delimiter)
            if fitting and not _is_title(names, below, fitting):
                return Header(names, fitting, at + 1)
            narrow = narrow or Header(names, delimiter, at + 1)
    return narrow or _without_known_names(source, filled[: limits.TITLE_LINES], layouts)


def _as_names(line: str) -> tuple[list[str], str]:
    if whole := _QUOTED_COMMENT.fullmatch(line):
        line = whole[1]
    line = _COMMENT_MARK.sub("", line)
    delimiter = max(DELIMITERS, key=lambda mark: _width(split(line, mark)))
    return _trimmed(split(line, delimiter)), delimiter


def _is_title(names: Sequence[str], below: Sequence[str], delimiter: str) -> bool:
    """A line such as `ID,4711,,,`, which a spreadsheet has padded to the table's width."""
    return bool(below) and all(_width(split(row, delimiter)) > len(names) for row in below[-3:])


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: _width(cells)]


def _width(cells: Sequence[str]) -> int:
    """The number of cells, without the empty ones at the end."""
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def _fitting_delimiter(rows: Sequence[str], width: int, own: str) -> str | None:
    def fitting(delimiter: str) -> int:
        return sum(_width(cells) <= width <= len(cells) for cells in (split(row, delimiter) for row in rows))

    best = max((own, *DELIMITERS), key=fitting)
    return best if fitting(best) or not rows else None


def _without_known_names(source: InputFile, filled: Sequence[tuple[int, str]], layouts: LayoutSet) -> Header:
    """Takes the table to start at the first line that has the usual width."""

    def usual_width(delimiter: str) -> tuple[bool, int, int]:
        width, lines = Counter(len(split(line, delimiter)) for _, line in filled[::-1]).most_common(1)[0]
        return width > 1, lines, width

    delimiter = max(";\t|,", key=lambda mark: usual_width(mark)[:2])
    width = usual_width(delimiter)[2]
    table = [(at, cells) for at, line in filled if len(cells := split(line, delimiter)) == width]
    at, first = next(((at, cells) for at, cells in table if 2 * _width(cells) > width), table[0])
    source.delimiter = delimiter
    if layouts.headerless and (names := layouts.headerless([cells for _, cells in table])):
        source.assumed["header"] = f"none; taken as {', '.join(names)}"
        return Header(names, delimiter, 0)
    any_names_will_do = not layouts.layouts[-1].needs
    if any_names_will_do and not layouts.verbatim and any(map(_NUMBER.fullmatch, first)):
        raise source.refusal(
            "found no header: this line holds numbers, and no line names an id or a time. "
            "Add a header line, or set `header` or `columns.id`.",
            at + 1,
        )
    return Header(_trimmed(first), delimiter, at + 1)
