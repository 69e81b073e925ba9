"""The health rules for days that labels have disproved, and for scores that a later model would mend."""

from collections.abc import Iterator
from datetime import date
from itertools import groupby, islice

from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.monitoring.rules.problem import Problem
from fdesl_tasks.registry.days import read_profile
from fdesl_tasks.registry.entries import Day
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.versions import is_swept
from fdesl_tasks.stream import Stream

_DAYS = 7


def doubts(entry: Day) -> tuple[str, ...]:
    """Why a day's scores are unreliable."""
    if not (entry.scores and entry.unreliable):
        return ()
    if (found := entry.measured) and found.beats_guessing is False:
        return (f"Its labels show an {found.measure} of {found.show()}, which is no better than guessing.",)
    return entry.scores.doubts


def disproof(stream: Stream, day: date, entry: Day) -> tuple[str, ...]:
    """What its labels show, and the likely cause. Empty unless the day was overestimated."""
    if not (entry.overestimated and entry.accepted and entry.scores and (found := entry.measured)):
        return ()
    shown = (
        f"By {counted(found.labels or 0, 'label')}, its {found.measure} was {found.show_with_interval()}, "
        f"where {entry.scores.quality.show()} was estimated."
    )
    drift = entry.accepted.drift
    if drift and drift.size >= stream.settings.features.drift_threshold:
        present = read_profile(stream.store, day, entry.scores.rows).features
        if moved := [name for name in drift.features if name in present]:
            return (
                shown,
                f"The readings had moved from those that the model learnt from, most in {abbreviate(moved)}.",
            )
    return (
        shown,
        "No sensor's readings had moved far, so check the labels, and what the sensors are attached to.",
    )


def overestimated_days(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """The latest within a week, if answers show that it fell far short. Other labels show that as a drop."""
    for day in islice((day for day in ledger.accepted() if day <= night), _DAYS):
        entry = ledger.days[day]
        if entry.overestimated and entry.scores and entry.measured and entry.grade:
            is_far = entry.scores.quality.value - entry.measured.value >= stream.settings.alerts.accuracy_drop
            if is_far and entry.grade.only_answers and not _better_version(ledger, entry):
                reasons = disproof(stream, day, entry)
                command = f"fdesl ask {stream.name} --out labels.csv"
                taken_in = ledger.labels[day].counts_from if day in ledger.labels else None
                title = "labels have disproved the estimate"
                yield Problem(f"overestimated:{day}", day, title, reasons, command, alert_on=taken_in)
            return


def scores_to_mend(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """Days in a row that one version would mend are one item."""
    scored = [day for day, entry in ledger.days.items() if entry.scores]
    for version, group in groupby(scored, lambda day: _better_version(ledger, ledger.days[day])):
        days = list(group)
        entry = ledger.days[first := days[0]]
        if not (version and entry.later_model and (then := entry.quality_of(entry.later_model))):
            continue
        span, flags = (f"{first} to {days[-1]}", f"--from {first} --to {days[-1]}")
        span, flags = (span, flags) if days[1:] else (str(first), f"--day {first}")
        reasons = (
            *(disproof(stream, first, entry) or doubts(entry)),
            f"{version} would mend the scores of {span}.",
            f"Expect an {then.measure} of {then.show_with_interval()} from it.",
        )
        yield Problem(
            f"rescore:{first}",
            first,
            "a later model would mend its scores",
            reasons,
            f"fdesl rescore {stream.name} {flags}" + f" --version {version}" * (version != ledger.live),
            alert_on=entry.later_model.night,
            headline=f"The published scores of {span} are poor, and can be mended.",
        )


def _better_version(ledger: Ledger, entry: Day) -> str | None:
    """For as long as the day has the scores that it would mend, and it has not been withdrawn or pruned."""
    found = entry.later_model
    if not (found and found.is_better and entry.quality_of(found)) or entry.pruned:
        return None
    return found.version if found.version in ledger.lineage and not is_swept(ledger, found.version) else None
