"""The health rules for what the latest days have brought: their files, features, sensors and scores."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import groupby, takewhile

from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.labels.requests import open_request
from fdesl_tasks.monitoring.rules.problem import Problem, has_files, is_accepted, streak
from fdesl_tasks.registry.entries import Day
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.switch_off import closing_day, obstacle_now

_NAMED_FAULTS = 4
# A degraded day does not end an overlap.
_OVERLAPPING = {Verdict.EVOLVING, Verdict.DEGRADED}


def missing_data(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    days = streak(ledger, night, lambda past: past.verdict == Verdict.NO_DATA, among=bool)
    with_files = (day for day in reversed(ledger.days) if day <= night and has_files(ledger.days[day]))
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


def last_accepted_day(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """Only its worst trouble, since the lesser ones follow from that."""
    day = next((day for day in reversed(ledger.days) if day <= night and is_accepted(ledger.days[day])), None)
    if day is None:
        return
    entry = ledger.days[day]

    def problem(
        kind: str, days: list[date], title: str, *reasons: str, command: str | None = None
    ) -> Problem:
        return Problem(f"{kind}:{days[-1]}", day, title, reasons, command, alert_on=day)

    if days := streak(ledger, day, _is_unscored):
        lost = "No scores: none of the live model's features is left."
        request = open_request(stream, ledger, night)
        asked = (request.headline, *request.reasons[1:]) if request else ()
        yield problem("unscored", days, "there are no scores", lost, *entry.reasons, *asked)
    elif (days := streak(ledger, day, _is_degraded)) and entry.verdict == Verdict.DEGRADED:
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
        if days := streak(ledger, day, _is_incomplete):
            title = "not all data came by the deadline"
            yield problem("incomplete", days, title, *entry.warnings, command=stream.command_for(day))

    # Where another alert names the cause, that the scores are unreliable is only listed.
    if (days := streak(ledger, day, _is_unreliable)) and entry.scores and not _is_unscored(entry):
        quality, request = entry.scores.quality, open_request(stream, ledger, night)
        reasons = (
            f"Its scores are unreliable: their {quality.measure} could be as "
            f"{'high' if quality.units else 'low'} as {quality.show(quality.interval[0])}.",
            *quality.doubts,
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


def sick_sensors(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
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


def open_overlap(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    days = streak(
        ledger,
        night,
        lambda past: past.verdict == Verdict.EVOLVING,
        among=lambda past: is_accepted(past) and not _is_degraded(past),
    )
    if days and stream.settings.alerts.notices and not stream.kind.turns_over:
        reasons = (
            *ledger.days[days[0]].reasons,
            "Keep the old hardware on until the forecast says that it can go.",
        )
        yield Problem(
            f"overlap:{days[-1]}", days[0], "an overlap has begun", reasons, alert_on=days[0], is_notice=True
        )


def _is_degraded(entry: Day) -> bool:
    return entry.verdict == Verdict.DEGRADED or bool(entry.scores and entry.scores.impaired)


def _is_incomplete(entry: Day) -> bool:
    return entry.accepted is not None and not entry.accepted.complete


def _is_unscored(entry: Day) -> bool:
    return entry.accepted is not None and entry.accepted.unscored == "no_survivors"


def _is_unreliable(entry: Day) -> bool:
    return entry.scores is not None and entry.scores.unreliable


def old_hardware_needed(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """What only a person can clear. A refusal, or a training that was put off, has its own alert.

    Features may have been added for good, so the closing of an overlap is only a notice.
    """
    if stream.kind.turns_over or (obstacle := obstacle_now(ledger, stream.name)) is None:
        return
    title, reasons = "the old hardware must stay on", ("Keep the old hardware on.", obstacle.reason)
    accepted = ledger.accepted()
    overlap = list(takewhile(lambda day: accepted[day].verdict in _OVERLAPPING, accepted))
    days = [day for day in overlap if accepted[day].verdict == Verdict.EVOLVING]
    if days and obstacle.by_hand:
        yield Problem(f"hardware:{days[-1]}", days[0], title, reasons, obstacle.command, alert_on=overlap[0])
    elif closing_day(ledger) == night and stream.settings.alerts.notices:
        yield Problem(
            f"closed:{night}", night, title, reasons, obstacle.command, alert_on=night, is_notice=True
        )
