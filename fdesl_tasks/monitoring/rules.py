"""The health rules. `fdesl status`, the pages and the alerts all show what these find in the ledger."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import groupby, takewhile

from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.labels.requests import open_request
from fdesl_tasks.monitoring import mishaps
from fdesl_tasks.monitoring.accuracy_drops import standing_drop
from fdesl_tasks.monitoring.problems import Problem
from fdesl_tasks.registry.entries import Day
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.stream import Stream

_NAMED_FAULTS = 4
_UNUSED_LABELS_SHOWN = timedelta(days=7)


def find_problems(stream: Stream, ledger: Ledger, night: date | None = None) -> list[Problem]:
    """All that stands after a night, by default the last one."""
    night = night or max(ledger.days, default=date.min)
    return [problem for rule in _RULES for problem in rule(stream, ledger, night)]


def _days_to_rerun(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    for day, entry in ledger.days.items():
        if entry.verdict == Verdict.REJECTED:
            since = _streak(ledger, day, lambda past: past.verdict == Verdict.REJECTED, among=_has_files)[-1]
            title, rerun = "the day is rejected", stream.command_for(day)
            headline = (
                f"{day} is rejected because of {abbreviate(entry.faulty, 2)}." if entry.faulty else None
            )
            yield Problem(
                f"rejected:{since}",
                day,
                title,
                entry.reasons,
                rerun,
                "Rejected.",
                alert_on=day,
                headline=headline,
            )
        elif entry.stale:
            reason = "Files landed or changed after it ran."
            since = _streak(ledger, day, lambda past: past.stale, among=bool)[-1]
            alert_on = night if (night - day).days <= stream.settings.complete.watch_days else None
            title, rerun = f"{day} is stale", stream.command_for(day)
            yield Problem(f"stale:{since}", day, title, (reason,), rerun, alert_on=alert_on)
        elif not entry.finished and day not in ledger.failures:
            reason = "Its run has not reached the scores."
            yield Problem(
                f"unfinished:{day}", day, "the day is unfinished", (reason,), stream.command_for(day)
            )


def _missing_data(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    days = _streak(ledger, night, lambda past: past.verdict == Verdict.NO_DATA, among=bool)
    with_files = (day for day in reversed(ledger.days) if day <= night and _has_files(ledger.days[day]))
    count = (days[0] - next(with_files, days[-1] - timedelta(days=1))).days if days else 0
    if count >= stream.settings.alerts.missing_days:
        stray = f"If {days[0]} was run by mistake, `fdesl forget {stream.name} --day {days[0]}` takes it out."
        yield Problem(
            f"no_data:{days[-1]}",
            days[0],
            "no data by the deadline",
            (*ledger.days[days[0]].reasons, *([stray] if count > 2 * len(days) else [])),
            stream.command_for(days[0]),
            f"No data for {counted(count, 'day')}.",
            alert_on=days[0],
        )


def _last_accepted_day(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """Only its worst trouble, since the lesser ones follow from that."""
    day = next(
        (day for day in reversed(ledger.days) if day <= night and _is_accepted(ledger.days[day])), None
    )
    if day is None:
        return
    entry = ledger.days[day]

    def problem(
        kind: str, days: list[date], title: str, *reasons: str, command: str | None = None
    ) -> Problem:
        return Problem(f"{kind}:{days[-1]}", day, title, reasons, command, alert_on=day)

    if days := _streak(ledger, day, _is_unscored):
        lost = "No scores: none of the live model's features is left."
        request = open_request(stream, ledger, night)
        asked = (request.headline, *request.reasons[1:]) if request else ()
        yield problem("unscored", days, "there are no scores", lost, *entry.reasons, *asked)
    elif (days := _streak(ledger, day, _is_degraded)) and entry.verdict == Verdict.DEGRADED:
        yield Problem(
            f"degraded:{days[-1]}", day, "the day is degraded", entry.reasons, lead="Degraded.", alert_on=day
        )
    elif days:
        silent, history = (
            "The model that scored it relies on features that are silent.",
            f"fdesl history {stream.name}",
        )
        yield problem("degraded", days, "the day is degraded", silent, *entry.reasons, command=history)
    else:
        if days := _streak(ledger, day, _is_incomplete):
            title = "not all data came by the deadline"
            yield problem("incomplete", days, title, *entry.warnings, command=stream.command_for(day))

    # Where another alert names the cause, that the scores are unreliable is only listed.
    if (days := _streak(ledger, day, _is_unreliable)) and entry.scores and not _is_unscored(entry):
        low, request = entry.scores.quality.interval[0], open_request(stream, ledger, night)
        reasons = (
            f"Its scores are unreliable: their accuracy could be as low as {low:.0%}.",
            *entry.scores.quality.doubts,
            *(
                (request.headline, *request.reasons[1:])
                if request
                else ("Land labels for some recent rows.",)
            ),
        )
        command = request.command if request else f"fdesl ask {stream.name} --day {day} --out labels.csv"
        found = problem("unreliable", days, "the scores are unreliable", *reasons, command=command)
        is_explained = _is_degraded(entry) or any(_alerts(entry, fault) for fault in _found(entry))
        yield replace(found, alert_on=None) if is_explained else found


def _sick_sensors(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """Faults that began together are one cause. A suspicion that changes no prediction is only a notice."""
    if (day := next((day for day in ledger.accepted() if day <= night), None)) is None:
        return
    entry = ledger.days[day]
    for since, group in groupby(sorted(_found(entry), key=lambda f: f.since), lambda fault: fault.since):
        found = list(group)
        reasons = [words for fault in found[:_NAMED_FAULTS] for words in (fault.finding, fault.remedy)]
        if others := [fault.feature for fault in found[_NAMED_FAULTS:]]:
            reasons.append(f"So have {abbreviate(others)}.")
        if any(_alerts(entry, fault) for fault in found):
            title = "a sensor is unhealthy" if any(f.is_applied for f in found) else "a sensor is suspect"
            yield Problem(f"sensor:{since}", day, title, tuple(reasons), alert_on=day)
        elif stream.settings.alerts.notices:
            reasons.append("The predictions do not depend on it.")
            title = "a sensor reads unusually"
            yield Problem(f"unusual:{since}", day, title, tuple(reasons), alert_on=day, is_notice=True)


def _found(entry: Day) -> list[SensorFault]:
    """A person needs no telling of what they have written under `maintenance`."""
    return (
        [fault for fault in entry.accepted.faults if fault.basis != "maintenance"] if entry.accepted else []
    )


def _alerts(entry: Day, fault: SensorFault) -> bool:
    return fault.is_applied or entry.scores is None or entry.scores.disputed or _is_degraded(entry)


def _labels_wanted(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """The requests of unreliable and unscored days go out with those days' own alerts."""
    request = open_request(stream, ledger, night)
    if request and request.cause == "change" and stream.settings.alerts.notices:
        day, reasons = request.day, (request.headline, *request.reasons)
        yield Problem(
            f"request:{day}", day, "labels are wanted", reasons, request.command, alert_on=day, is_notice=True
        )


def _overlap(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    days = _streak(
        ledger,
        night,
        lambda past: past.verdict == Verdict.EVOLVING,
        among=lambda past: _is_accepted(past) and not _is_degraded(past),
    )
    if days and stream.settings.alerts.notices and not stream.kind.turns_over:
        reasons = (
            *ledger.days[days[0]].reasons,
            "Keep the old hardware on until the forecast says that it can go.",
        )
        yield Problem(
            f"overlap:{days[-1]}", days[0], "an overlap has begun", reasons, alert_on=days[0], is_notice=True
        )


def _last_candidate(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """The refusal of a candidate that was not needed is no news. Where features turn over, none by EDM is."""
    attempts = [
        (day, attempt)
        for day, found in ledger.accepted().items()
        if day <= night
        and (attempt := found.attempt)
        and not (
            attempt.outcome == "refused"
            and (attempt.optional or (stream.kind.turns_over and attempt.method == "edm"))
        )
    ]
    if not attempts or any(move.version == attempts[0][1].version for move in ledger.history):
        return
    day, last = attempts[0]
    if last.outcome == "held":
        command, lead = f"fdesl promote {stream.name} {last.version}", "The last candidate was held."
        yield Problem(f"held:{day}", day, "a candidate is held", last.reasons[:1], command, lead)
    elif refusals := list(takewhile(lambda found: found[1].outcome == "refused", attempts)):
        # Overruling the gate is no step to take before reading its reasons.
        reasons, command = (
            (f"{last.version} did not pass the gate.", *last.reasons),
            f"fdesl history {stream.name}",
        )
        yield Problem(
            f"refused:{refusals[-1][0]}", day, "a candidate is refused", reasons, command, alert_on=day
        )


def _accuracy(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    if drop := standing_drop(ledger, stream.settings.alerts.accuracy_drop, turns_over=stream.kind.turns_over):
        day, history = drop.day, f"fdesl history {stream.name}"
        yield Problem(f"accuracy:{day}", day, "accuracy has fallen", (drop.words,), history, alert_on=night)


def _unusable_labels(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """Files that are unusable day after day have one cause."""
    since = None
    for day, labels in ledger.labels.items():
        since = (since or labels.problem_since) if labels.problem else None
        if labels.problem:
            title = "labels cannot be used"
            headline = f"The labels of {day} cannot be used because of {abbreviate(labels.faulty, 2)}."
            yield Problem(
                f"labels:{since}",
                day,
                title,
                (labels.problem,),
                alert_on=labels.problem_since,
                headline=headline if labels.faulty else None,
            )


def _unused_labels(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    checks = ((day, labels.check) for day, labels in ledger.labels.items() if labels.check)
    unused = {day: c.unused for day, c in checks if c.unused and night - c.night < _UNUSED_LABELS_SHOWN}
    for day in sorted(unused)[-_NAMED_FAULTS:]:
        yield Problem(f"unused:{day}", day, "labels are not used", unused[day])


def _pin(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    if ledger.pinned:
        yield Problem(
            "pinned",
            None,
            "the model is pinned",
            (f"{ledger.live} is pinned.",),
            f"fdesl unpin {stream.name}",
        )


_RULES = (
    mishaps.failed_runs,
    mishaps.postponed_training,
    mishaps.changed_meaning,
    mishaps.mistaken_days,
    _days_to_rerun,
    mishaps.outdated_rows,
    _missing_data,
    _unusable_labels,
    _unused_labels,
    _last_accepted_day,
    _sick_sensors,
    _overlap,
    mishaps.old_hardware_needed,
    _labels_wanted,
    _last_candidate,
    _accuracy,
    mishaps.withdrawn_labels,
    mishaps.unfit_live_model,
    mishaps.lagging_mirrors,
    _pin,
)


def _is_accepted(entry: Day) -> bool:
    return entry.verdict not in {Verdict.NO_DATA, Verdict.REJECTED}


def _streak(
    ledger: Ledger, last: date, holds: Callable[[Day], bool], among: Callable[[Day], bool] = _is_accepted
) -> list[date]:
    """The days, from `last` backwards, for which something has held. Only those `among` count."""
    days = (day for day in reversed(ledger.days) if day <= last and among(ledger.days[day]))
    return list(takewhile(lambda day: holds(ledger.days[day]), days))


def _has_files(entry: Day) -> bool:
    return entry.verdict != Verdict.NO_DATA


def _is_degraded(entry: Day) -> bool:
    return entry.verdict == Verdict.DEGRADED or bool(entry.scores and entry.scores.impaired)


def _is_incomplete(entry: Day) -> bool:
    return entry.accepted is not None and not entry.accepted.complete


def _is_unscored(entry: Day) -> bool:
    return entry.accepted is not None and entry.accepted.unscored == "no_survivors"


def _is_unreliable(entry: Day) -> bool:
    return entry.scores is not None and entry.scores.unreliable
