"""The ledger's entries for a day's label files."""

from datetime import date

from pydantic import Field

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.ingest.landing import Fingerprints

# What stands for the listing of labels that have no files.
DERIVED, EXPIRED, DELETED = "derived", "expired", "deleted"


class Withdrawal(Frozen):
    """Labels whose files were deleted."""

    copy_id: str
    """The stored copy, which no longer counts, and is kept in case the deletion was a mistake."""
    learnt_by: str | None
    """The version that was live then, if it had learnt from them."""


class LabelCheck(Frozen):
    """What came of holding a day's label files against the rows that they cover."""

    night: date
    rows: str
    """A fingerprint of those rows. Once they change, the files are read again."""
    warnings: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    """The warnings that need a person: some labels reach no row, and they were meant to."""


class LabelSet(Frozen):
    """The label files of one day, as last read."""

    seen: Fingerprints
    reading: str
    """A fingerprint of the settings that they were read with."""
    copy_id: str | None
    counts_from: date
    """The first processed day that could learn from them."""
    covers: tuple[date, date]
    problem: str | None = None
    """Why the files now there cannot be used. An earlier good copy stands."""
    problem_since: date | None = None
    faulty: tuple[str, ...] = ()
    """The files that `problem` names."""
    withdrawn: Withdrawal | None = None
    renamed: dict[str, str] = Field(default_factory=dict)
    """The classes that corrections of these files have given another name."""
    check: LabelCheck | None = None
    unit: str | None = None
    """Of a number, and empty if the files name none. None for classes."""
