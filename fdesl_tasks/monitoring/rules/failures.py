"""The health rules for runs that broke, and for what a mistake or a correction has left to do."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import takewhile

from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.ingest.completeness import day_fault
from fdesl_tasks.monitoring.rules.problem import Problem, has_files, streak
from fdesl_tasks.registry.failures import TITLES, killed_runs
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.row_settings import changed_settings, describe
from fdesl_tasks.stream import Stream

ONE_DAY = timedelta(days=1)
# A stream that has gone on for so many days after a jump did mean to jump.
_MEANT_AFTER = 7


def failed_runs(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """They raise no alert here, since the task that fails sends one."""
    for day, failure in sorted((ledger.failures | killed_runs(stream, ledger)).items()):
        entry = ledger.days.get(day)
        reasons = (failure.cause, *(() if entry and entry.scores else ("The day has no scores.",)))
        yield Problem(
            f"failed:{day}",
            day,
            "a step failed",
            reasons,
            failure.command,
            f"Failed in {failure.step}.",
            headline=f"The run of {day} failed in {failure.step}.",
        )


def postponed_training(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """Nights in a row that could not train have one cause."""
    nights = ((day, found.postponed) for day, found in ledger.accepted().items() if day <= night)
    if streak := dict(takewhile(lambda each: each[1], nights)):
        day, since = max(streak), min(streak)
        reasons = str(streak[day]), "The live model has scored the day, and the next night trains again."
        yield Problem(
            f"postponed:{since}",
            day,
            "training is put off",
            reasons,
            stream.command_for(day),
            alert_on=day,
            headline=f"Training has been put off since {since}.",
        )


def changed_meaning(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """Before a night has failed for it. It reads no landed file, so `fdesl check` may find more."""
    rebuild = f"fdesl rebuild {stream.name}"
    if all(failure.command != rebuild for failure in ledger.failures.values()) and (
        changes := changed_settings(stream, ledger, try_files=False)
    ):
        reasons = describe(changes), "No night runs until they are put back, or the stream is rebuilt."
        yield Problem("settings", None, "the settings have changed", reasons, rebuild)


def mistaken_days(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    now = datetime.now(UTC)
    stray = [
        day for day in list(ledger.days)[:1] + list(ledger.days)[-1:] if day_fault(stream.settings, day, now)
    ]
    for day in dict.fromkeys(stray):
        reason = f"It has been run, although {day_fault(stream.settings, day, now)}."
        yield Problem(f"mistaken:{day}", day, "a day cannot be meant", (reason,), _forget(stream, day))
    ahead, old = _jump(ledger)
    if ahead and old:
        reasons = (
            f"{counted(len(old), 'night')} since {old[0]} counted as old: {ahead} was run before them.",
            f"Old nights take in no labels, train nothing and follow no change of the features. If {ahead} "
            "was a mistake, forget it.",
        )
        title = "nights count as old"
        yield Problem(f"old:{ahead}", old[-1], title, reasons, _forget(stream, ahead), alert_on=old[-1])


def _jump(ledger: Ledger) -> tuple[date | None, list[date]]:
    """A recent day that lies beyond days which were never run, and the nights that then came before it."""
    accepted = ledger.accepted()
    for ahead in [day for day, found in accepted.items() if found.state_run][:_MEANT_AFTER]:
        if ahead - ONE_DAY not in ledger.days:
            old = []
            for day, found in ledger.accepted(ahead).items():
                if found.state_run or ledger.days[day].pruned or ledger.days[day].stale:
                    break
                old.append(day)
            if old:
                return ahead, old[::-1]
    return None, []


def _forget(stream: Stream, day: date) -> str:
    return f"fdesl forget {stream.name} --day {day}"


def outdated_rows(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    if outdated := {
        day: entry.outdated_by for day, entry in ledger.days.items() if entry.outdated_by and not entry.pruned
    }:
        first, last = min(outdated), max(outdated)
        corrected = abbreviate([str(day) for day in sorted(set(outdated.values()))])
        reason = (
            f"The rows of {counted(len(outdated), 'day')} up to {last} look back on {corrected}, "
            "whose files have been corrected since."
        )
        command = f"fdesl run {stream.name} --from {first} --to {last}"
        yield Problem(f"outdated:{first}", first, "rows are out of date", (reason,), command)


def lagging_mirrors(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    for mirror in stream.settings.mirrors:
        if outage := ledger.outages.get(mirror):
            name, since = TITLES[mirror], f"{outage.since:%Y-%m-%d %H:%M:%S} UTC"
            reasons = (f"{name} has been behind since {since}. The store has all scores.", outage.cause)
            title, command = f"{name.replace('The', 'the')} is behind", f"fdesl sync {stream.name}"
            yield Problem(f"{mirror}:{since}", None, title, reasons, command, alert_on=night)


def days_to_rerun(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    for day, entry in ledger.days.items():
        if entry.verdict == Verdict.REJECTED:
            since = streak(ledger, day, lambda past: past.verdict == Verdict.REJECTED, among=has_files)[-1]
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
            since = streak(ledger, day, lambda past: past.stale, among=bool)[-1]
            alert_on = night if (night - day).days <= stream.settings.complete.watch_days else None
            title, rerun = f"{day} is stale", stream.command_for(day)
            yield Problem(f"stale:{since}", day, title, (reason,), rerun, alert_on=alert_on)
        elif not (entry.finished or day in ledger.failures or day in ledger.running):
            reason = "Its run has not reached the scores."
            yield Problem(
                f"unfinished:{day}", day, "the day is unfinished", (reason,), stream.command_for(day)
            )
