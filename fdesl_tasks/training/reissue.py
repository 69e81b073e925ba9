"""Publishes the live model again when its file is out of date, since a version never changes."""

import hashlib
from collections.abc import Collection, Sequence
from datetime import date
from typing import Any

from fdesl_tasks.common.packages import large_imports
from fdesl_tasks.errors import ModelError
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.maintenance import as_recipe
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.transitions import record_reissue
from fdesl_tasks.registry.versions import Card, is_whole, read_card, read_onnx, usable_name
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.storage.records import fingerprint
from fdesl_tasks.stream import Stream


def reissue(stream: Stream, ledger: Ledger, day: date) -> None:
    """Its recipe must read the sensors as the night does, and its graph must hold no labelled row."""
    store, live = stream.store, ledger.live
    if live is None or ledger.pinned or ledger.is_old(day):
        return
    try:
        card = read_card(store, live)
    except ModelError:  # which scoring reports
        return
    wanted = corrections(stream, ledger.accepted()[day].faults, card.features)
    if (wanted == card.corrections and not card.holds_rows) or not is_whole(store, ledger, live):
        return
    from fdesl_tasks.model.export import recipe_of, with_recipe  # most nights need no onnx

    published = read_onnx(store, card)
    onnx = with_recipe(published, {key: wanted.get(key) for key in CORRECTIONS})
    if card.holds_rows:
        with large_imports():
            from fdesl_tasks.training import learner

        onnx = learner.to_onnx(store.read(keys.ModelFiles(live).weights), recipe_of(onnx or published))
        cause = f"It is {live}, without the labelled rows that its file holds."
    else:
        cause = f"It is {live}, with a recipe that reads the sensors as the night now does."
    if onnx is None:
        return
    version = usable_name(store, f"{day}-{card.method}-{fingerprint([live, wanted])[:8]}")
    card = card.replace(version=version, day=day, cause=cause, parent=live, corrections=wanted)
    _store_copy(store, live, card.replace(distilled=card.method == "refine"), onnx)
    record_reissue(store, live, version, cause, day)


def _store_copy(store: Store, original: str, card: Card, onnx: bytes) -> None:
    old, new = keys.ModelFiles(original), keys.ModelFiles(card.version)
    for source, target in ((old.weights, new.weights), (old.carried, new.carried)):
        if blob := store.get(source):
            store.create(target, blob.data)
    store.create(new.onnx, onnx)
    digest = hashlib.sha256(store.read(new.onnx)).hexdigest()  # a racing run may have written it first
    store.create(new.card, card.replace(onnx_sha256=digest).encode())


CORRECTIONS = ("aliases", "maintenance")


def corrections(
    stream: Stream, faults: Sequence[SensorFault], features: Collection[str] = ()
) -> dict[str, Any]:
    """The part of a recipe that can change while the model stays: the settings, and the corrections in force.

    A sensor that is found broken needs an entry only while it is among the model's `features`.
    """
    aliases, entries = stream.kind.aliases, []
    for fault in faults:
        if not fault.is_applied or fault.basis == "maintenance" or fault.until:
            continue
        if fault.new_name:
            aliases[fault.new_name] = fault.feature
        elif fault.conversion or fault.feature in features:
            midnight = stream.settings.day_span(fault.since)[0]
            entries.append(fault.replace(start=fault.start or fault.onset or midnight))
    values = aliases, as_recipe([*stream.maintenance, *entries])
    return {key: value for key, value in zip(CORRECTIONS, values, strict=True) if value}
