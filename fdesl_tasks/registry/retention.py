"""Pruning: what may go from a stream's store, and its removal."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.registry.ledger import Ledger, read_ledger, update_ledger
from fdesl_tasks.storage import Entry, Store, keys


@dataclass(frozen=True)
class Pruning:
    days: tuple[date, ...]
    objects: tuple[Entry, ...]


def prune(
    store: Store, settings: StreamSettings, keep_days: int, grace: timedelta, *, dry_run: bool
) -> Pruning:
    """Removes the rows, scores and model files of days more than `keep_days` before the last.

    It also removes what dead and replaced runs left, once that is older than `grace`. Verdicts, cards,
    labels and validation results stay.
    """

    def mark(ledger: Ledger) -> Ledger:
        return _marked(ledger, settings, keep_days)

    objects, before = store.list(), read_ledger(store)
    after = mark(before) if dry_run else update_ledger(store, mark)
    wanted, recorded = _Holdings(after, _versions_needed(after)), _Holdings(after, None)
    settled = datetime.now(UTC) - grace
    doomed = [
        entry
        for entry in objects
        if entry.key.startswith(keys.PRUNABLE)
        and not wanted.has(entry.key)
        and (recorded.has(entry.key) or entry.modified < settled)
    ]
    if not dry_run:  # manifests go first, so that none ever lists a file that is gone
        store.delete(entry.key for entry in doomed if entry.key.endswith(keys.MANIFEST))
        store.delete(entry.key for entry in doomed)
    return Pruning(
        tuple(day for day, entry in after.days.items() if entry != before.days.get(day)), tuple(doomed)
    )


def _marked(ledger: Ledger, settings: StreamSettings, keep_days: int) -> Ledger:
    accepted = ledger.accepted()
    needed = _days_needed(ledger, settings)
    for day in accepted:
        entry = ledger.days[day]
        if (max(ledger.days) - day).days >= keep_days and day not in needed:
            ledger = ledger.with_day(
                day, entry.replace(pruned=True, scores=entry.scores and entry.scores.replace(pruned=True))
            )
    return ledger


def _days_needed(ledger: Ledger, settings: StreamSettings) -> set[date]:
    """Every day that the next training could draw on, whatever its cause."""
    accepted, rules = ledger.accepted(), settings.training
    days = list(accepted)
    if not days:
        return set()
    recent = settings.days_scanned(rules.current_days)
    kind = kind_of(settings)
    reach = timedelta(days=kind.history_days + (kind.label_delay_days or 0))
    needed = {*days[:recent], *(day for day in days if day >= days[0] - reach)}
    needed.update(
        [day for day in days if ledger.days[day].grade][: settings.days_scanned(rules.labelled_days)]
    )
    overlaps = [day for day in days if accepted[day].verdict == Verdict.EVOLVING][
        : settings.features.window_days
    ]
    for day in overlaps:  # the last window, and the days before it, whose predictions may stand in for labels
        needed.update(days[days.index(day) :][: recent + 1])
    return needed


def _versions_needed(ledger: Ledger) -> set[str | None]:
    needed: set[str | None] = {*ledger.lineage[-2:]}
    for entry in ledger.days.values():
        if entry.accepted and not entry.pruned:
            attempt, scores = entry.accepted.attempt, entry.scores
            needed.add(entry.live)
            needed.update((attempt.version, attempt.parent) if attempt else ())
            needed.update((scores.version, scores.earlier_version) if scores else ())
    return needed


class _Holdings:
    """The objects that a ledger points to: those still wanted or, without `versions`, all it ever had."""

    def __init__(self, ledger: Ledger, versions: set[str | None] | None) -> None:
        everything = versions is None
        self._keys: set[str] = set()
        self._unwanted: set[str] = set()
        self._folders = {
            keys.LabelCopy(day, found.copy_id).folder for day, found in ledger.labels.items() if found.copy_id
        }
        known = {move.version for move in ledger.history}
        for day, entry in ledger.days.items():
            accepted, scores = entry.accepted, entry.scores
            runs = {entry.run}
            if accepted:
                runs |= {accepted.run, accepted.state_run, accepted.rows.run}
                known.add(accepted.attempt.version if accepted.attempt else None)
                if everything or not entry.pruned:
                    self._hold(keys.ROWS, day, accepted.rows.run, scores.rows.run if scores else None)
                else:
                    self._unwanted.add(keys.Run(day, accepted.rows.run).observations)
            if scores and (everything or not scores.pruned):
                self._hold(keys.SCORES, day, scores.run)
            self._folders |= {keys.Run(day, run).folder for run in runs if run}
        self._keys |= {keys.ModelFiles(version).card for version in known if version}
        self._folders |= {
            keys.ModelFiles(version).folder
            for version in (known if versions is None else versions)
            if version
        }

    def _hold(self, area: str, day: date, *runs: str | None) -> None:
        self._keys.add(keys.manifest(area, day))
        self._folders |= {f"{keys.day_folder(area, day)}{run}/" for run in runs if run}

    def has(self, key: str) -> bool:
        folder = key[: key.rfind("/") + 1]
        return key not in self._unwanted and (key in self._keys or folder in self._folders)
