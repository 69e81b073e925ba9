"""Restores a ledger that is lost, damaged or out of date: from its copy, and from the store's other files."""

from contextlib import suppress
from dataclasses import dataclass

from fdesl_tasks.errors import DamagedRecordError
from fdesl_tasks.registry import ledger_file
from fdesl_tasks.registry.ledger import Ledger, update_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.registry.salvage import salvage
from fdesl_tasks.storage import Blob, Store, keys


@dataclass(frozen=True)
class Repair:
    ledger: Ledger
    done: tuple[str, ...]
    """Empty if the ledger was sound."""
    lost: tuple[str, ...]
    """What could not be restored."""


def repair(store: Store) -> Repair:
    """It deletes nothing, and sets aside what it replaces. A ledger of a newer release is refused."""
    copy_blob, blob = store.get(keys.LEDGER_COPY), store.get(keys.LEDGER)
    own, copy = _readable(store, keys.LEDGER, blob), _readable(store, keys.LEDGER_COPY, copy_blob)
    base, done = own or Ledger(), []
    if copy and (own is None or own.lacks(copy)):
        base = copy
        done.append(f"Restored the ledger from its copy, {store.url(keys.LEDGER_COPY)}.")
    found = salvage(store, base)
    done += found.done
    if own is None and not done and (blob or any(keys.implies_ledger(e.key) for e in store.list())):
        done.append("No run had finished, so the ledger starts empty.")
    if done:
        if blob:
            store.create(aside := keys.replaced_ledger(keys.new_id()), blob.data)
            done.append(f"The ledger that was there is now {store.url(aside)}.")
        store.swap(keys.LEDGER, found.ledger.encode(), blob)
    update_ledger(store, lambda ledger: ledger)  # brings the copy up to date
    ledger = publish(store, found.ledger.days)
    return Repair(ledger, tuple(done), found.lost)


def _readable(store: Store, key: str, blob: Blob | None) -> Ledger | None:
    with suppress(DamagedRecordError):
        return ledger_file.parse(Ledger, blob, store.url(key)) if blob else None
    return None
