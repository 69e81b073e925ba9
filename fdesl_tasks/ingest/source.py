"""One file while it is read: what has been assumed about it, and how to complain about it."""

from dataclasses import dataclass, field
from datetime import date

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest import limits
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.text import printable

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
    delimiter: str | None = None
    """None for formats whose numbers have one fixed spelling."""

    def refusal(self, cause: str, line: int | None = None) -> InputError:
        place = self.file.name if line is None else f"{self.file.name}, line {line}"
        return InputError(printable(f"{place}: {cause}"))

    def truncated(self, sign: str, line: int | None = None) -> InputError:
        return self.refusal(f"{sign}, so the file looks truncated. Deliver it again.", line)

    def too_long(self, line: int) -> InputError:
        return self.refusal(f"the record is longer than the limit of {limits.LINE_BYTES // 2**20} MB.", line)

    def check_size(self, size: int) -> None:
        if size > (limit := self.settings.max_file_gb) * 1e9:
            raise self.refusal(
                f"holds more than the limit of {limit:g} GB. Split it, or raise `max_file_gb`."
            )

    def warn(self, warning: str) -> None:
        if (worded := printable(f"{self.file.name}: {warning}")) not in self.warnings:
            self.warnings.append(worded)
