"""Pruning: what may go from a stream's store, and its removal."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.registry import ledger_file
from fdesl_tasks.registry.ledger import Ledger, update_ledger
from fdesl_tasks.registry.results import Detection
from fdesl_tasks.storage import Entry, Store, keys
from fdesl_tasks.text import abbreviate


@dataclass(frozen=True)
class Pruning:
    days: tuple[date, ...]
    objects: tuple[Entry, ...]


def prune(
    store: Store, settings: StreamSettings, keep_days: int, grace: timedelta, *, dry_run: bool
) -> Pruning:
    """Removes the rows, scores and model files of all but the last `keep_days` days with data.

    It also removes what dead and replaced runs left, once that is older than `grace`. Verdicts, cards,
    labels and validation results stay.
    """

    def mark(ledger: Ledger) -> Ledger:
        return _marked(ledger, keep_days, _days_needed(ledger, settings, _last_window(store, ledger)))

    objects, before = store.list(), ledger_file.read_checked(store, Ledger)
    check_whole(store, before, objects)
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


def check_whole(store: Store, ledger: Ledger, objects: list[Entry]) -> None:
    """Refuses a ledger that does not know all published scores, as when it was begun anew after a loss."""
    known = {keys.manifest(keys.SCORES, day) for day in (*ledger.accepted(), *ledger.forgotten)}
    published = {e.key for e in objects if e.key.startswith(keys.SCORES) and e.key.endswith(keys.MANIFEST)}
    if unknown := sorted(published - known):
        raise ledger_file.refusal(store, f"does not know the published scores in {abbreviate(unknown, 3)}")


def _marked(ledger: Ledger, keep_days: int, needed: set[date]) -> Ledger:
    old = {
        day: entry.replace(pruned=True, scores=entry.scores and entry.scores.replace(pruned=True))
        for day in list(ledger.accepted())[keep_days:]
        if day not in needed and (entry := ledger.days[day])
    }
    return ledger.replace(days=ledger.days | old)


def _last_window(store: Store, ledger: Ledger) -> tuple[date, ...]:
    run = ledger.state_before(date.max)
    window = Detection.load(store, run).state.window if run else None
    return window.days if window else ()


def _days_needed(ledger: Ledger, settings: StreamSettings, window: tuple[date, ...]) -> set[date]:
    """Every day that the next training could draw on, whatever its cause."""
    days, rules = list(ledger.accepted()), settings.training
    recent = settings.days_scanned(rules.current_days)
    kind = kind_of(settings)
    needed = set(days[: max(recent, 1 + kind.history_days + (kind.label_delay_days or 0))])
    needed.update(
        [day for day in days if ledger.days[day].grade][: settings.days_scanned(rules.labelled_days)]
    )
    if window:  # and the days before it, whose predictions may stand in for labels
        needed.update(window, list(ledger.accepted(window[0]))[:recent])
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
            keys.LabelCopy(day, copy_id).folder
            for day, found in ledger.labels.items()
            if (copy_id := found.copy_id or (found.withdrawn and found.withdrawn.copy_id))
        }
        known = {move.version for move in ledger.history}
        for day, entry in ledger.days.items():
            accepted, scores = entry.accepted, entry.scores
            runs = {entry.run}
            if accepted:
                runs |= {accepted.run, accepted.state_run, accepted.rows.run}
                known.add(accepted.attempt.version if accepted.attempt else None)
                if everything or not entry.pruned or (scores and not scores.pruned):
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
