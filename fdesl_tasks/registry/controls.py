"""What a person can do to the live model. All of it needs only the store."""

from fdesl_tasks.errors import ModelError
from fdesl_tasks.registry.companions import pilot_days
from fdesl_tasks.registry.ledger import Ledger, read_ledger, update_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.registry.versions import can_score, is_swept, read_card, read_onnx
from fdesl_tasks.storage import Store


def rollback(store: Store, to: str | None = None, *, hold: bool = True, reason: str = "") -> Ledger:
    """Goes back to the version before the live one, or to a chosen one.

    It is pinned unless `hold` is false: the next night would otherwise train on the same data again.
    """
    return _move(store, "rollback", to or _predecessor(store, read_ledger(store)), hold, reason)


def promote(store: Store, version: str, *, reason: str = "") -> Ledger:
    """Makes a version live, whatever the gate said of it. A pin stays, and now holds this version.

    A pilot's version only goes beside the live one, for the rows that it was made for.
    """
    if day := pilot_days(read_ledger(store)).get(version):
        read_onnx(store, read_card(store, version))

        def change(ledger: Ledger) -> Ledger:
            accepted = ledger.accepted()[day]
            attempt = accepted.attempt and accepted.attempt.replace(outcome="beside")
            return ledger.with_day(day, ledger.days[day].replace(accepted=accepted.replace(attempt=attempt)))

        return update_ledger(store, change)
    return _move(store, "promote", version, read_ledger(store).pinned, reason)


def pin(store: Store, version: str | None = None, *, reason: str = "") -> Ledger:
    """Holds the live version, or a chosen one, until `unpin`."""
    return _move(store, "pin", version or live_version(read_ledger(store)), True, reason)


def unpin(store: Store, *, reason: str = "") -> Ledger:
    def change(ledger: Ledger) -> Ledger:
        return (
            ledger.moved("unpin", ledger.live, reason or "By hand.").replace(pinned=False)
            if ledger.pinned
            else ledger
        )

    update_ledger(store, change)
    return publish(store)


def _move(store: Store, action: str, version: str, pinned: bool, reason: str) -> Ledger:
    refuse_retired(ledger := read_ledger(store), version)
    if is_swept(ledger, version):
        raise ModelError(f"{version} has been pruned, so it cannot go live. Choose a later version.")
    card = read_card(store, version)
    read_onnx(store, card)
    if card.metrics.onnx_difference is None:
        raise ModelError(f"{version} does not match its trained model in onnxruntime, so it cannot go live.")

    def change(ledger: Ledger) -> Ledger:
        if (ledger.live, ledger.pinned) == (version, pinned):
            return ledger
        return ledger.moved(action, version, reason or "By hand.").replace(pinned=pinned)

    update_ledger(store, change)
    return publish(store)


def refuse_retired(ledger: Ledger, version: str) -> None:
    if version in ledger.retired:
        raise ModelError(
            f"{version} was made for rows of earlier settings, and would misread today's. To use it again, "
            "put those settings back and run `fdesl rebuild`."
        )


def live_version(ledger: Ledger) -> str:
    if ledger.live is None:
        raise ModelError(
            "The stream has no live model yet. It gets one on the first night after labels land."
        )
    return ledger.live


def _predecessor(store: Store, ledger: Ledger) -> str:
    """Versions whose files are gone are passed over."""
    live, earlier = live_version(ledger), ledger.lineage[-2::-1]
    if found := next((version for version in earlier if can_score(store, ledger, version)), None):
        return found
    fault = (
        f"No version before {live} still has its files" if earlier else f"No version was live before {live}"
    )
    if not can_score(store, ledger, live):
        raise ModelError(f"{fault}, and its own are lost. `fdesl rebuild {store.name}` makes them again.")
    raise ModelError(f"{fault}. Name one with --to; `fdesl history` lists them.")
