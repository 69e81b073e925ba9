"""Takes the steps of the table: one at a time for the DAG's tasks, or all of them for `fdesl run`."""

import logging
from collections.abc import Callable
from datetime import date
from typing import Any

from fdesl_tasks.common.progress import track
from fdesl_tasks.errors import DayFailedError, StoreError
from fdesl_tasks.monitoring.docs import refresh_index
from fdesl_tasks.night.candidate import is_blind
from fdesl_tasks.night.labels import history_of
from fdesl_tasks.night.table import NIGHT, Step
from fdesl_tasks.registry import results
from fdesl_tasks.registry.controls import pin
from fdesl_tasks.registry.drafts import Draft, commit_draft
from fdesl_tasks.registry.entries import Day
from fdesl_tasks.registry.failures import noting_unfinished, recording_failure
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.storage import keys
from fdesl_tasks.storage.remembering import RememberingStore
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

RESULTS: dict[str, type[results.StepResult]] = {
    "batch": results.IngestResult,
    "validation": results.ValidationResult,
    "intake": results.LabelIntake,
    "detection": results.Detection,
    "plan": results.Plan,
    "decision": results.GateDecision,
}
_OPTIONAL = {"plan": None, "decision": None}
_OPTIONS = {"force": False, "approval": None, "sharded_as": None}


class Night:
    """The values that a day's steps read and write. A result that it lacks is fetched from the store.

    `history` is made of `batch`, `intake` and `detection`: the stored days, with tonight's rows and labels.
    """

    def __init__(self, stream: Stream, day: date, run: keys.Run | None = None, **known: Any) -> None:
        self.stream = stream.with_store(RememberingStore(stream.store))
        self._values = _OPTIONS | {"day": day, "run": run} | known

    def __getitem__(self, name: str) -> Any:
        if name == "history" and name not in self._values:
            known = self["day"], self["batch"], self["intake"], self["detection"].faults
            self._values[name] = history_of(self.stream.store, *known)
        elif name not in self._values:
            fetch = RESULTS[name].find if name in _OPTIONAL else RESULTS[name].load
            self._values[name] = fetch(self.stream.store, self["run"])
        return self._values[name]

    def take(self, step: Step) -> Any:
        """Gives what the step's function gave. Each value in that is known by its type from then on."""
        given = step.load()(self.stream, **{name: self[name] for name in step.reads})
        for value in given if isinstance(given, tuple) else (given,):
            self._values |= {
                name: value for name in step.writes if type(value) is RESULTS.get(name, keys.Run)
            }
        return given


def run_day(
    stream: Stream, day: date, *, force: bool = False, on_step: Callable[[str], None] = lambda _: None
) -> Day:
    """`on_step` is told the name of each step as it starts. A step that breaks is put on record."""
    night, is_put_off = Night(stream, day, force=force, **_OPTIONAL), False
    given: dict[str, Any] = {}
    for step in NIGHT:
        has_candidate = night["plan"] and not (night["decision"] or is_put_off)
        if not {"always": True, "rows": night["run"], "candidate": has_candidate}[step.when]:
            continue
        on_step(step.name)
        with recording_failure(stream, day, step.name):
            if step.when == "candidate":
                is_put_off = not _attempt(night, step)
            else:
                given[step.name] = night.take(step)
    entry: Day = given["report"]
    return entry


def _attempt(night: Night, step: Step) -> bool:
    """Whether the step or its fallback came to its end. If no model could score the day, one of them must."""
    try:
        with noting_unfinished(night.stream.store, night["run"]):
            night.take(step)
    except StoreError:
        raise
    except Exception:
        log.info("The step %s broke.", step.name, exc_info=True)
        if step.fallback and _falls_back(night, step.fallback):
            return True
        if is_blind(night["history"], night["day"], night["detection"]):
            raise
        return False
    return True


def _falls_back(night: Night, fallback: Step) -> bool:
    try:
        return night.take(fallback) is not None
    except StoreError:
        raise
    except Exception:
        log.info("So did %s.", fallback.name, exc_info=True)
        return False


def rebuild(stream: Stream, draft: Draft, on_day: Callable[[date, Day], None] = lambda *_: None) -> Ledger:
    """A rejected day is passed over, as on any night. Any other failure leaves the stream as it was."""
    pinned_from = draft.pinned_from
    for day in track(draft.days, "rebuilding"):
        if day == pinned_from:
            pin(draft.stream.store, draft.base.live, reason="It stays pinned.")
        try:
            run_day(draft.stream, day, force=True)
        except DayFailedError as error:
            log.warning("%s", error)
        on_day(day, read_ledger(draft.stream.store).days[day])
    ledger = commit_draft(stream, draft)
    refresh_index(stream, ledger)
    return ledger
