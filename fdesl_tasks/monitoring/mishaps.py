"""The health rules for runs that broke, and for what a person's mistake or correction has left to do."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import takewhile

from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.ingest.completeness import day_fault
from fdesl_tasks.labels.intake import describe_withdrawal
from fdesl_tasks.monitoring.problems import Problem
from fdesl_tasks.registry.days import read_profile
from fdesl_tasks.registry.failures import TITLES
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.row_settings import changed_settings, describe
from fdesl_tasks.registry.versions import find_card
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.switch_off import closing_day, obstacle_now

ONE_DAY = timedelta(days=1)
# A stream that has gone on for so many days after a jump did mean to jump.
_MEANT_AFTER = 7
# A degraded day does not end an overlap.
_OVERLAPPING = {Verdict.EVOLVING, Verdict.DEGRADED}


def failed_runs(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """They raise no alert here, since the task that fails sends one."""
    for day, failure in ledger.failures.items():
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


def withdrawn_labels(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """For as long as the model that learnt from them is live."""
    learnt = [
        (day, found.withdrawn, found.counts_from)
        for day, found in ledger.labels.items()
        if found.withdrawn and found.withdrawn.learnt_by and found.withdrawn.learnt_by == ledger.live
    ]
    if learnt:
        day, withdrawn, noticed = learnt[-1]
        others = f" So were those of {counted(len(learnt) - 1, 'earlier day')}." if learnt[1:] else ""
        reasons = (
            describe_withdrawal(stream, day, withdrawn) + others,
            f"{ledger.live} learnt from them, and is still live. Land other labels, or roll it back.",
        )
        history = f"fdesl history {stream.name}"
        yield Problem(
            f"withdrawn:{ledger.live}", day, "labels were deleted", reasons, history, alert_on=noticed
        )


def unfit_live_model(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """A version that a person has made live, and that has not met the latest rows yet."""
    day = next(iter(ledger.accepted()), None)
    scores = ledger.days[day].scores if day else None
    if not (day and scores and ledger.live) or scores.version == ledger.live or stream.kind.turns_over:
        return
    if card := find_card(stream.store, ledger.live):
        rows = read_profile(stream.store, day, scores.rows)
        lost = silences(card.reference.rates, rows.rates, rows.rows)
        if lost.share >= stream.settings.features.change_share:
            reason = (
                f"The live model, {ledger.live}, relies on features that were silent on {day} "
                f"({lost.share:.0%} of its readings): {abbreviate(lost.features)}"
            )
            command = f"fdesl promote {stream.name} {scores.version}"
            yield Problem(f"unfit:{ledger.live}", None, "the live model lacks features", (reason,), command)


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


def lagging_mirrors(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    for mirror in stream.settings.mirrors:
        if outage := ledger.outages.get(mirror):
            name, since = TITLES[mirror], f"{outage.since:%Y-%m-%d %H:%M:%S} UTC"
            reasons = (f"{name} has been behind since {since}. The store has all scores.", outage.cause)
            title, command = f"{name.replace('The', 'the')} is behind", f"fdesl sync {stream.name}"
            yield Problem(f"{mirror}:{since}", None, title, reasons, command, alert_on=night)
