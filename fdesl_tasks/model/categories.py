"""Turns a word of a categorical column into the float32 that stands for it in rows and in ONNX inputs.

The code follows from the word alone. So every day, shard and model version agrees on it without a shared
table, and a word that nobody has seen before needs no special case. A code is its own code.
"""

import re
import unicodedata
import zlib

CODES = 2**23
"""Every code has at most seven digits, and float32 holds all such whole numbers."""
RULE = (
    "Trim the word, put it in lower case and in Unicode form NFC. An empty one is NaN. "
    "A whole number of up to 7 digits, such as 12 or 12.0, is that number. "
    f"Any other word is the CRC-32 of its UTF-8 bytes, modulo {CODES}."
)

_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,7}(\.0*)?")


def word_code(cell: object) -> float:
    """Applies `RULE` to a cell that is not null."""
    if not isinstance(cell, str | bool) and hasattr(cell, "is_integer") and cell.is_integer():
        cell = int(cell)  # type: ignore[call-overload]
    word = unicodedata.normalize("NFC", str(cell).strip().lower())
    if not word:
        return float("nan")
    if _WHOLE_NUMBER.fullmatch(word):
        return float(word)
    return float(zlib.crc32(word.encode(errors="replace")) % CODES)
