"""What a night has to tell a person, from the ledger alone.

An alert's `cause` names the day on which its trouble began. So each night of one outage gives the same
cause, and the outbox sends it once.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import date
from itertools import takewhile
from typing import Literal

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.frozen import Frozen
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.monitoring.falls import standing_fall
from fdesl_tasks.monitoring.status import IMPAIRED, sentence
from fdesl_tasks.registry.ledger import Day, Ledger
from fdesl_tasks.text import printable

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


def alerts_of(stream: str, settings: StreamSettings, ledger: Ledger, day: date) -> list[Alert]:
    """Every cause that stands on a day, whether or not it is news."""
    if day not in ledger.days:
        return []
    night = _Night(stream, settings, ledger, day)
    return [*night.of_input(), *night.of_features(), *night.of_models(), *night.of_labels()]


def failure(stream: str, day: date, task: str, error: str, live: str | None) -> Alert:
    return Alert(
        stream=stream,
        day=day,
        level="alert",
        cause=FAILURE,
        title=f"the task {task} failed",
        detail=_plain([error]),
        live_model=live,
        command=f"fdesl check {stream} --day {day}",
    )


def _plain(sentences: Iterable[str]) -> str:
    text = printable(" ".join(sentences))
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"


class _Night:
    def __init__(self, stream: str, settings: StreamSettings, ledger: Ledger, day: date) -> None:
        self.stream, self.settings, self.ledger, self.day = stream, settings, ledger, day
        self.entry = ledger.days[day]
        self.rerun, self.status = f"fdesl run {stream} --day {day}", f"fdesl status {stream}"

    def of_input(self) -> Iterator[Alert]:
        entry = self.entry
        if days := self._spell(lambda past: past.verdict == Verdict.NO_DATA):
            if len(days) >= self.settings.alerts.missing_days:
                yield self._alert("no_data", days[-1], "no data by the deadline", entry.reasons, self.rerun)
        elif days := self._spell(lambda past: past.verdict == Verdict.REJECTED, among=_has_files):
            yield self._alert("rejected", days[-1], "the day is rejected", entry.reasons, self.rerun)
        elif not _is_degraded(entry) and (days := self._spell(_is_incomplete, among=_is_accepted)):
            title = "not all data came by the deadline"
            yield self._alert("incomplete", days[-1], title, entry.warnings, self.rerun)

    def of_features(self) -> Iterator[Alert]:
        reasons = self.entry.reasons
        if days := self._spell(_is_unscored, among=_is_accepted):
            lost = "None of the live model's features is left."
            yield self._alert("unscored", days[-1], "there are no scores", (lost, *reasons), self.status)
        elif days := self._spell(_is_degraded, among=_is_accepted):
            detail = reasons if self.entry.verdict == Verdict.DEGRADED else (IMPAIRED, *reasons)
            yield self._alert("degraded", days[-1], "the day is degraded", detail, self.status)
        elif self.settings.alerts.notices and not kind_of(self.settings).turns_over:
            days = self._spell(
                lambda past: past.verdict == Verdict.EVOLVING,
                among=lambda past: _is_accepted(past) and not _is_degraded(past),
            )
            if days:
                advice = "Keep the old hardware on until the forecast says that it can go."
                opened = self._alert(
                    "overlap", days[-1], "an overlap has begun", (*reasons, advice), self.status
                )
                yield opened.replace(level="notice")

    def of_models(self) -> Iterator[Alert]:
        history, accepted = f"fdesl history {self.stream}", self.entry.accepted
        days = self._spell(_is_refused, among=self._has_candidate)
        if days and accepted and (attempt := accepted.attempt) and attempt.version != self.ledger.live:
            detail = (f"{attempt.version} did not pass the gate.", *attempt.reasons)
            yield self._alert("refused", days[-1], "a candidate is refused", detail, history)
        if fall := standing_fall(self.ledger, self.settings):
            yield self._alert("accuracy", fall.first.day, "accuracy has fallen", [fall.words], history)

    def of_labels(self) -> Iterator[Alert]:
        """Files that are unusable day after day have one cause."""
        sets = [labels for own_day, labels in self.ledger.labels.items() if own_day < self.day]
        for place, labels in enumerate(sets):
            if labels.problem and labels.problem_since == self.day:
                spell = list(takewhile(lambda earlier: earlier.problem, reversed(sets[: place + 1])))
                since = spell[-1].problem_since or self.day
                yield self._alert("labels", since, "labels cannot be used", [labels.problem], self.status)
                return

    def _has_candidate(self, entry: Day) -> bool:
        """Where features turn over, EDM is tried as a matter of course, and may well lose."""
        attempt = entry.accepted.attempt if entry.accepted and _is_accepted(entry) else None
        return attempt is not None and not (kind_of(self.settings).turns_over and attempt.method == "edm")

    def _spell(self, holds: Callable[[Day], bool], among: Callable[[Day], bool] = bool) -> list[date]:
        """The days, from tonight backwards, for which something has held. Only those `among` count."""
        days = self.ledger.days
        if not among(self.entry):
            return []
        counted = (day for day in reversed(days) if day <= self.day and among(days[day]))
        return list(takewhile(lambda day: holds(days[day]), counted))

    def _alert(self, kind: str, since: date, title: str, detail: Iterable[str], command: str) -> Alert:
        return Alert(
            stream=self.stream,
            day=self.day,
            level="alert",
            cause=f"{kind}:{since}",
            title=title,
            detail=_plain(map(sentence, detail)),
            live_model=self.ledger.live,
            command=command,
        )


def _has_files(entry: Day) -> bool:
    return entry.verdict != Verdict.NO_DATA


def _is_accepted(entry: Day) -> bool:
    return entry.verdict not in {Verdict.NO_DATA, Verdict.REJECTED}


def _is_degraded(entry: Day) -> bool:
    return entry.verdict == Verdict.DEGRADED or bool(entry.scores and entry.scores.impaired)


def _is_incomplete(entry: Day) -> bool:
    return entry.accepted is not None and not entry.accepted.complete


def _is_unscored(entry: Day) -> bool:
    return entry.accepted is not None and entry.accepted.unscored == "no_survivors"


def _is_refused(entry: Day) -> bool:
    attempt = entry.accepted.attempt if entry.accepted else None
    return attempt is not None and attempt.outcome == "refused"
