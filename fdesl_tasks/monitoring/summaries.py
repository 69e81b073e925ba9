"""What status and pages say of a stream's past: which model scored which days, and its last change."""

from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby, takewhile

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.common.text import sentence
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.monitoring.rules.models import unfit_live_model
from fdesl_tasks.registry.forecasts import Forecast
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.storage import Store
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.switch_off import forecast_of


class ScoredSpan(Frozen):
    """Days in a row, among those with scores, that one version scored."""

    version: str
    first: date
    last: date
    withdrawn: bool
    """The version has been rolled back since."""


def scored_spans(ledger: Ledger) -> tuple[ScoredSpan, ...]:
    """The latest first."""
    scored = [(day, e.scores.version) for day, e in ledger.days.items() if e.scores and not e.scores.pruned]
    withdrawn = {move.version for move in ledger.history} - set(ledger.lineage)
    spans = ((version, [day for day, _ in days]) for version, days in groupby(scored, lambda each: each[1]))
    return tuple(
        ScoredSpan(version=version, first=days[0], last=days[-1], withdrawn=version in withdrawn)
        for version, days in spans
    )[::-1]


def rescore_offer(stream: Stream, ledger: Ledger) -> tuple[str, str] | None:
    """What to say, and the command, while the latest scores are not those of the live model."""
    spans = scored_spans(ledger)
    if not spans or spans[0].version == ledger.live:
        return None
    behind = [spans[0]]
    for span in spans[1:]:
        if not span.withdrawn:
            break
        behind.append(span)
    told = "; ".join(f"{_days(span)} by {span.version}" for span in behind[:3][::-1])
    more = f", and {len(behind) - 3} earlier spans by other withdrawn versions" if behind[3:] else ""
    first, last = behind[-1].first, behind[0].last
    days = f"--day {first}" if first == last else f"--from {first} --to {last}"
    words = f"The latest scores are not the live model's: {told}{more}."
    if any(unfit_live_model(stream, ledger, last)):
        words += " Its own would be poor or none, since it lacks their features."
    return words, f"fdesl rescore {stream.name} {days}"


def _days(span: ScoredSpan) -> str:
    return str(span.first) if span.first == span.last else f"{span.first} to {span.last}"


class FeatureChange(Frozen):
    overlap: tuple[date, ...]
    ended: date | None
    """The day on which the old features were found gone. None if they have not been."""
    reasons: tuple[str, ...]
    """What happened, in order, with the last answer on switching off, and whether it held."""
    switch_off: str | None
    """That answer alone."""
    command: str | None

    @property
    def headline(self) -> str:
        if self.ended:
            return f"The features changed on {self.ended}."
        return f"New features came on {self.overlap[0]}, beside the old ones."


def last_change(store: Store, ledger: Ledger) -> FeatureChange | None:
    """None before the first change, and while the last day is itself in an overlap."""
    accepted = {day: found.change for day, found in ledger.accepted().items()}
    changing = [day for day, verdict in accepted.items() if verdict in {Verdict.EVOLVING, Verdict.EVOLVED}]
    last = next((day for day in changing if accepted[day] == Verdict.EVOLVING), None)
    if last is None or last == next(iter(accepted)):
        return None
    earlier = (day for day in accepted if day <= last and accepted[day] != Verdict.DEGRADED)
    overlap = tuple(takewhile(lambda day: accepted[day] == Verdict.EVOLVING, earlier))[::-1]
    ends = [day for day in changing if day > last][::-1]
    events = [
        (day, sentence(entry.reasons[0]))
        for day in (overlap[0], *ends)
        if (entry := ledger.days[day]).reasons and entry.verdict != Verdict.REJECTED
    ]
    if said := forecast_of(store, ledger, last):
        events.append((last, f"Can the old hardware be switched off yet? {said.answer} {said.reasons[0]}"))
    found = ledger.days[ends[0]].measured if ends else None
    if (
        found
        and isinstance(said, Forecast)
        and found.interval[1] < said.quality.on_scale_of(found).interval[0]
    ):
        shown = f"an {found.measure} of {found.show_with_interval()}"
        events.append((ends[0], f"That forecast was wrong. The day's labels show {shown}."))
    return FeatureChange(
        overlap=overlap,
        ended=ends[-1] if ends else None,
        reasons=tuple(f"{day}: {words}" for day, words in sorted(events, key=lambda event: event[0])),
        switch_off=said.answer if said else None,
        command=said.command if said else None,
    )


@dataclass(frozen=True)
class HistoryLine:
    at: datetime | None
    day: date | None
    action: str
    version: str | None
    reason: str
    is_move: bool = True


def events(ledger: Ledger) -> list[HistoryLine]:
    """The moves of the live model and, in their places among them, the candidates that made none."""
    moves = ledger.history
    lines = [(at, 1, HistoryLine(m.at, m.day, m.action, m.version, m.reason)) for at, m in enumerate(moves)]
    for day, found in sorted(ledger.accepted().items()):
        if (one := found.attempt) and one.outcome != "promoted":
            later = (at for at, m in enumerate(moves) if m.version == one.version or (m.day or day) > day)
            place = next(later, len(moves)) if one.moves is None else one.moves
            when = one.approval.at if one.approval else None
            lines.append(
                (place, 0, HistoryLine(when, day, one.fate, one.version, " ".join(one.reasons), False))
            )
    return [line for *_, line in sorted(lines, key=lambda each: each[:2])]
