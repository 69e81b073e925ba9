"""Finds the header and the delimiter of a delimited file, below any title lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fdesl_tasks.ingest.layouts import LayoutSet
from fdesl_tasks.ingest.source import MAX_COLUMNS, MAX_TITLE_LINES, InputFile
from fdesl_tasks.ingest.values.numbers import NO_READING

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
SAMPLE_ROWS = 20

_MARKS = ",;\t|"
_UNIT_ROWS = 3
EVENT_COLUMN = re.compile(
    r"(?i)(coupler (at|de)tached|host connect(ed)?|stopped|started|end of file|eof"
    r"|button (up|down)|(bad|good) battery)\b"
)
"""The columns in which a HOBO logger notes what was done to it."""
READING = re.compile(r"\s*[-+(\u2212]?[.,]?\d(?!/[a-zA-Z])")
_NO_UNIT = re.compile(r"(?i)\W*|[(\[].*[)\]]|text|string|hex|units?")
_DATE = r"\d{4}-\d\d-\d\d"
_TIME = _DATE + r"[ T]\d\d:\d\d[\d:.]*"
_COMMENT_MARK = re.compile(r"^\s*(//|#+)\s*")
_QUOTED_COMMENT = re.compile(r'"(//[^"]*)"[",;\t]*')
NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    delimiter: str
    """That of the rows. Impinj ItemTest keeps commas in its header when the rows have semicolons."""
    lines: int
    """The lines above the first row."""
    title: str = ""
    units: Sequence[str] = ()
    """The lines between the names and the first row."""

    @cached_property
    def extras(self) -> frozenset[str]:
        """The lines around the names, which come again where files were joined end to end."""
        return frozenset(line for line in (*self.title.split("\n"), *self.units) if not is_blank(line))

    @cached_property
    def optional(self) -> int:
        """How many of the last columns a row may leave out."""
        return next((n for n, name in enumerate(reversed(self.names)) if not EVENT_COLUMN.match(name)), 0)


def split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def quote_times(text: str) -> str:
    """R's `write.table` puts spaces between the fields, and leaves the one inside a time bare."""
    return re.sub(rf"(?<![^ \n])({_TIME})(?![^ \n])", r'"\1"', text)


def is_blank(line: str) -> bool:
    """Also true of bare delimiters, and of the code fence around a pasted table."""
    return line.strip(' \t,;|"\x00\x1a\u00a0') in ("", "```", "```csv")


def find_header(source: InputFile, lines: Sequence[str], layouts: LayoutSet) -> Header:
    filled = [
        (at, line.replace('\\"', "'") if at else line) for at, line in enumerate(lines) if not is_blank(line)
    ]
    header = (
        _written_by_r(filled, layouts)
        or _with_known_names(filled, layouts)
        or _without_known_names(source, filled[:MAX_TITLE_LINES], layouts)
    )
    if not header.lines:
        return header
    title, below = "\n".join(lines[: header.lines - 1]), lines[header.lines :][: _UNIT_ROWS + SAMPLE_ROWS]
    rows = [split(line, header.delimiter) for line in below]
    units = (
        2 if re.match(r"\W*TOA5\b", title) else 0 if layouts.verbatim else _unit_rows(rows, len(header.names))
    )
    while units and (units > len(rows) or any(map(re.compile(_TIME).match, rows[units - 1]))):
        units -= 1  # someone has taken them out
    if units:
        source.assumed["units"] = f"in line {header.lines + 1}"
        source.units = dict(zip(map(str.strip, header.names), rows[0], strict=False))
    return replace(header, lines=header.lines + units, title=title, units=below[:units])


def _with_known_names(filled: Sequence[tuple[int, str]], layouts: LayoutSet) -> Header | None:
    """The first line that has the expected names, preferring one that is as wide as the rows below."""
    narrow = None
    for place, (at, line) in enumerate(filled[:MAX_TITLE_LINES]):
        names, delimiter = as_names(line)
        if len(names) > MAX_COLUMNS or layouts.recognises(names):
            below = [row for _, row in filled[place + 1 : place + 1 + SAMPLE_ROWS]]
            fitting = _fitting_delimiter(below, len(names), delimiter)
            if fitting and not _is_title(names, below, fitting):
                return Header(names, fitting, at + 1)
            narrow = narrow or Header(names, delimiter, at + 1)
    return narrow


def _written_by_r(filled: Sequence[tuple[int, str]], layouts: LayoutSet) -> Header | None:
    """Spaces between the fields, or rows that start with a name of their own, which the header lacks."""
    (at, line), below = filled[0], [row for _, row in filled[1 : 1 + SAMPLE_ROWS]]
    names, delimiter = as_names(line)
    if re.fullmatch(r'("[^"]*" )+"[^"]*"', line) or (
        len(names) == 1 and layouts.recognises(split(line, " "))
    ):
        names, delimiter, below = split(line, " "), " ", list(map(quote_times, below))
    rows = [split(row, delimiter) for row in below]
    if "TOA5" in names or any(map(layouts.recognises, rows[:1])):
        return None  # the first line is a title
    longer = [(text, row) for text, row in zip(below, rows, strict=True) if len(row) == len(names) + 1]
    firsts = [row[0] for _, row in longer]
    if 2 * len(longer) > len(rows) and len(set(firsts)) == len(firsts) and any(row[-1] for _, row in longer):
        is_quoted = line.startswith('"') and all(text.startswith('"') for text, _ in longer)
        # Bare row names could also be the first column, with a decimal comma or a nameless column after it.
        times = [n for n, name in enumerate(names) if re.match("(?i)time|date", name)]
        is_counted = all(map(str.isdigit, firsts))
        is_shifted = any(re.match(_DATE, longer[0][1][n + 1]) for n in times if n <= is_counted)
        is_plain = is_counted and (delimiter in " \t" or not any(READING.match(row[1]) for _, row in longer))
        is_plain &= delimiter == " " or not any(f"{delimiter} " in text for text, _ in longer)  # as prose has
        if len(names) > 1 and (is_quoted or is_shifted or is_plain):
            is_id = not is_counted and not layouts.has_id(names)
            return Header(["id" if is_id else "", *names], delimiter, at + 1)
    is_spaced = (
        delimiter == " " and len(names) > 1 and 2 * sum(len(row) == len(names) for row in rows) > len(rows)
    )
    return Header(names, " ", at + 1) if is_spaced and len(as_names(below[0])[0]) == 1 else None


def _unit_rows(rows: Sequence[Sequence[str]], width: int) -> int:
    """How many of the first rows have words where the others have numbers, and no words elsewhere."""
    count = 0
    while (
        count < min(_UNIT_ROWS, len(rows))
        and len(rows[count]) >= width
        and not any(map(READING.match, rows[count]))
    ):
        count += 1
    data = [row for row in rows[count:] if len(row) >= width]
    worded = [
        n
        for n in range(width)
        if count and any(r[n] for r in data) and not any(READING.match(r[n]) for r in data)
    ]
    for number, row in enumerate(rows[:count]):
        is_silent = all(cell.strip().lower() in NO_READING for cell in row)
        if (
            not data
            or len(worded) == width
            or is_silent
            or not all(_NO_UNIT.fullmatch(row[n]) for n in worded)
        ):
            return number
    return count


def as_names(line: str) -> tuple[list[str], str]:
    if whole := _QUOTED_COMMENT.fullmatch(line):
        line = whole[1]
    line = _COMMENT_MARK.sub("", line)
    delimiter = max(_MARKS, key=lambda mark: _width(split(line, mark)))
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

    best = max((own, *_MARKS), key=fitting)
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
    if any_names_will_do and not layouts.verbatim and any(map(NUMBER.fullmatch, first)):
        raise source.refusal(
            "found no header: this line holds numbers, and no line names an id or a time. "
            "Add a header line, or set `header` or `columns.id`.",
            at + 1,
        )
    return Header(_trimmed(first), delimiter, at + 1)
