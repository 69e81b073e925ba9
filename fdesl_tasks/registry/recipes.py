"""Keeps the live model's `row_recipe` in step with how the night reads the sensors."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Any

from fdesl_tasks.errors import ModelError
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.maintenance import as_recipe
from fdesl_tasks.registry.cards import read_card, read_onnx
from fdesl_tasks.registry.ledger import Ledger, update_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.registry.versions import usable_name
from fdesl_tasks.storage import keys
from fdesl_tasks.storage.records import fingerprint
from fdesl_tasks.stream import Stream

_KEYS = ("aliases", "maintenance")


def corrections(
    stream: Stream, faults: Mapping[date, Sequence[SensorFault]], day: date, features: Collection[str] = ()
) -> dict[str, Any]:
    """The part of a recipe that can change while the model stays: the settings, and the corrections in force.

    A sensor that is found broken needs an entry only while it is among the model's `features`.
    """
    aliases, entries = stream.kind.aliases, []
    for fault in faults[day]:
        if not fault.is_applied or fault.basis == "maintenance" or fault.until:
            continue
        if fault.new_name:
            aliases[fault.new_name] = fault.feature
        elif fault.conversion or fault.feature in features:
            starts = (first.start for first in faults.get(fault.since, ()) if first.feature == fault.feature)
            entries.append(
                fault.replace(start=next(starts, None) or stream.settings.day_span(fault.since)[0])
            )
    values = aliases, as_recipe([*stream.maintenance, *entries])
    return {key: value for key, value in zip(_KEYS, values, strict=True) if value}


def reissue(stream: Stream, ledger: Ledger, day: date) -> None:
    """A version never changes, so the live model gets its new recipe as a version of its own."""
    store, live = stream.store, ledger.live
    if live is None or ledger.pinned or ledger.is_old(day):
        return
    try:
        card = read_card(store, live)
        faults = {past: found.faults for past, found in ledger.accepted().items()}
        if (wanted := corrections(stream, faults, day, card.features)) == card.corrections:
            return
        data = read_onnx(store, card)
    except ModelError:  # which scoring reports
        return
    from fdesl_tasks.serving.recipe import with_recipe  # most nights need no onnx

    if (onnx := with_recipe(data, {key: wanted.get(key) for key in _KEYS})) is None:
        return
    version = usable_name(store, f"{day}-{card.method}-{fingerprint([live, wanted])[:8]}")
    cause = f"It is {live}, with a recipe that reads the sensors as the night now does."
    old, new = keys.ModelFiles(live), keys.ModelFiles(version)
    for source, target in ((old.weights, new.weights), (old.carried, new.carried)):
        if blob := store.get(source):
            store.create(target, blob.data)
    store.create(new.onnx, onnx)
    digest = hashlib.sha256(onnx).hexdigest()
    card = card.replace(version=version, day=day, cause=cause, parent=live, onnx_sha256=digest)
    store.create(new.card, card.replace(corrections=wanted).encode())
    update_ledger(
        store,
        lambda now: now.moved("promote", version, cause, day) if now.live == live and not now.pinned else now,
    )
    publish(store)
