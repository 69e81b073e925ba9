"""A stream's state in plain records."""

from datetime import date

from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.frozen import Frozen
from fdesl_tasks.monitoring.forecast import Forecast
from fdesl_tasks.registry.ledger import Attempt, Counts, Day, Ledger, Method, Move
from fdesl_tasks.registry.publishing import flags

IMPAIRED = "The model that scored it relies on features that are silent."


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
    labelled_rows: int


class Concern(Frozen):
    """Something that needs a person."""

    day: date | None
    problem: str
    command: str | None = None


class Status(Frozen):
    stream: str
    live_model: str | None
    pinned: bool
    attention: tuple[Concern, ...]
    days: tuple[DayStatus, ...]
    history: tuple[Move, ...]
    forecast: Forecast | None = None


def status(stream: str, ledger: Ledger, forecast: Forecast | None = None) -> Status:
    return Status(
        stream=stream,
        live_model=ledger.live,
        pinned=ledger.pinned,
        attention=tuple(concerns(stream, ledger)),
        days=tuple(day_status(day, entry) for day, entry in ledger.days.items()),
        history=ledger.history,
        forecast=forecast,
    )


def day_status(day: date, entry: Day) -> DayStatus:
    accepted, scores, grade = entry.accepted, entry.scores, entry.grade
    attempt = accepted.attempt if accepted else None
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
        estimated_accuracy=scores.estimated_accuracy if scores else None,
        accuracy=grade.accuracy if grade else None,
        labelled_rows=grade.labelled if grade else 0,
    )


def sentence(reason: str) -> str:
    """A reason that ends in a list of names has no full stop of its own."""
    return reason if reason.endswith((".", "…")) else f"{reason}."


def _sentences(reasons: tuple[str, ...]) -> str:
    return " ".join(map(sentence, reasons))


def concerns(stream: str, ledger: Ledger) -> list[Concern]:
    found = []
    for day, entry in ledger.days.items():
        rerun = f"fdesl run {stream} --day {day}"
        if entry.verdict == Verdict.REJECTED:
            found.append(Concern(day=day, problem=f"Rejected. {_sentences(entry.reasons)}", command=rerun))
        elif entry.stale:
            found.append(Concern(day=day, problem="Files landed or changed after it ran.", command=rerun))
        elif not entry.finished:
            found.append(Concern(day=day, problem="Its run has not reached the scores.", command=rerun))
    found += [
        Concern(day=day, problem=labels.problem) for day, labels in ledger.labels.items() if labels.problem
    ]

    for day, accepted in list(ledger.accepted().items())[:1]:
        if accepted.verdict == Verdict.DEGRADED:
            found.append(Concern(day=day, problem=f"Degraded. {_sentences(ledger.days[day].reasons)}"))
        elif (scores := ledger.days[day].scores) and scores.impaired:
            found.append(Concern(day=day, problem=IMPAIRED, command=f"fdesl history {stream}"))
        elif scores and scores.unreliable:
            problem = (
                f"Its scores may be no better than guessing: their accuracy could be as low as "
                f"{scores.interval[0]:.0%}. Land labels for some recent rows."
            )
            found.append(Concern(day=day, problem=problem))
        if accepted.unscored == "no_survivors":
            found.append(Concern(day=day, problem="No scores: none of the live model's features is left."))
    attempts = ((day, entry.attempt) for day, entry in ledger.accepted().items() if entry.attempt)
    if (last := next(attempts, None)) and all(move.version != last[1].version for move in ledger.history):
        day, attempt = last
        problem = f"The last candidate was {attempt.outcome}. {attempt.reasons[0]}"
        # Overruling the gate is no step to take before reading its reasons.
        command = f"promote {stream} {attempt.version}" if attempt.outcome == "held" else f"history {stream}"
        found.append(Concern(day=day, problem=problem, command=f"fdesl {command}"))
    if ledger.pinned:
        found.append(Concern(day=None, problem=f"{ledger.live} is pinned.", command=f"fdesl unpin {stream}"))
    return found
