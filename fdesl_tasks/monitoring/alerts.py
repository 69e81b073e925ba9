"""The health rules' findings as messages. The outbox sends each `cause` once."""

from datetime import date
from typing import Literal

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.common.text import printable
from fdesl_tasks.monitoring.rules import find_problems
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.stream import Stream

FAILURE = "failure"
"""The cause of a task that broke. It lasts until a night ends well."""

_MOST_CHARACTERS = 1500


class Alert(Frozen):
    stream: str
    day: date
    level: Literal["alert", "notice"]
    cause: str
    title: str
    """Our own words. Only `detail` holds any of a user's text."""
    detail: str
    live_model: str | None
    command: str

    @property
    def subject(self) -> str:
        return f"fdesl {self.level}: {self.stream}, {self.day}: {self.title}"

    @property
    def lines(self) -> list[str]:
        return [self.detail, f"Live model: {self.live_model or 'none'}", f"Next: {self.command}"]

    @property
    def text(self) -> str:
        return "\n".join([self.subject, *self.lines])


def alerts_of(stream: Stream, ledger: Ledger, day: date) -> list[Alert]:
    """Every cause that a night raises, whether or not an earlier one has told of it."""
    return [
        Alert(
            stream=stream.name,
            day=day,
            level="notice" if problem.is_notice else "alert",
            cause=problem.cause,
            title=problem.title,
            detail=_plain(problem.detail),
            live_model=ledger.live,
            command=problem.command or f"fdesl status {stream.name}",
        )
        for problem in find_problems(stream, ledger, day)
        if problem.alert_on == day and day in ledger.days
    ]


def failure(stream: str, day: date, task: str, error: str, live: str | None) -> Alert:
    return Alert(
        stream=stream,
        day=day,
        level="alert",
        cause=FAILURE,
        title=f"the task {task} failed",
        detail=_plain(error),
        live_model=live,
        command=f"fdesl check {stream} --day {day}",
    )


def _plain(detail: str) -> str:
    text = printable(detail)
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
