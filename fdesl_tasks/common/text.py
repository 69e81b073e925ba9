"""Small helpers for the words that people read."""

import json
import math
import unicodedata
from collections.abc import Sequence


def printable(text: str) -> str:
    """Spells out control and direction characters, so that a name cannot steer a terminal or forge a line."""
    return "".join(
        char.encode("unicode_escape").decode() if unicodedata.category(char) in {"Cc", "Cf", "Cs"} else char
        for char in text
    )


def abbreviate(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many are left out."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sentence(reason: str) -> str:
    """A reason that ends in a list of names has no full stop of its own."""
    return reason if reason.endswith((".", "…")) else f"{reason}."


def encoding_of(data: bytes) -> str | None:
    """Unicode in the form that its first bytes show, or else UTF-8 or Windows-1252, if all bytes fit one."""
    if (marked := json.detect_encoding(data)) != "utf-8" or data.isascii():
        return marked
    from bs4 import UnicodeDammit

    # Any bytes are Latin-1, so the library never goes on to guess.
    found = UnicodeDammit(data, ["utf-8", "cp1252", "latin-1"]).original_encoding
    return None if found == "latin-1" else found


def quantity(number: float, unit: str = "", *, signed: bool = False) -> str:
    """To three significant digits, and without an exponent."""
    places = max(0, 2 - math.floor(math.log10(abs(number)))) if number and math.isfinite(number) else 0
    return f"{number:{'+' * signed},.{min(places, 12)}f} {unit}".rstrip()
