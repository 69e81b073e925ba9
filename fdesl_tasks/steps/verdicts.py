"""Records the two verdicts that end a run early."""

import logging
from datetime import date
from typing import NoReturn

import polars as pl

from fdesl_tasks.errors import ConflictError, DayFailedError
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry.ledger import Day, Ledger, update_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.steps.notes import Batch
from fdesl_tasks.steps.pages import refresh_pages
from fdesl_tasks.steps.watch import watch_earlier_days
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)


def live_for(ledger: Ledger, day: date) -> str | None:
    return ledger.live_on(day) if ledger.is_old(day) else ledger.live


def record_no_data(stream: Stream, day: date) -> None:
    """Files that are gone, as by a bucket's lifecycle rule, take nothing from a day that was accepted."""
    reason = f"Nothing landed in {stream.input.location.show(day)}."

    def change(ledger: Ledger) -> Ledger:
        entry = ledger.days.get(day)
        if entry and (entry.accepted or (entry.verdict == Verdict.NO_DATA and not entry.stale)):
            return ledger
        return ledger.with_day(
            day, Day(verdict=Verdict.NO_DATA, reasons=(reason,), live=live_for(ledger, day))
        )

    if update_ledger(stream.store, change).days[day].accepted:
        log.warning("The files of %s are gone. What was made from them stands.", day)


def reject(stream: Stream, run: keys.Run, batch: Batch, reasons: tuple[str, ...]) -> NoReturn:
    """Stores the verdict and fails. No feature state, model or score changes."""

    def change(ledger: Ledger) -> Ledger:
        entry = ledger.days.get(run.day) or Day(verdict=Verdict.REJECTED, live=live_for(ledger, run.day))
        if entry.accepted and entry.accepted.run != batch.replaces and entry.seen != batch.seen:
            raise ConflictError(f"Another run accepted other files for {run.day} during this one.")
        entry = entry.replace(
            verdict=Verdict.REJECTED,
            reasons=reasons,
            warnings=batch.warnings,
            run=run.id,
            counts=batch.counts,
        )
        # A day that has scores remembers the files behind them, so that they show as stale.
        return ledger.with_day(
            run.day, entry if entry.accepted else entry.replace(seen=batch.seen, stale=False)
        )

    update_ledger(stream.store, change)
    publish(stream.store, [run.day])
    refresh_pages(stream, run.day, watch_earlier_days(stream, run.day))
    raise DayFailedError(
        f"{run.day} is rejected. {' '.join(reasons)} Mend the files or the suite, then run "
        f"`{stream.command_for(run.day)}`."
    )


def too_many_bad_lines(quarantine: pl.DataFrame, read: int, limit: float) -> str:
    first = quarantine.row(0, named=True)
    return (
        f"{quarantine.height:,} of {read:,} lines are unreadable, above `validation.max_quarantined_share` "
        f"({limit:.0%}). The first is {first['file']}, line {first['line']}: {first['reason']}."
    )
