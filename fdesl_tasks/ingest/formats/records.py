"""The careful way through delimited text, in which quotes may span lines, be escaped, or be stray."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import Any

from fdesl_tasks.ingest.formats.header import split
from fdesl_tasks.ingest.formats.lines import LineCutter
from fdesl_tasks.ingest.layouts import FEATURE

_FIGURES = re.compile(r"[-+\d.,:/ TZ]+")


def records(lines: Sequence[str], at: int, cutter: LineCutter) -> Iterator[tuple[int, list[str] | None]]:
    """Each record from a position on, with the number of lines that it takes.

    A line whose quotes make no sense gives None. If the text ends inside a quote, that None takes 0 lines.
    """
    width, mark = len(cutter.names), cutter.delimiter
    while at < len(lines):
        reader, start, is_open = _reader(lines, at, cutter.delimiter), at, False
        try:
            for cells in reader:
                span = start + reader.line_num - at
                is_plain = len(cells) == width and (span == 1 or lines[at + span - 1].count(mark) < width - 1)
                if not is_plain and '"' in lines[at] and not _is_sound(cells, lines[at : at + span], cutter):
                    break
                yield span, cells
                at += span
            else:
                return
        except csv.Error as error:
            is_open = "end of data" in str(error)
        span, mended = _with_backslashes(lines, at, cutter) or (
            (0, None) if is_open else (1, on_its_own(lines[at], cutter))
        )
        yield span, mended
        if not span:
            return
        at += span


def on_its_own(line: str, cutter: LineCutter) -> list[str] | None:
    """The cells of a line whose quotes may be mere characters, as in files that are written without quoting.

    That reading is trusted only if the stray quotes lie in no id, name or time.
    """
    is_paired = not line.count('"') % 2
    lenient = split(line.rstrip("\n"), cutter.delimiter)
    if is_paired and cutter.fits(lenient):
        return lenient
    cells = [
        cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
        for cell in line.rstrip("\n").split(cutter.delimiter)
    ]
    read = (at for role, at in cutter.roles.items() if role != "text" and not role.startswith(FEATURE))
    if cutter.fits(cells) and not any('"' in cells[at] for at in read):
        return cells
    return lenient if is_paired else None


def _reader(lines: Sequence[str], at: int, delimiter: str, escape: str | None = None) -> Any:
    remaining = map(lines.__getitem__, range(at, len(lines)))
    return csv.reader(remaining, delimiter=delimiter, escapechar=escape, skipinitialspace=True, strict=True)


def _with_backslashes(lines: Sequence[str], at: int, cutter: LineCutter) -> tuple[int, list[str]] | None:
    """Spark and R write a quote inside a field as `\\"`."""
    reader = _reader(lines, at, cutter.delimiter, "\\")
    try:
        cells = next(reader)
    except csv.Error:
        return None
    taken = lines[at : at + reader.line_num]
    is_escaped = any('\\"' in line for line in taken)
    return (len(taken), cells) if is_escaped and _is_sound(cells, taken, cutter) else None


def _is_sound(cells: Sequence[str], lines: Sequence[str], cutter: LineCutter) -> bool:
    """False also if two stray quotes have swallowed rows. The lines between them then look like the first."""
    if not cutter.fits(cells):
        return False
    if len(lines) == 1 or lines[-1].count(cutter.delimiter) < len(cells) - 1:
        return True
    before, _, after = lines[0].rpartition('"')
    first, *others = (
        next(csv.reader([line.rstrip("\n")], delimiter=cutter.delimiter), [])
        for line in (before + after, *lines[1:-1], lines[-1].replace('"', "", 1))
    )
    if not (cutter.fits(first) and cutter.fits(others[-1])):
        return True
    spanning = next((at for at, cell in enumerate(cells) if "\n" in cell), None)
    is_alike = all(
        _shape(one) == _shape(other)
        for at, (one, other) in enumerate(zip(first, others[-1], strict=False))
        if at != spanning and one and other
    )
    return not (is_alike or (len(others) > 1 and cutter.fits(others[0]) and not _has_clauses(others[0])))


def _shape(cell: str) -> tuple[bool, bool]:
    """Whether a cell is a number or a time, and whether it starts as a clause does after its comma."""
    return bool(_FIGURES.fullmatch(cell)), cell[0] == " "


def _has_clauses(cells: Sequence[str]) -> bool:
    return any(cell.startswith(" ") for cell in cells)
