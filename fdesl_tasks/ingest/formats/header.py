"""Finds the header and the delimiter of a delimited file, below any title lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fdesl_tasks.ingest.layouts import LayoutSet
from fdesl_tasks.ingest.source import MAX_COLUMNS, MAX_TITLE_LINES, InputFile
from fdesl_tasks.ingest.values.numbers import NO_READING

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
SAMPLE_ROWS = 20

_MARKS = ",;\t|"
_UNIT_ROWS = 3
_MOST_WRAPPED = 100
_WELL_QUOTED = re.compile(rf'(?:(?:"(?:[^"]|"")*+"|[^"{_MARKS}]*+)(?:[{_MARKS}]|$))++')
_DATE_AND_TIME = r"(?i)\bdate +time\b"
EVENT_COLUMN = re.compile(
    r"(?i)(coupler (at|de)tached|host connect(ed)?|stopped|started|end of file|eof"
    r"|button (up|down)|(bad|good) battery)\b"
)
"""The columns in which a HOBO logger notes what was done to it."""
READING = re.compile(r"\s*[-+(\u2212]?[.,]?\d(?!/[a-zA-Z])")
_NO_UNIT = re.compile(r"(?i)\W*|[(\[].*[)\]]|text|string|hex|units?")
_REMARKS = re.compile(r"(?i)(comment|remark|note)s?$")
_DATE = r"(?:\d{4}[-/.]\d\d[-/.]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4})"
_TIME = _DATE + r"[ T]\d\d?:\d\d[\d:.]*"
MOMENT = re.compile(_DATE)
_FIRST_CELL = re.compile(r'\ufeff?"?([^,;\t|"\n]*)')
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
    settings: frozenset[str] = frozenset()
    """How those lines of the title start that no row could start like."""

    @cached_property
    def extras(self) -> frozenset[str]:
        """The lines around the names, which come again where files were joined end to end."""
        return frozenset(line for line in (*self.title.split("\n"), *self.units) if not is_blank(line))

    def is_extra(self, line: str) -> bool:
        """Also true of a line of the title that comes again with other values."""
        return bool(self.extras) and (line.strip("\ufeff\n") in self.extras or _key(line) in self.settings)

    @cached_property
    def optional(self) -> int:
        """How many of the last columns a row may leave out."""
        needed = (not (EVENT_COLUMN.match(name) or _REMARKS.match(name)) for name in reversed(self.names))
        return next((n for n, is_needed in enumerate(needed) if is_needed), 0)


def split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def one_line(lines: Sequence[str]) -> str:
    """A record whose cells are wrapped over several lines."""
    return lines[0] if len(lines) == 1 else " ".join(line.strip() for line in lines)


def _key(line: str) -> str:
    return found[1].strip() if (found := _FIRST_CELL.match(line)) else ""


def quote_times(text: str) -> str:
    """Where spaces part the fields, the one inside a time is mostly left bare."""
    return re.sub(rf"(?<![^ \n])({_TIME})(?![^ \n])", r'"\1"', text.replace("\u00a0", " "))


def is_blank(line: str) -> bool:
    """Also true of bare delimiters, of a rule, and of the code fence around a pasted table."""
    bare = line.strip(' \t,;|"\x00\x1a\u00a0')
    return bare in ("", "```", "```csv") or (bare[:3] in ("---", "===") and not bare.strip("-=+| "))


def find_header(source: InputFile, lines: Sequence[str], layouts: LayoutSet) -> Header:
    filled = [(at, line) for at, line in _unwrapped(lines) if not is_blank(line)]
    header = (
        _written_by_r(filled, layouts)
        or _below_settings(filled, _with_known_names(filled, layouts))
        or _without_known_names(source, filled, layouts)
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
    settings = _settings(title, below[units:], {*map(str.lower, header.names), *layouts.spellings()})
    return replace(header, lines=header.lines + units, title=title, units=below[:units], settings=settings)


def _settings(title: str, rows: Sequence[str], names: set[str]) -> frozenset[str]:
    """The starts of title lines that are comments, or words where the rows start with a time."""
    start = next((_key(row) for row in rows if not is_blank(row)), "#")
    is_timed = bool(re.match(r"\d+[-/.:]\d", start))
    keys = (key for key in map(_key, title.split("\n")) if key and key.lower() not in names)
    return frozenset(k for k in keys if (k[0] == "#" != start[:1]) or (is_timed and not READING.match(k)))


def _unwrapped(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each line with its place. Names that are wrapped over several lines come as one, at the last."""
    at = 0
    while at < len(lines):
        span = 1
        if lines[at].count('"') % 2 and not any(map(READING.match, re.split(f"[{_MARKS}]", lines[at]))):
            joined = (one_line(lines[at : at + count]) for count in range(2, _MOST_WRAPPED))
            span = next((n for n, line in enumerate(joined, 2) if not line.count('"') % 2), 1)
            if at + span > len(lines) or not _WELL_QUOTED.fullmatch(one_line(lines[at : at + span])):
                span = 1
        line, at = one_line(lines[at : at + span]), at + span
        yield at - 1, line.replace('\\"', "'") if at > 1 else line


def _above_numbers(filled: Sequence[tuple[int, str]], delimiter: str) -> Header | None:
    """The names above the first row that has its numbers in the same places as most of the last rows do."""
    rows = [split(quote_times(line) if delimiter == " " else line, delimiter) for _, line in filled]
    shapes = [tuple(bool(READING.match(cell)) for cell in _trimmed(row)) for row in rows]
    body = Counter(shapes[-3:][::-1]).most_common(1)[0][0]
    header = None
    for place in range(shapes.index(body) - 1, -1, -1) if sum(body) and len(body) > 1 else ():
        at, line = filled[place][0], _COMMENT_MARK.sub("", filled[place][1]).replace("\u00a0", " ")
        ways = [split(line, delimiter)]
        if delimiter == " ":  # a name may hold single spaces, and a time may have two names
            ways += [re.split(r"\s{2,}", line.strip()), split(re.sub(_DATE_AND_TIME, "time", line), " ")]
        found = (Header(names, delimiter, at + 1) for names in map(_trimmed, ways))
        fitting = next((h for h in found if len(h.names) - h.optional <= len(body) <= len(h.names)), None)
        if fitting and not any(shapes[place]):
            header = fitting  # unless it holds the units, below the names
        elif header and not is_blank(line):
            break
    return header


def _below_settings(filled: Sequence[tuple[int, str]], known: Header | None) -> Header | None:
    """A setting such as `Time, relative` is no header, if rows of numbers only start below other names."""
    if not known or any(READING.match(_key(line)) for at, line in filled if at == known.lines):
        return known
    lower = _above_numbers(filled, known.delimiter) or known
    block = [line for at, line in filled if known.lines <= at + 1 <= lower.lines]
    is_lower = (
        (known.lines > filled[0][0] + 1 or any(map(READING.match, known.names)))
        and len({_width(split(line, known.delimiter)) for line in block}) > 1
        and not any(map(READING.match, map(_key, block)))
        and READING.match(_key(filled[-1][1]))
        and len(set(lower.names)) == len(lower.names)
        and len({*map(str.lower, lower.names)} & {*map(str.lower, known.names)}) < 2
    )
    return lower if is_lower else known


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
        names, delimiter, below = split(quote_times(line), " "), " ", list(map(quote_times, below))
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
    data = [row for row in rows[count:] if len(row) >= width and any(row)]
    worded = [
        n
        for n in range(width)
        if count and any(r[n] for r in data) and not any(READING.match(r[n]) for r in data)
    ]
    for number, row in enumerate(rows[:count]):
        marks = {cell.strip().lower() for cell in row}
        is_silent = marks <= set(NO_READING) and marks - {""} != {"-"}  # a dash is written for no unit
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
    """Takes the names above the numbers, or else the first line that has the usual width."""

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
    for mark in (delimiter, " ") if width == 1 or any(map(READING.match, first)) else (delimiter,):
        if header := _above_numbers(filled, mark):
            return header
    any_names_will_do = not layouts.layouts[-1].needs
    if any_names_will_do and not layouts.verbatim and any(map(NUMBER.fullmatch, first)):
        raise source.refusal(
            "found no header: this line holds numbers, and no line names an id or a time. "
            "Add a header line, or set `header` or `columns.id`.",
            at + 1,
        )
    return Header(_trimmed(first), delimiter, at + 1)
