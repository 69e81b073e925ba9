"""What a health rule or a check finds."""

from dataclasses import dataclass
from datetime import date

from fdesl_tasks.common.text import sentence


@dataclass(frozen=True)
class Problem:
    """Something that a person should know."""

    cause: str
    """Its kind and the day on which it began, so that every night of one outage gives the same cause."""
    day: date | None
    title: str
    """For an alert's subject, so it holds none of a user's text."""
    reasons: tuple[str, ...]
    command: str | None = None
    lead: str = ""
    """What a list shows before the reasons, where there is no title."""
    alert_on: date | None = None
    """The night that sends it as an alert. None if it is only listed."""
    is_notice: bool = False
    """It calls for no action, so it is sent and not listed."""
    headline: str | None = None
    """What to say above the list, if this is the latest problem that has one."""

    @property
    def detail(self) -> str:
        return " ".join(map(sentence, self.reasons))
