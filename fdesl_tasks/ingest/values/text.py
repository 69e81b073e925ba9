"""Ids and names, which stay text whatever they look like."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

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
    return _spelled_codes(np.flatnonzero(np.bincount(_codes(coded))), coded)


def _codes(coded: pl.Series) -> NDArray[np.intp]:
    """Those of the cells that are not null."""
    return (coded.drop_nulls() if coded.has_nulls() else coded).to_physical().to_numpy().astype(np.intp)


def _spelled_codes(codes: NDArray[np.intp], like: pl.Series) -> pl.Series:
    return pl.Series(codes.astype(np.uint32)).cat.to(like.dtype).cast(pl.String)


def numbered(coded: pl.Series, *, by_name: bool = False) -> tuple[pl.Series, NDArray[np.int32]]:
    """The different names in a categorical column, and each cell's place among them, which is -1 for null."""
    codes = _codes(coded)
    counts = np.bincount(codes)
    spelled = _spelled_codes(used := np.flatnonzero(counts), coded)
    if by_name:
        order = spelled.arg_sort().to_numpy()
        spelled, used = spelled.gather(order), used[order]
    by_code = np.empty(len(counts), np.int32)
    by_code[used] = np.arange(len(used))
    if not coded.has_nulls():
        return spelled, by_code.take(codes)
    places = np.full(len(coded), -1, np.int32)
    places[coded.is_not_null().to_numpy()] = by_code.take(codes)
    return spelled, places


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
        (left, left_of), (right, right_of) = numbered(first), numbered(second)
        if 0 < len(left) * len(right) < len(first):
            ends = right.to_list()
            pairs = pl.Series([f"{a}{separator}{b}" for a in left for b in ends], dtype=pl.Categorical)
            places = pl.Series((left_of * len(right) + right_of).view(np.uint32))
            if first.has_nulls() or second.has_nulls():
                places = places.set(first.is_null() | second.is_null(), None)
            return pairs.gather(places)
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
