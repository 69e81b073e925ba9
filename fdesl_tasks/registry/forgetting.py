"""Takes a mistaken day out of a stream."""

from dataclasses import dataclass
from datetime import date, timedelta

from fdesl_tasks.errors import FdeslError
from fdesl_tasks.kinds import Kind
from fdesl_tasks.registry.changed_files import mark_dependants
from fdesl_tasks.registry.entries import DERIVED
from fdesl_tasks.registry.ledger import Ledger, update_ledger
from fdesl_tasks.registry.promotion import displaced_on
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.registry.versions import can_score
from fdesl_tasks.storage import Store, keys


@dataclass(frozen=True)
class Forgetting:
    ledger: Ledger
    held_back: tuple[date, ...]
    """The nights that counted as old because of the day, and so trained nothing."""
    built_on: tuple[date, ...]
    """The later days whose verdicts and models rest on it."""


def forget(store: Store, kind: Kind, day: date) -> Forgetting:
    """The day's landed files stay, so running it again brings it back. Its stored files go at a prune."""
    before = update_ledger(store, lambda ledger: ledger)
    if day not in {*before.days, *before.failures, *before.forgotten, before.first_day}:
        raise FdeslError(f"{store.name} has no day {day}. `fdesl status {store.name}` lists its days.")

    def change(ledger: Ledger) -> Ledger:
        if day in ledger.forgotten and day not in ledger.failures and day != ledger.first_day:
            return ledger
        ledger = _without_lost_labels(store, _without_its_model(store, ledger, day), day)
        return _without_day(mark_dependants(kind, ledger, day) if day in ledger.accepted() else ledger, day)

    update_ledger(store, change)
    store.delete(keys.manifest(area, day) for area in (keys.SCORES, keys.ROWS))
    ledger, own = publish(store), before.accepted().get(day)
    if own is None or own.state_run is None:
        return Forgetting(ledger, (), ())
    later = [other for other, found in sorted(ledger.accepted().items()) if other > day and found.state_run]
    held_back = [other for other in sorted(ledger.accepted(day)) if not ledger.is_old(other)]
    return Forgetting(
        ledger, tuple(other for other in held_back if not ledger.accepted()[other].state_run), tuple(later)
    )


def _without_its_model(store: Store, ledger: Ledger, day: date) -> Ledger:
    def is_usable(version: str) -> bool:
        return version not in ledger.retired and can_score(store, ledger, version)

    own = ledger.accepted().get(day)
    if (displaced := displaced_on(ledger, day)) and not ledger.pinned and is_usable(displaced):
        return ledger.moved("recall", displaced, f"{day} was forgotten.")
    if not (own and own.attempt and own.attempt.version == ledger.live):
        return ledger
    if ledger.pinned and is_usable(own.attempt.version):
        raise FdeslError(
            f"{ledger.live} was trained on {day}, and is pinned. Run `fdesl unpin {store.name}` or "
            f"`fdesl rollback {store.name}` first."
        )
    parent = own.attempt.parent
    earlier = [parent, *ledger.lineage[-2::-1]] if parent else []
    version = next(filter(is_usable, earlier), None)
    if version is None and is_usable(own.attempt.version):  # better that model than none
        return ledger
    return ledger.moved("revert", version, f"{day} was forgotten.").replace(pinned=False)


def _without_lost_labels(store: Store, ledger: Ledger, day: date) -> Ledger:
    """If the copies that its night made are gone, the next night reads their files again."""
    lost = {
        own
        for own, found in ledger.labels.items()
        if found.counts_from == day
        and found.copy_id
        and not store.get(keys.LabelCopy(own, found.copy_id).table)
    }
    return ledger.replace(labels={own: found for own, found in ledger.labels.items() if own not in lost})


def _without_day(ledger: Ledger, day: date) -> Ledger:
    days = {other: entry for other, entry in ledger.days.items() if other != day}
    built = [other for other, found in ledger.accepted().items() if other != day and found.state_run]
    # Labels that its night took in are news to the next one.
    soon = max(built, default=min(days, default=day)) + timedelta(days=1)
    labels = {
        own: found.replace(counts_from=max(soon, own + timedelta(days=1)))
        if found.counts_from == day
        else found
        for own, found in ledger.labels.items()
        if found.seen.listing != DERIVED or day not in {own, found.counts_from}
    }
    return ledger.replace(
        first_day=min(days, default=None) if ledger.first_day == day else ledger.first_day,
        days=days,
        labels=labels,
        failures={other: failure for other, failure in ledger.failures.items() if other != day},
        forgotten=tuple(sorted({*ledger.forgotten, day})),
    )
