"""The public pointers, `live.json` and the `_SUCCESS` manifests. They only ever mirror the ledger."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import Literal

from pydantic import Field

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.errors import ConflictError
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry.companions import pilot_days
from fdesl_tasks.registry.entries import Day
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.storage.records import Record

_ROUNDS = 20


class Beside(Frozen):
    version: str
    model: str
    features: Literal["old", "new"]
    """Those of the rows that it scores."""


class Live(Record):
    version: str | None
    model: str | None
    """The key of the ONNX file, below the folder that holds `live.json`."""
    pinned: bool
    beside: Beside | None = Field(default=None, exclude_if=lambda found: found is None)


class Manifest(Record):
    files: tuple[str, ...]
    day: date
    rows: int


class ScoresManifest(Manifest):
    verdict: Verdict
    model_version: str
    device: str
    blind_rows: int
    flags: tuple[str, ...]
    stays: str | None = Field(default=None, exclude_if=lambda key: key is None)


def flags(entry: Day) -> tuple[str, ...]:
    """What a consumer should know before trusting a day's scores."""
    accepted, scores = entry.accepted, entry.scores
    if accepted is None or scores is None:
        return ()
    loses_readings = any(fault.loses_readings for fault in accepted.faults)
    is_repaired = any(fault.is_applied and fault.basis != "maintenance" for fault in accepted.faults)
    is_outdated = bool(entry.outdated_by or accepted.revision) or not (entry.scored or scores.pruned)
    raised = {
        "degraded": accepted.verdict == Verdict.DEGRADED or scores.impaired or loses_readings,
        "sensor_fault": loses_readings or is_repaired or scores.disputed,
        "incomplete": not accepted.complete,
        "stale": entry.stale or is_outdated,
        "unreliable": entry.unreliable,
        "overestimated": entry.overestimated,
        "saw_labels": scores.saw_labels,
    }
    return tuple(name for name, is_raised in raised.items() if is_raised)


def publish(store: Store, days: Iterable[date] = ()) -> Ledger:
    """Brings `live.json` and the days' manifests into line with the ledger, and returns that ledger.

    The pointers are read before the ledger and replaced only if unchanged, and the round is repeated if the
    ledger has moved on meanwhile. So a slow writer cannot leave an old pointer behind.
    """
    days = list(days)
    names = [keys.LIVE, *(keys.manifest(area, day) for day in days for area in (keys.ROWS, keys.SCORES))]
    for _ in range(_ROUNDS):
        seen = {name: store.get(name) for name in names}
        ledger = read_ledger(store)
        wanted = {name: record.encode() for name, record in _pointers(ledger, days).items()}
        changed = [name for name, data in wanted.items() if (blob := seen[name]) is None or blob.data != data]
        if not changed:
            return ledger
        with suppress(ConflictError):
            for name in changed:
                store.swap(name, wanted[name], seen[name])
            if read_ledger(store) == ledger:
                return ledger
    raise ConflictError(f"{store.url(changed[0])} keeps changing under this run. Try again later.")


def unpublished(store: Store, ledger: Ledger, days: Iterable[date]) -> list[date]:
    """Those whose manifests lag behind the ledger. Of a day's two, the one written last vouches for both."""
    last = {day: list(_manifests(day, ledger.days[day]).items())[-1:] for day in days}
    return [
        day
        for day, found in last.items()
        for key, manifest in found
        if (blob := store.get(key)) is None or blob.data != manifest.encode()
    ]


def _pointers(ledger: Ledger, days: list[date]) -> dict[str, Record]:
    pointers: dict[str, Record] = {}
    if ledger.history:
        model = keys.ModelFiles(ledger.live).onnx if ledger.live else None
        pointers[keys.LIVE] = Live(
            version=ledger.live, model=model, pinned=ledger.pinned, beside=_beside(ledger)
        )
    for day in days:
        pointers |= _manifests(day, ledger.days[day]) if day in ledger.days else {}
    return pointers


def _beside(ledger: Ledger) -> Beside | None:
    """The version that scored some of the latest day's rows beside the live one."""
    day = next(iter(ledger.accepted()), None)
    scores = ledger.days[day].scores if day else None
    if not (scores and scores.version == ledger.live and (version := scores.earlier_version)):
        return None
    features: Literal["old", "new"] = "new" if version in pilot_days(ledger) else "old"
    return Beside(version=version, model=keys.ModelFiles(version).onnx, features=features)


def _manifests(day: date, entry: Day) -> dict[str, Record]:
    """In the order of writing: a day's scores become visible last."""
    manifests: dict[str, Record] = {}
    if entry.accepted is None:
        return manifests
    scores = entry.scores if entry.scores and not entry.scores.pruned else None
    rows = scores.rows if scores else entry.accepted.rows
    if scores or not entry.pruned:
        files = _files(rows.run, rows.parts)
        manifests[keys.manifest(keys.ROWS, day)] = Manifest(files=files, day=day, rows=rows.count)
    if scores:
        manifests[keys.manifest(keys.SCORES, day)] = ScoresManifest(
            files=_files(scores.run, rows.parts),
            day=day,
            rows=rows.count,
            verdict=entry.accepted.verdict,
            model_version=scores.version,
            device=scores.device,
            blind_rows=scores.blind_rows,
            flags=flags(entry),
            stays=keys.stays(scores.run) if scores.has_stays else None,
        )
    return manifests


def _files(run: str, parts: int) -> tuple[str, ...]:
    return tuple(keys.part(run, number) for number in range(parts))
