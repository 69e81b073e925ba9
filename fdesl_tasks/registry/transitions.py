"""The ledger's changes for the days that end early, for late files, and for announcements.

`promotion` has the change for an accepted day, `scores` that for its scores, and `failures` that for a run
which broke. `controls`, `forgetting`, `drafts`, `recovery` and `retention` have those that a person asks for.
No other package writes the ledger.
"""

from collections.abc import Mapping
from datetime import date

from fdesl_tasks.errors import ConflictError
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.ingest.landing import Fingerprints, files_named
from fdesl_tasks.registry.entries import Alternative, Day, LabelRequest, Waiting
from fdesl_tasks.registry.ledger import Ledger, update_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.registry.results import Delivery
from fdesl_tasks.storage import Store, keys


def record_first_day(store: Store, day: date) -> Ledger:
    """Recorded before anything is read, so that a later day which starts beside it knows to wait."""
    return update_ledger(store, lambda ledger: ledger.replace(first_day=min(day, ledger.first_day or day)))


def record_no_data(store: Store, day: date, reason: str) -> Ledger:
    """Files that are gone, as by a bucket's lifecycle rule, take nothing from a day that was accepted."""

    def change(ledger: Ledger) -> Ledger:
        entry = ledger.days.get(day)
        if entry and (entry.accepted or (entry.verdict == Verdict.NO_DATA and not entry.stale)):
            return ledger
        blank = ledger.new_day(day, Verdict.NO_DATA).replace(reasons=(reason,))
        return ledger.with_day(day, blank.model_copy(update=entry.model_extra if entry else None))

    return update_ledger(store, change)


def record_rejection(store: Store, run: keys.Run, files: Delivery, reasons: tuple[str, ...]) -> Ledger:
    """No feature state, model or score changes."""

    def change(ledger: Ledger) -> Ledger:
        entry = ledger.days.get(run.day) or ledger.new_day(run.day, Verdict.REJECTED)
        if entry.accepted and entry.accepted.run != files.replaces and entry.seen != files.seen:
            raise ConflictError(f"Another run accepted other files for {run.day} during this one.")
        entry = entry.replace(
            verdict=Verdict.REJECTED,
            reasons=reasons,
            warnings=files.warnings,
            run=run.id,
            counts=files.counts,
            faulty=files_named(
                files.sources, " ".join(reasons if files.counts.read else (*reasons, *files.warnings))
            ),
        )
        if not entry.accepted:  # else it remembers the files behind its scores, so that they show as stale
            entry = entry.replace(seen=files.seen, stale=False)
        return ledger.with_day(run.day, entry)

    update_ledger(store, change)
    return publish(store, [run.day])


def record_changed_files(store: Store, compared_with: Ledger, files: Mapping[date, Fingerprints]) -> Ledger:
    """Marks the days as stale whose files now hold other bytes than were read."""

    def change(ledger: Ledger) -> Ledger:
        for day, now in files.items():
            entry = ledger.days.get(day) or Day(verdict=Verdict.NO_DATA, live=ledger.live_on(day))
            read = compared_with.days[day].seen if day in compared_with.days else None
            if entry.seen == read and day not in ledger.forgotten:  # else a rerun has read it
                same = read is not None and read.content == now.content
                entry = entry.replace(seen=now, stale=False) if same else entry.replace(stale=True)
                ledger = ledger.with_day(day, entry)
        return ledger

    return update_ledger(store, change)


def record_initial_model(store: Store, day: date, version: str, reason: str, replaces: str | None) -> Ledger:
    """`replaces` is the live version: none, or an earlier import, which is withdrawn."""

    def change(ledger: Ledger) -> Ledger:
        if ledger.live != replaces:
            return ledger
        return ledger.moved("revert" if replaces else "promote", version, reason, day)

    return update_ledger(store, change)


def record_request(store: Store, day: date, request: LabelRequest) -> Ledger:
    return update_ledger(
        store, lambda ledger: ledger.with_day(day, ledger.days[day].replace(request=request))
    )


def record_alternative(store: Store, day: date, **found: Alternative) -> Ledger:
    return update_ledger(store, lambda ledger: ledger.with_day(day, ledger.days[day].replace(**found)))


def record_waiting(store: Store, waiting: Waiting) -> Ledger:
    """The day's verdict, or its failure, ends the wait."""
    return update_ledger(store, lambda ledger: ledger.replace(waiting=waiting))


def record_announcements(store: Store, day: date, version: str | None, scores_run: str | None) -> Ledger:
    def change(ledger: Ledger) -> Ledger:
        if scores_run:
            ledger = ledger.with_day(day, ledger.days[day].replace(announced=scores_run))
        return ledger.replace(announced=version or ledger.announced)

    return update_ledger(store, change)


def record_reissue(store: Store, live: str, version: str, cause: str, day: date) -> None:
    """Unless a person has meanwhile pinned the live version or left it."""

    def change(ledger: Ledger) -> Ledger:
        is_due = ledger.live == live and not ledger.pinned
        return ledger.moved("promote", version, cause, day) if is_due else ledger

    update_ledger(store, change)
    publish(store)
