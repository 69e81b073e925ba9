"""What status and pages say of a stream's past: which model scored which days, and its last change."""

from datetime import date
from itertools import groupby, takewhile

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.common.text import sentence
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.monitoring.rules.models import unfit_live_model
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.storage import Store
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.switch_off import Answer, forecast_of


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
    forecast: Answer | None
    """The last of the overlap."""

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
    reasons = (
        f"{day}: {sentence(entry.reasons[0])}"
        for day in (overlap[0], *ends)
        if (entry := ledger.days[day]).reasons and entry.verdict != Verdict.REJECTED
    )
    return FeatureChange(
        overlap=overlap,
        ended=ends[-1] if ends else None,
        reasons=tuple(reasons),
        forecast=forecast_of(store, ledger, last),
    )
