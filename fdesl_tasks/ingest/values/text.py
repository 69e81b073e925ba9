"""Ids and names, which stay text whatever they look like."""

from collections.abc import Callable

import numpy as np
import polars as pl

_PADDING = " \t\r\n\x00"
_INVISIBLE = "[\u00ad\u200b\u200e\u200f\u2060\ufeff]"
_DAMAGED = r"[\p{Cc}\x{FFFD}]"
_LONGEST_NAME = 1024
_FEW_ROWS = 100
"""Below this, finding the distinct names costs more than it saves."""
_PLAIN_NAME = r"^[!-~]{1,128}$"
_WHOLE_NUMBER = r"^(-?[0-9]+(?:[.,]0+)?|-?[0-9](?:[.,][0-9]+)?[eE]\+0[0-9])$"
_PLACEHOLDER = r"^(?:NaN|nan|-?inf|-?Infinity|null|NULL|<NA>|(?i:#?n/a)|#[A-Z/0]+[!?])$"
_SPREADSHEET_NUMBER = r"^\d[.,]\d+[eE]\+\d+$|^\d[eE]\+\d+$"
_PYTHON_BYTES = "^b['\u2018\u2019](.+)['\u2018\u2019]$"
_GROUPED_HEX = r"^(?:[0-9a-fA-F]{2}[ :-]){7,}[0-9a-fA-F]{2}$|^(?:[0-9a-fA-F]{4}[ :-]){3,}[0-9a-fA-F]{4}$"

NAME_FAULT = "holds control characters or damaged text, or is too long"


def as_text(cells: pl.Series) -> pl.Series:
    """Typed cells as they would be written, with whole numbers as `1` and never `1.0`."""
    if cells.dtype == pl.String:
        return cells
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration):
        return pl.Series(cells.name, [_spelled(cell) for cell in cells.to_list()], pl.String)
    return cells.cast(pl.String)


def _spelled(cell: object) -> str | None:
    if isinstance(cell, bytes):
        text = cell.decode(errors="replace")
        return text if text.isprintable() and "\ufffd" not in text else cell.hex().upper()
    return None if cell is None else str(cell)


def distinct(coded: pl.Series) -> pl.Series:
    """The different names in a categorical column, in the order of their codes."""
    used = np.flatnonzero(np.bincount(coded.drop_nulls().to_physical().to_numpy()))
    return pl.Series(used, dtype=pl.UInt32).cat.to(coded.dtype).cast(pl.String)


def by_distinct(cells: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Reads each distinct name once. A day's millions of reads hold only a few thousand."""
    if len(cells) < _FEW_ROWS:
        return read(as_text(cells)).cast(pl.Categorical)
    coded = cells if cells.dtype == pl.Categorical else as_text(cells).cast(pl.Categorical)
    spelled = distinct(coded)
    names = read(spelled)
    return coded if names.equals(spelled) else names.cast(pl.Categorical).gather(_places(coded, spelled))


def joined(first: pl.Series, separator: str, second: pl.Series) -> pl.Series:
    """Joins two categorical columns. Where they have few names, each pair is spelled only once."""
    if len(first) >= _FEW_ROWS:
        left, right = distinct(first), distinct(second)
        if 0 < len(left) * len(right) < len(first):
            pairs = pl.Series([f"{a}{separator}{b}" for a in left for b in right], dtype=pl.Categorical)
            return pairs.gather(_places(first, left) * len(right) + _places(second, right))
    return pl.select(pl.concat_str(first, second, separator=separator).cast(pl.Categorical)).to_series()


def _places(coded: pl.Series, spelled: pl.Series) -> pl.Series:
    """Each cell's place among the distinct names."""
    codes = spelled.cast(coded.dtype).to_physical().to_numpy()
    by_code = np.zeros(codes.max(initial=0) + 1, np.uint32)
    by_code[codes] = np.arange(len(codes))
    return pl.Series(by_code).gather(coded.to_physical())


def names(cells: pl.Series) -> pl.Series:
    """Text without its padding and its invisible characters, and with accents and spaces in one form."""
    if (spelled := as_text(cells)).str.contains(_PLAIN_NAME).all():
        return spelled
    name = (
        pl.first()
        .str.replace_all(r"\p{Zs}", " ")
        .str.replace_all(_INVISIBLE, "")
        .str.strip_chars(_PADDING)
        .str.normalize("NFC")
    )
    sound = name.str.len_bytes().is_between(1, _LONGEST_NAME) & ~name.str.contains(_DAMAGED)
    return spelled.to_frame().select(pl.when(sound).then(name)).to_series()


def whole_names(cells: pl.Series) -> pl.Series:
    """Names that are often numbers, such as ports, where `1.0` and `1E+00` are a spreadsheet's `1`."""
    spelled = names(cells)
    if spelled.str.contains("^[0-9]+$").all():
        return spelled
    digits = spelled.str.normalize("NFKC").str.extract(_WHOLE_NUMBER)
    whole = as_text(digits.str.replace(",", ".").cast(pl.Float64, strict=False))
    return digits.zip_with(digits.str.contains("^-?[0-9]+$").fill_null(True), whole).fill_null(spelled)


def without_placeholders(names: pl.Series) -> pl.Series:
    """Drops what programs write where they have no value. `NA` and `none` can be real names, and stay."""
    is_placeholder = names.str.contains(_PLACEHOLDER).fill_null(False)
    return names.set(is_placeholder, None) if is_placeholder.any() else names


def epcs(cells: pl.Series) -> pl.Series:
    """Hexadecimal tag ids in upper case and without wrapping. Any other id stays as it is."""
    if (spelled := as_text(cells)).str.contains(r"^[0-9A-F]{1,256}$").all():
        return spelled
    epc = pl.first()
    bare = names(cells).str.replace(_PYTHON_BYTES, "${1}").str.replace(r"^0x([0-9a-fA-F]+)$", "${1}")
    return pl.Series(
        bare.to_frame().select(
            pl.when(epc.str.contains(r"^[0-9a-fA-F]+$") | epc.str.contains(_GROUPED_HEX))
            .then(epc.str.replace_all("[ :-]", "").str.to_uppercase())
            .when(~epc.str.contains(_SPREADSHEET_NUMBER))
            .then(epc)
        )
    )
