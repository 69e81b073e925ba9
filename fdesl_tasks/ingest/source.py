"""One file while it is read: its limits, what has been assumed about it, and how to complain about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

import polars as pl

from fdesl_tasks.common.text import abbreviate, printable
from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.names import LandedFile

# These lie well above real use, so that a runaway file is refused before it fills the memory.
MAX_LINE_BYTES = 16 * 2**20
"""The longest line, quoted field or JSON record."""
MAX_COLUMNS = 50_000
"""Also of the different keys in JSON, and of the sensors or antennas that a file's lines name."""
MAX_CLASSES = 1_000
MAX_TITLE_LINES = 200
"""How far down a header is looked for."""
MAX_EXPANSION = 500
"""How many times its own size a compressed file may grow to, once it has passed `EXPANSION_FREE_BYTES`."""
EXPANSION_FREE_BYTES = 64 * 2**20
EXPANSION_FREE_CELLS = 10_000_000
"""Past this, a table that is held whole may have `MAX_EXPANSION` cells for each one that is filled."""

SHOWN_CHARACTERS = 80


def quoted(value: str) -> str:
    """A value from a file, cut short for a message."""
    return f"'{value[:SHOWN_CHARACTERS]}{'...' if len(value) > SHOWN_CHARACTERS else ''}'"


@dataclass
class InputFile:
    file: LandedFile
    settings: InputSettings
    day: date | None = None
    assumed: dict[str, str] = field(default_factory=dict)
    """Topic to choice, for `fdesl inspect`."""
    warnings: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    """The name of the column that plays each role."""
    title: str = ""
    """The text above a header."""
    units: dict[str, str] = field(default_factory=dict)
    """By a column's name, what the line below the header says of it."""
    cell_units: dict[str, str] = field(default_factory=dict)
    """By a feature's name, the unit that stands beside its readings."""
    constants: dict[str, str | None] = field(default_factory=dict)
    """The roles that no column plays but a partition does, with their values."""
    delimiter: str | None = None
    has_typed_numbers: bool = False
    """Whether the format's own numbers have a point, whatever its text has."""
    is_melted: bool = False
    """Whether the present chunk has a line for each reading, though the file has one for each row."""
    joined_text: bytes | None = None
    """For files that are read together: their rows, below `joined_header` lines."""
    joined_names: Sequence[str] = ()
    """Those files, if they hold one record each and so count as one file."""
    joined_header: int = 0

    @property
    def names(self) -> Sequence[str]:
        return self.joined_names or [self.file.name]

    @property
    def is_bundle(self) -> bool:
        """Whether it stands for several files, each of which must come out as if it were read alone."""
        return False

    def weigh_whole_file(self) -> None:
        """To be called before a choice that rests on several rows. It has a bundle's files read alone."""

    def places(self, lines: pl.Series) -> tuple[pl.Series, pl.Series]:
        """For each line that was read, its file's place in `names` and its number within that file."""
        if not self.joined_names:
            return pl.zeros(len(lines), pl.UInt32, eager=True), lines
        files = (lines.cast(pl.Int64) - self.joined_header - 1).clip(0).cast(pl.UInt32)
        return files, lines.clip(None, self.joined_header + 1)

    def refusal(self, cause: str, line: int | None = None) -> InputError:
        place = abbreviate(self.names, 1)
        if line is not None:
            files, lines = self.places(pl.Series([line]))
            place = f"{self.names[files[0]]}, line {lines[0]}"
        return InputError(printable(f"{place}: {cause}"))

    def truncated(self, sign: str, line: int | None = None) -> InputError:
        return self.refusal(f"{sign}, so the file looks truncated. Deliver it again.", line)

    def too_long(self, line: int) -> InputError:
        return self.refusal(f"the record is longer than the limit of {MAX_LINE_BYTES // 2**20} MB.", line)

    def check_size(self, size: int) -> None:
        if size > (limit := self.settings.max_file_gb) * 1e9:
            raise self.refusal(
                f"holds more than the limit of {limit:g} GB. Split it, or raise `max_file_gb`."
            )

    def check_expansion(self, size: int) -> None:
        self.check_size(size)
        if size > max(EXPANSION_FREE_BYTES, MAX_EXPANSION * self.file.path.stat().st_size):
            cause = f"decompresses to over {MAX_EXPANSION} times its size, which is the limit."
            raise self.refusal(f"{cause} If that is right, deliver it uncompressed.")

    def check_table(self, rows: int, columns: int, filled: int) -> None:
        if rows * columns > max(EXPANSION_FREE_CELLS, MAX_EXPANSION * filled):
            raise self.refusal(
                f"{rows:,} rows of {columns:,} columns with under one cell in {MAX_EXPANSION} filled are "
                "past the limit of a table that is held whole. Check that no ids name the columns. If none "
                "do, land it in a stream, with one reading to a line."
            )

    def warn(self, warning: str) -> None:
        if (worded := printable(f"{abbreviate(self.names, 1)}: {warning}")) not in self.warnings:
            self.warnings.append(worded)

    def warn_of_columns(self, warning: str) -> None:
        """A warning that holds for all files with these columns and partitions, whatever their rows."""
        self.warn(warning)
