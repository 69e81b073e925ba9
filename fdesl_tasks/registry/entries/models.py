"""The ledger's entries for a night's candidate, and for a change of the live model."""

from datetime import date, datetime
from typing import Literal

from fdesl_tasks.common.frozen import Frozen

Method = Literal["edm", "supervised", "refine"]


class Approval(Frozen):
    """A person's answer to whether a candidate that passed the gate should go live."""

    granted: bool
    by: str
    at: datetime

    @property
    def words(self) -> str:
        return f"{self.by} {'approved' if self.granted else 'declined'} it at {self.at:%Y-%m-%d %H:%M %Z}."


class Attempt(Frozen):
    """A night's training, and what became of its candidate."""

    version: str
    method: Method
    outcome: Literal["promoted", "refused", "held", "beside"]
    """A pilot's model that passes scores `beside` the live one."""
    reasons: tuple[str, ...]
    parent: str | None
    current_rows: int
    """The size of the current stage that it had."""
    optional: bool = False
    """The live model could have stayed, so a refusal is no news."""
    for_pilot: bool = False
    approval: Approval | None = None
    moves: int | None = None
    """How many the history had by then."""

    @property
    def fate(self) -> str:
        """Its outcome, with a person's refusal told apart from the gate's."""
        return "declined" if self.approval and not self.approval.granted else self.outcome


class Waiting(Frozen):
    """A run that has stopped before its verdict, to ask for the approval of its candidate."""

    day: date
    run: str
    attempt: Attempt
    until: datetime


class Move(Frozen):
    """One change of the live model or of its pin."""

    at: datetime
    day: date | None
    """The day being processed, or None for a person's command."""
    action: Literal["promote", "rollback", "pin", "unpin", "revert", "recall"]
    version: str | None
    reason: str
