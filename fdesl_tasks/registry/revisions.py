"""Changes what earlier days' sensors are taken to have done, once labels or a person have spoken."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.faults import SensorFault, masked, repair_profile
from fdesl_tasks.registry.days import read_profile
from fdesl_tasks.registry.entries import Revision
from fdesl_tasks.registry.ledger import Ledger, update_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.registry.versions import Card, find_card
from fdesl_tasks.storage import Store, keys


@dataclass(frozen=True)
class Revised:
    faults: Sequence[SensorFault]
    relearnt: bool = False


def record_revisions(store: Store, seen: Ledger, days: Mapping[date, Revised]) -> Ledger:
    """The days count as stale until they are scored again. `seen` is the ledger that they were made from."""

    def change(ledger: Ledger) -> Ledger:
        accepted, before = ledger.accepted(), seen.accepted()
        for day, new in days.items():
            own = accepted.get(day)
            if own and (own.run, own.faults) == (before[day].run, before[day].faults):
                since = min(fault.since for fault in set(own.faults) ^ set(new.faults))
                revision = Revision(since=since, relearnt=new.relearnt)
                own = own.replace(faults=tuple(new.faults), revision=revision)
                ledger = ledger.with_day(day, ledger.days[day].replace(accepted=own))
        return ledger

    update_ledger(store, change)
    return publish(store, days)


def drop_revision(store: Store, day: date) -> None:
    """For a day that cannot be scored again."""

    def change(ledger: Ledger) -> Ledger:
        accepted = ledger.accepted()[day].replace(revision=None)
        return ledger.with_day(day, ledger.days[day].replace(accepted=accepted))

    update_ledger(store, change)
    publish(store, [day])


def version_after_revision(store: Store, ledger: Ledger, day: date, change_share: float) -> str | None:
    """Of the day's own version, the live one and that from before the faults, the first that suits it best.

    One that has seen the day's labels would cost the day its measured accuracy, so it comes last.
    """
    entry, accepted = ledger.days[day], ledger.accepted()[day]
    assert accepted.revision
    today = repair_profile(read_profile(store, day, accepted.rows), accepted.faults)
    relearnt, sick = accepted.revision.relearnt, masked(accepted.faults)

    def misfit(card: Card) -> tuple[float, bool, bool]:
        lost = silences(card.reference.rates, today.rates, today.rows)
        gone = lost.share if lost.share >= change_share or sick.intersection(lost.features) else 0.0
        leaves_out = any(name in today.features for name in card.without)
        return gone, leaves_out, not relearnt and day in card.labelled_days

    own = entry.scores.version if entry.scores else None
    before = ledger.trusted_on(accepted.revision.since - timedelta(days=1))
    versions = dict.fromkeys((ledger.live, own, before) if relearnt else (own, before, ledger.live))
    stored = (name for name in versions if name and store.get(keys.ModelFiles(name).onnx))
    cards = (card for name in stored if name not in ledger.retired and (card := find_card(store, name)))
    best = min(cards, key=misfit, default=None)
    return best.version if best else None
