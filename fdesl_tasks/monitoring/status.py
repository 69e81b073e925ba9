"""A stream's state in plain records."""

from collections.abc import Collection
from datetime import date

from pydantic import Field, SkipValidation, computed_field

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.labels.requests import OpenRequest, open_request
from fdesl_tasks.model.quality import ClassIntervals, NamedFigures, Quality, Weight
from fdesl_tasks.monitoring.change_costs import ChangeCost, change_costs
from fdesl_tasks.monitoring.digests import shown_card
from fdesl_tasks.monitoring.progress import RolloutProgress, rollout_progress
from fdesl_tasks.monitoring.rules import find_problems
from fdesl_tasks.monitoring.rules.trust import doubts
from fdesl_tasks.monitoring.summaries import FeatureChange, ScoredSpan, last_change, scored_spans
from fdesl_tasks.registry.entries import Attempt, Counts, Day, Failure, Method, Move, Waiting
from fdesl_tasks.registry.forecasts import Answer, Forecast
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.publishing import flags
from fdesl_tasks.stream import Stream


class DayStatus(Frozen):
    day: date
    verdict: Verdict
    reasons: tuple[str, ...]
    warnings: tuple[str, ...]
    trained: Method | None
    candidate: Attempt | None
    model_version: str | None
    device: str | None
    flags: tuple[str, ...]
    counts: Counts
    drift: float | None
    estimated_accuracy: float | None
    accuracy: float | None
    estimated_error: float | None
    """A number has this and the next four in place of the accuracies, and `interval` is this one's."""
    error: float | None
    bias: float | None
    guessing_error: float | None
    unit: str | None
    labelled_rows: int
    asked_rows: int
    """Of the labelled rows, those that a request chose."""
    interval: tuple[float, float] | None
    measured_interval: tuple[float, float] | None
    """That of `accuracy` or `error`."""
    doubts: tuple[str, ...]
    estimated_balanced_accuracy: float | None
    estimated_per_class: NamedFigures
    balanced_accuracy: float | None
    per_class: NamedFigures
    sensor_faults: tuple[SensorFault, ...]
    failure: Failure | None = None
    estimate: SkipValidation[Quality | None] = Field(exclude=True)
    measured: SkipValidation[Quality | None] = Field(exclude=True)
    """Pages read these two. The fields above spell them out for `fdesl status --json`."""

    @property
    def quality(self) -> Quality | None:
        """The day's figure: by its labels, once it has any."""
        return self.measured or self.estimate

    @computed_field  # type: ignore[prop-decorator]
    @property
    def class_intervals(self) -> dict[str, ClassIntervals]:
        return self.measured.class_intervals if self.measured else {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def estimated_class_intervals(self) -> dict[str, ClassIntervals]:
        return self.estimate.class_intervals if self.estimate else {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def weakest_class(self) -> str | None:
        return self.quality.weakest if self.quality else None

    @property
    def word(self) -> str:
        """What the day is shown as: a run that broke outweighs the verdict."""
        return "failed" if self.failure else self.verdict


class AttentionItem(Frozen):
    """Something that needs a person."""

    day: date | None
    problem: str
    command: str | None = None
    headline: str | None = None


class Status(Frozen):
    stream: str
    live_model: str | None
    pinned: bool
    attention: tuple[AttentionItem, ...]
    days: tuple[DayStatus, ...]
    history: tuple[Move, ...]
    forecast: Forecast | None = None
    rollout: RolloutProgress | None = None
    request: OpenRequest | None = None
    failures: dict[date, Failure]
    """Also of days that broke before their verdict, and so are not among `days`."""
    scored_by: tuple[ScoredSpan, ...]
    waiting: Waiting | None
    last_change: FeatureChange | None
    changes: tuple[ChangeCost, ...]
    reliance: tuple[Weight, ...]
    reliance_before: tuple[Weight, ...]


def status(stream: Stream, ledger: Ledger, forecast: Answer | None = None) -> Status:
    card = shown_card(stream.store, ledger.live)
    return Status(
        stream=stream.name,
        live_model=ledger.live,
        pinned=ledger.pinned,
        attention=attention_items(stream, ledger),
        days=tuple(day_status(day, entry, ledger.failures.get(day)) for day, entry in ledger.days.items()),
        history=ledger.history,
        forecast=forecast if isinstance(forecast, Forecast) else None,
        rollout=rollout_progress(stream, ledger),
        request=open_request(stream, ledger),
        failures=ledger.failures,
        scored_by=scored_spans(ledger),
        waiting=ledger.waiting,
        last_change=None if stream.kind.turns_over else last_change(stream.store, ledger),
        changes=() if stream.kind.turns_over else change_costs(ledger),
        reliance=card.reliance if card else (),
        reliance_before=card.reliance_before if card else (),
    )


def night_status(ledger: Ledger, day: date) -> DayStatus:
    """Of any of `nights`. One that broke before its verdict has only its failure."""
    return day_status(day, ledger.days.get(day) or Day(verdict=Verdict.NO_DATA), ledger.failures.get(day))


def nights(ledger: Ledger) -> list[date]:
    """The days that have a verdict or a failure, in order."""
    return sorted({*ledger.days, *ledger.failures})


def day_status(day: date, entry: Day, failure: Failure | None = None) -> DayStatus:
    accepted, scores, grade = entry.accepted, entry.scores, entry.grade
    attempt = accepted.attempt if accepted else None
    estimate, measured = scores.quality if scores else None, entry.measured
    errors, by_labels = (found.errors if found else None for found in (estimate, measured))
    return DayStatus(
        day=day,
        verdict=entry.verdict,
        reasons=entry.reasons,
        warnings=entry.warnings,
        trained=attempt.method if attempt else None,
        candidate=attempt,
        model_version=scores.version if scores else None,
        device=scores.device if scores else None,
        flags=flags(entry) or (("stale",) if entry.stale else ()),
        counts=entry.counts,
        drift=accepted.drift.size if accepted and accepted.drift else None,
        estimated_accuracy=estimate.accuracy if estimate else None,
        accuracy=measured.accuracy if measured else None,
        estimated_error=errors.error if errors else None,
        error=by_labels.error if by_labels else None,
        bias=by_labels.bias if by_labels else None,
        guessing_error=known.guessing if (known := by_labels or errors) else None,
        unit=errors.unit if errors else None,
        labelled_rows=grade.labelled if grade else 0,
        asked_rows=grade.asked if grade else 0,
        interval=errors.interval if errors else estimate.interval if estimate else None,
        measured_interval=by_labels.interval if by_labels else measured.interval if measured else None,
        doubts=doubts(entry),
        estimated_balanced_accuracy=estimate.balanced if estimate else None,
        estimated_per_class=estimate.named_figures if estimate else {},
        balanced_accuracy=measured.balanced if measured else None,
        per_class=measured.named_figures if measured else {},
        sensor_faults=accepted.faults if accepted else (),
        failure=failure,
        estimate=estimate,
        measured=measured,
    )


def attention_items(
    stream: Stream, ledger: Ledger, running: Collection[date] = ()
) -> tuple[AttentionItem, ...]:
    """A day that is still `running` is bound to be unfinished."""
    expected = {f"unfinished:{day}" for day in running}
    return tuple(
        AttentionItem(
            day=problem.day,
            problem=f"{problem.lead} {problem.detail}".strip(),
            command=problem.command,
            headline=problem.headline,
        )
        for problem in find_problems(stream, ledger)
        if not (problem.is_notice or problem.cause in expected)
    )


def gauges(ledger: Ledger, day: date) -> dict[str, float]:
    """A night's metrics for Airflow, without those that it lacks. Those by labels are the latest."""
    entry = ledger.days[day]
    tonight = day_status(day, entry)
    graded = next(
        (day_status(past, found) for past, found in reversed(ledger.days.items()) if found.measured), tonight
    )
    figures = {
        "rows": tonight.counts.rows,
        "quarantined": tonight.counts.quarantined,
        "blind_rows": entry.scores.blind_rows if entry.scores else None,
        "drift": tonight.drift,
        "estimated_accuracy": tonight.estimated_accuracy,
        "accuracy": graded.accuracy,
        "estimated_error": tonight.estimated_error,
        "error": graded.error,
        "bias": graded.bias,
        **{f"verdict.{verdict}": int(verdict == entry.verdict) for verdict in Verdict},
    }
    return {name: figure for name, figure in figures.items() if figure is not None}
