"""Excel workbooks, whose sheets are written out as CSV and then read like any other."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.layouts import LayoutSet
from fdesl_tasks.ingest.source import MAX_TITLE_LINES, InputFile, quoted

_BLOCK_CHARACTERS = 2**20


def is_workbook(stream: BinaryIO) -> bool:
    is_zip = stream.read(4) == b"PK\x03\x04" and zipfile.is_zipfile(stream)
    try:
        return is_zip and "xl/workbook.xml" in zipfile.ZipFile(stream).namelist()
    except zipfile.BadZipFile:
        return False
    finally:
        stream.seek(0)


def workbook_blocks(source: InputFile, stream: BinaryIO, layouts: LayoutSet) -> Iterator[bytes]:
    from openpyxl import load_workbook

    source.assumed["format"], source.has_typed_numbers = "Excel workbook", True
    source.check_expansion(sum(member.file_size for member in zipfile.ZipFile(stream).infolist()))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which hold no values
            book = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        for row in _tables(source, book.worksheets, layouts):
            writer.writerow(row)
            if text.tell() > _BLOCK_CHARACTERS:
                yield text.getvalue().encode()
                text.truncate(text.seek(0))
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise source.refusal(f"is a damaged workbook ({error}). Deliver it again.") from None
    yield text.getvalue().encode()


def _tables(source: InputFile, sheets: Sequence[Any], layouts: LayoutSet) -> Iterator[list[str]]:
    """The sheets whose headers have the most roles, end to end. Without any roles, the fullest sheet."""
    heads = {sheet: list(islice(_rows(sheet), MAX_TITLE_LINES)) for sheet in sheets}
    heads = {sheet: head for sheet, head in heads.items() if any(head)}
    visible = [sheet for sheet in heads if sheet.sheet_state == "visible"]
    roles = {sheet: [len(layouts.roles_in(row)) for row in heads[sheet]] for sheet in visible}
    fullest = sorted(visible, key=lambda sheet: -sum(map(len, heads[sheet])))[:1]
    most = max(chain([0], *roles.values()))
    chosen = [sheet for sheet in visible if most in roles[sheet]] if most else fullest
    source.assumed["sheets"] = abbreviate([sheet.title for sheet in chosen])
    if others := [quoted(sheet.title) for sheet in heads if sheet not in chosen]:
        source.warn(f"its table is in {source.assumed['sheets']}, and {abbreviate(others)} is left out")
    for sheet in chosen:
        header = roles[sheet].index(most)
        width = len(heads[sheet][header]) if most else max(map(len, heads[sheet]))
        for row in islice(_rows(sheet), 0 if sheet is chosen[0] else header, None):
            yield row and row + [""] * (width - len(row))


def _rows(sheet: Any) -> Iterator[list[str]]:
    """Without the empty cells at their ends, and without line breaks, so that a line is a row."""
    sheet.reset_dimensions()  # which many programs state wrongly
    for row in sheet.iter_rows(values_only=True):
        cells = ["" if cell is None else " ".join(str(cell).splitlines()) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        yield cells
