"""CSV that is safe to open in a spreadsheet, and the way back from it.

A spreadsheet runs a cell that starts with `=`, `+`, `-` or `@` as a formula, quoted or not. Such text is
written behind an apostrophe. Text that already has apostrophes before such a sign gets one more, so that
taking one away always gives the original. The same goes for what follows a `;`, a tab or a line break
inside a text, since a spreadsheet that is set to split there starts a new cell.
"""

import polars as pl

_CELL_START = r"(^|[;\t\r\n])"
_FORMULA = r"""('*[\p{Zs}"]*[=+\-@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])"""
_CONTROL = r"('*[\t\r\n])"
_NEGATIVE_NUMBER = r"^-[0-9]+(?:\.[0-9]+)?$"


def to_csv(table: pl.DataFrame) -> str:
    """Text stays text, in the header too, and numbers stay numbers."""
    columns = [
        _guarded(column.cast(pl.String)) if column.dtype in (pl.String, pl.Categorical, pl.Enum) else column
        for column in table
    ]
    names = _guarded(pl.Series(table.columns, dtype=pl.String))
    return pl.DataFrame(dict(zip(names, columns, strict=True))).write_csv()


def to_csv_file(table: pl.DataFrame) -> bytes:
    """Excel needs the mark in order to read UTF-8."""
    return (text := to_csv(table)).encode("ascii" if text.isascii() else "utf-8-sig")


def unguarded(cells: pl.Series) -> pl.Series:
    """The text that `to_csv` was given, from the cells that it wrote."""
    if not cells.str.contains("'", literal=True).any():
        return cells
    return cells.str.replace_all(f"{_CELL_START}'{_FORMULA}", "${1}${2}").str.replace(f"^'{_CONTROL}", "${1}")


def _guarded(cells: pl.Series) -> pl.Series:
    guarded = cells.str.replace(f"^{_CONTROL}", "'${1}").str.replace_all(_CELL_START + _FORMULA, "${1}'${2}")
    return cells.zip_with(cells.str.contains(_NEGATIVE_NUMBER).fill_null(False), guarded)
