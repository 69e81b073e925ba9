"""Restores a ledger that is lost, damaged or out of date: from its copy, and from the store's other files."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import TypeVar

import polars as pl

from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.errors import DamagedRecordError, ModelError, StoreError
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry import ledger_file
from fdesl_tasks.registry.entries import Accepted, Attempt, Day, Move, Scores
from fdesl_tasks.registry.ledger import Ledger, Regrade, update_ledger
from fdesl_tasks.registry.publishing import Live, Manifest, ScoresManifest, publish
from fdesl_tasks.registry.results import (
    Detection,
    GateDecision,
    IngestResult,
    LabelIntake,
    Plan,
    ValidationResult,
)
from fdesl_tasks.registry.scores import ScoresCopy
from fdesl_tasks.registry.upgrades import upgraded_faults
from fdesl_tasks.registry.versions import read_card
from fdesl_tasks.rows.files import read_table
from fdesl_tasks.storage import Blob, Store, keys, records

R = TypeVar("R", bound=records.Record)

_UNRECORDED = "Its time and its reason were lost with the ledger."


@dataclass(frozen=True)
class Repair:
    ledger: Ledger
    done: tuple[str, ...] = ()
    """Empty if the ledger was sound."""
    lost: tuple[str, ...] = ()
    """What could not be restored."""


def repair(store: Store, regrade: Regrade) -> Repair:
    """It deletes nothing, and sets aside what it replaces. A ledger of a newer release is refused."""
    copy_blob, blob = store.get(keys.LEDGER_COPY), store.get(keys.LEDGER)
    own, copy = _readable(store, keys.LEDGER, blob), _readable(store, keys.LEDGER_COPY, copy_blob)
    base, done = own or Ledger(), []
    if copy and (own is None or own.lacks(copy)):
        base = copy
        done.append(f"Restored the ledger from its copy, {store.url(keys.LEDGER_COPY)}.")
    found = _recovered(store, base, regrade)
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


@dataclass(frozen=True)
class _Judged:
    """A run that came as far as its verdict."""

    run: keys.Run
    batch: IngestResult
    detection: Detection


def _recovered(store: Store, base: Ledger, regrade: Regrade) -> Repair:
    """With the days that it does not know, from the runs' records, the manifests and `live.json`.

    Data Docs pages and manifests are written only once a run counts, so they tell it from one that died.
    """
    files, ledger, known = _Remains(store), base, base.accepted()
    broken: list[str] = []
    for day in sorted(files.runs.keys() - known.keys() - set(base.forgotten)):
        try:
            ledger = files.with_day(ledger, day)
        except (StoreError, ModelError):
            broken.append(str(day))
    days = [day for day, entry in ledger.days.items() if entry != base.days.get(day)]
    live = files.find(keys.LIVE, Live)
    if not days and (live is None or live.version in {None, *(move.version for move in base.history)}):
        return Repair(base)

    if live and (live.version, live.pinned) != (ledger.live, ledger.pinned):
        action = "rollback" if live.version != ledger.live else "pin" if live.pinned else "unpin"
        ledger = ledger.moved(action, live.version, _UNRECORDED).replace(pinned=live.pinned)
    ledger = ledger.replace(first_day=min(filter(None, [base.first_day, *days]), default=None))
    for day in days:
        with suppress(StoreError):
            ledger = regrade(ledger, [day])
    done = f"Rebuilt {counted(len(days), 'day')} and the live model from the store's files."
    return Repair(ledger, (done,), tuple(_losses(ledger, days, broken, has_pointer=live is not None)))


def _losses(ledger: Ledger, days: list[date], broken: list[str], *, has_pointer: bool) -> list[str]:
    lost = [
        "The times and reasons of rollbacks and pins, and the nights without data.",
        "Open requests for labels.",
    ]
    if ledger.live and not has_pointer:
        lost.append("Whether the last model that was promoted was still live or pinned: live.json is gone.")
    groups = {
        "The reasons why these days were rejected": [
            str(day) for day in days if ledger.days[day].verdict == Verdict.REJECTED
        ],
        "These days' own estimates, for which their models' stand in until `fdesl rescore`": [
            str(day)
            for day in days
            if (scores := ledger.days[day].scores) and not (scores.per_class or scores.units)
        ],
        "The figures of these pruned days": [str(day) for day in days if ledger.days[day].pruned],
        "These days, whose records are damaged or gone. Run them again": broken,
    }
    return lost + [f"{what}: {abbreviate(which, 10)}." for what, which in groups.items() if which]


class _Remains:
    """What one listing of the store shows."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._written: dict[str, datetime] = {entry.key: entry.modified for entry in store.list()}
        self.runs: dict[date, list[keys.Run]] = defaultdict(list)
        """Of each day, the oldest first."""
        for key in sorted(self._written, key=self._written.__getitem__):
            if (run := keys.run_of(key)) and run not in self.runs[run.day]:
                self.runs[run.day].append(run)

    def find(self, key: str, kind: type[R]) -> R | None:
        with suppress(DamagedRecordError):
            return records.find(self._store, key, kind) if key in self._written else None
        return None

    def with_day(self, ledger: Ledger, day: date) -> Ledger:
        shown = [run for run in self.runs[day] if keys.docs_page(day, run.id) in self._written]
        if judged := self._accepted_run(day, shown):
            ledger = self._with_accepted(ledger, judged)
        elif day in ledger.days:
            return ledger
        if shown and (last := shown[-1]).folder + ValidationResult.file not in self._written:
            entry = ledger.days.get(day) or Day(verdict=Verdict.REJECTED, live=ledger.live_on(day))
            reason = "The reason was lost with the ledger. The day's validation result still has it."
            entry = entry.replace(verdict=Verdict.REJECTED, reasons=(reason,), run=last.id)
            if not entry.accepted and (batch := IngestResult.find(self._store, last)):
                entry = entry.replace(seen=batch.seen, counts=batch.counts)
            ledger = ledger.with_day(day, entry)
        return ledger

    def _accepted_run(self, day: date, shown: list[keys.Run]) -> _Judged | None:
        judged = [
            _Judged(run, IngestResult.load(self._store, run), detection)
            for run in reversed(self.runs[day])
            if (detection := Detection.find(self._store, run))
        ]
        firsts = [each for each in judged if not each.detection.repeat]
        manifest = self.find(keys.manifest(keys.ROWS, day), Manifest)
        if manifest is None:  # it was pruned or, if its rows are still there, forgotten
            return next((e for e in firsts if e.run in shown and not self._has_rows(day, e.batch)), None)
        rows = next((e.batch.rows for e in judged if keys.part(e.batch.rows.run, 0) in manifest.files), None)
        if rows is None:
            raise StoreError(f"No run's records match the manifest of {day}.")
        # The rows of a pruned day are brought back by another run than the one that judged them.
        alike = [each for each in firsts if each.batch.rows.source == rows.source]
        best = max(alike, key=lambda each: (each.batch.rows == rows, each.run in shown), default=None)
        return best and replace(best, batch=best.batch.replace(rows=rows))

    def _has_rows(self, day: date, batch: IngestResult) -> bool:
        return keys.day_folder(keys.ROWS, day) + keys.part(batch.rows.run, 0) in self._written

    def _with_accepted(self, ledger: Ledger, judged: _Judged) -> Ledger:
        run, batch, detection = judged.run, judged.batch, judged.detection
        first = self._first_run(judged)
        manifest = self.find(keys.manifest(keys.SCORES, run.day), ScoresManifest)
        attempt = self._attempt(first) if first else None
        if first:
            ledger = self._with_moves(ledger, first, attempt)
        labels = dict(ledger.labels)
        for each in self.runs[run.day]:
            if intake := LabelIntake.find(self._store, each):
                labels |= {
                    day: found
                    for day, found in intake.labels.items()
                    if found.copy_id is None or keys.LabelCopy(day, found.copy_id).table in self._written
                }
        live = ledger.live if first else ledger.live_on(run.day)
        pruned = not self._has_rows(run.day, batch)
        accepted = Accepted(
            faults=upgraded_faults(detection.faults),
            run=run.id,
            verdict=detection.verdict,
            rows=batch.rows,
            complete=not batch.missing,
            state_run=first.run.id if first else None,
            grounds=detection.grounds,
            drift=detection.drift,
            attempt=attempt,
            unscored=None if manifest else "no_survivors" if live and not pruned else "no_model",
        )
        validation = ValidationResult.find(self._store, run)
        entry = Day(
            verdict=detection.verdict,
            reasons=detection.reasons,
            warnings=(*batch.warnings, *(validation.warnings if validation else ())),
            run=run.id,
            seen=batch.seen,
            counts=batch.counts,
            live=live,
            accepted=accepted,
            scores=self._scores(manifest, accepted) if manifest else None,
            pruned=pruned,
        )
        return ledger.with_day(run.day, entry).replace(labels=dict(sorted(labels.items())))

    def _first_run(self, judged: _Judged) -> _Judged | None:
        """The run that gave the day its place in the stream's life. None if it was filled in later."""
        while judged.detection.basis.old:
            if (earlier := judged.detection.basis.own_run) is None:
                return None
            run = keys.Run(judged.run.day, earlier)
            if (detection := Detection.find(self._store, run)) is None:
                return None
            judged = _Judged(run, IngestResult.load(self._store, run), detection)
        return judged

    def _attempt(self, judged: _Judged) -> Attempt | None:
        run = judged.run
        plan, decision = Plan.find(self._store, run), GateDecision.find(self._store, run)
        if plan is None or decision is None or decision.version is None:
            return None
        went_live = decision.passed and self._went_live(run.day, plan.version)
        return Attempt(
            version=plan.version,
            method=plan.method,
            outcome="promoted" if went_live else "held" if decision.passed else "refused",
            reasons=decision.reasons,
            parent=judged.detection.parent,
            current_rows=plan.current_rows,
            optional=plan.optional,
        )

    def _went_live(self, day: date, version: str) -> bool:
        """It did if it scored its day, or if the next day started from it, or if it is live now."""
        manifest = self.find(keys.manifest(keys.SCORES, day), ScoresManifest)
        following = min((later for later in self.runs if later > day), default=None)
        detections = (Detection.find(self._store, run) for run in (self.runs[following] if following else ()))
        live = self.find(keys.LIVE, Live)
        return version in {
            manifest and manifest.model_version,
            live and live.version,
            *(detection.parent for detection in detections if detection),
        }

    def _with_moves(self, ledger: Ledger, judged: _Judged, attempt: Attempt | None) -> Ledger:
        run, parent = judged.run, judged.detection.parent
        moves: list[dict[str, object]] = []
        at = self._written[run.folder + Detection.file]
        if parent and parent != ledger.live:
            was_live = any(move.version == parent for move in ledger.history)
            action = "rollback" if was_live else "promote"
            moves.append({"day": None, "action": action, "version": parent, "reason": _UNRECORDED})
        if attempt and attempt.outcome == "promoted":
            reason = " ".join((Plan.load(self._store, run).cause, *attempt.reasons))
            moves.append({"day": run.day, "action": "promote", "version": attempt.version, "reason": reason})
        return ledger.replace(
            history=(*ledger.history, *(Move.model_validate(m | {"at": at}) for m in moves))
        )

    def _scores(self, manifest: ScoresManifest, accepted: Accepted) -> Scores:
        """Earlier releases kept a day's figures in the ledger alone."""
        run = manifest.files[0].partition("/")[0]
        if kept := self.find(keys.Run(manifest.day, accepted.rows.run).figures(run), ScoresCopy):
            return kept.scores.replace(rows=accepted.rows, accepted_run=accepted.run)
        folder, card = (
            keys.day_folder(keys.SCORES, manifest.day),
            read_card(self._store, manifest.model_version),
        )
        table = pl.concat(
            read_table(self._store, folder + name, ("prediction", "model_version")) for name in manifest.files
        )
        return Scores(
            run=run,
            rows=accepted.rows,
            accepted_run=accepted.run,
            version=card.version,
            device=manifest.device,
            estimated_accuracy=card.metrics.estimated_accuracy,
            interval=(0, 1) if "unreliable" in manifest.flags else card.metrics.interval,
            mix=dict(sorted(Counter(table["prediction"]).items())) if card.classes else {},
            units=card.metrics.units,
            blind_rows=manifest.blind_rows,
            earlier_version=next(iter(set(table["model_version"].unique()) - {card.version}), None),
            impaired="degraded" in manifest.flags and manifest.verdict != Verdict.DEGRADED,
            unreliable="unreliable" in manifest.flags,
            saw_labels="saw_labels" in manifest.flags,
        )
