"""Tries, harmlessly, everything that a night will depend on."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from fdesl_tasks.common.text import counted
from fdesl_tasks.errors import ConflictError, FdeslError, LedgerError, StoreError
from fdesl_tasks.ingest.landing import Landing, Listing
from fdesl_tasks.integrations.syncing import CheckResult
from fdesl_tasks.kinds import Pretrained, if_pretrained
from fdesl_tasks.learning import SupervisedClassifier
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.registry import ledger_file
from fdesl_tasks.registry.damage import find_damage
from fdesl_tasks.registry.days import find_pins
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.registry.retention import check_whole
from fdesl_tasks.registry.row_settings import check_settings
from fdesl_tasks.registry.versions import load_scorer
from fdesl_tasks.storage import Blob, Store, keys
from fdesl_tasks.stream import Stream
from fdesl_tasks.validation.suites import load_expectations, own_suites

_RACERS = 8


def preflight(stream: Stream, day: date) -> Iterator[CheckResult]:
    """`day` is the one whose files are looked for."""
    trials: dict[str, Callable[[], str]] = {
        "suites": partial(_suites, stream),
        "input": lambda: _readable(stream.input, day),
        "labels": lambda: _readable(stream.labels, day) if stream.labels else "none are configured",
        "ledger": partial(_ledger, stream),
        "files": partial(_files, stream),
        "settings": partial(_settings, stream),
        "store": lambda: _conditional_writes(stream.store),
        **({"encoder": partial(_encoder, stream, kind)} if (kind := if_pretrained(stream.kind)) else {}),
        "training": lambda: f"runs on {_toy_model(stream.training_device).device_}",
        "scoring": lambda: (
            f"runs on {Scorer(_toy_model('cpu').to_onnx_bytes(), stream.scoring_device).device}"
        ),
        "live model": partial(_live_model, stream),
    }
    for subject, trial in trials.items():
        try:
            yield CheckResult(subject, True, trial())
        except LedgerError as error:  # all that follows would say the same
            yield CheckResult(subject, False, str(error))
            return
        except FdeslError as error:
            yield CheckResult(subject, False, str(error))


def _suites(stream: Stream) -> str:
    folder = own_suites(stream.config)
    return counted(len(load_expectations(folder, stream.name, stream.settings.kind)), "expectation")


def _readable(landing: Landing, day: date) -> str:
    files = Listing.of(landing, day).files
    if files:
        landing.store.get(min(files.values(), key=lambda entry: entry.size).key)
    return f"{counted(len(files), 'file')} in {landing.location.show(day)}"


def _ledger(stream: Stream) -> str:
    ledger = ledger_file.read_checked(stream.store, Ledger)
    check_whole(stream.store, ledger, stream.store.list(keys.SCORES))
    return f"holds {counted(len(ledger.days), 'day')}"


def _files(stream: Stream) -> str:
    if (damage := find_damage(stream, read_ledger(stream.store))).first:
        raise StoreError(damage.describe(stream))
    return "all that the ledger counts on are there"


def _settings(stream: Stream) -> str:
    check_settings(stream, read_ledger(stream.store))
    return "give rows of the same meaning as those stored"


def _encoder(stream: Stream, kind: Pretrained) -> str:
    kind.load_pretrained(find_pins(stream.store, stream.kind) or {})
    return f"{kind.pretrained} loads"


def _conditional_writes(store: Store) -> str:
    read_ledger(store)  # a store of a newer format is refused before anything is written to it
    key = keys.PROBES + keys.new_id()

    def wins(seen: Blob | None, racer: int) -> bool:
        try:
            store.swap(key, f"{keys.new_id()} {racer}".encode(), seen)
        except ConflictError:
            return False
        return True

    try:
        with ThreadPoolExecutor(_RACERS) as pool:
            for _ in ("create", "replace"):
                if (winners := sum(pool.map(partial(wins, store.get(key)), range(_RACERS)))) != 1:
                    raise StoreError(
                        f"{store.url()} ignores conditional writes: {winners} of {_RACERS} racing "
                        "writers won. Two runs could corrupt it. "
                        "Use a server that honours If-Match and If-None-Match."
                    )
    finally:
        store.delete([key])
    return f"{store.url()} is writable, and honours conditional writes"


def _toy_model(device: str) -> SupervisedClassifier:
    values = np.linspace(-1, 1, 40)
    return SupervisedClassifier(random_state=0, device=device).fit(pd.DataFrame({"x": values}), values > 0)


def _live_model(stream: Stream) -> str:
    version = read_ledger(stream.store).live
    return (
        f"{version} loads on {load_scorer(stream.store, version, stream.scoring_device).device}"
        if version
        else "there is none yet"
    )
