"""Pruning: what may go from a stream's store, and its removal."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.lifecycle import FeatureState
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.registry import ledger_file
from fdesl_tasks.registry.companions import Companions
from fdesl_tasks.registry.ledger import Ledger, data_folders, last_days_of_classes, read_ledger, update_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.registry.results import Detection
from fdesl_tasks.storage import Entry, Store, keys


@dataclass(frozen=True)
class Pruning:
    days: tuple[date, ...]
    objects: tuple[Entry, ...]
    behind: tuple[str, ...]
    """The mirrors that have not caught up. While there is one, all days are kept."""


def prune(
    store: Store, settings: StreamSettings, keep_days: int, grace: timedelta, *, dry_run: bool
) -> Pruning:
    """Removes the rows, scores and model files of all but the last `keep_days` days with data.

    It also removes what dead and replaced runs left, once that is older than `grace`. Verdicts, cards,
    labels and validation results stay.
    """

    objects, before = store.list(), ledger_file.read_checked(store, Ledger)
    check_whole(store, before, objects)
    settled = datetime.now(UTC) - grace
    behind = tuple(mirror for mirror in settings.mirrors if mirror in before.outages)

    def mark(ledger: Ledger) -> Ledger:
        if not behind:  # else the store may have the only copy of what a mirror still lacks
            ledger = _marked(ledger, keep_days, _days_needed(ledger, settings, _last_window(store, ledger)))
        owners = {keys.owner_of(entry.key) for entry in _doomed(ledger, objects, settled)}
        return ledger.replace(swept=tuple(sorted({*ledger.swept, *filter(None, owners - _folders(ledger))})))

    after = mark(before) if dry_run else update_ledger(store, mark)
    doomed = _doomed(after, objects, settled)
    if not dry_run:  # manifests go first, so that none ever lists a file that is gone
        store.delete(manifests := {entry.key for entry in doomed if entry.key.endswith(keys.MANIFEST)})
        store.delete(entry.key for entry in doomed if entry.key not in manifests)
        now = read_ledger(store)  # a run may have brought a day back, whose new manifests have just gone
        publish(store, [day for day, entry in now.days.items() if entry != after.days.get(day)])
    pruned = (day for day, entry in after.days.items() if entry.pruned and entry != before.days.get(day))
    return Pruning(tuple(pruned), tuple(doomed), behind)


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
    state = Detection.load(store, run).state if run else FeatureState()
    return tuple(day for window in (state.window, state.pilot) if window for day in window.days)


def _days_needed(ledger: Ledger, settings: StreamSettings, window: tuple[date, ...]) -> set[date]:
    """Every day that the next training could draw on, whatever its cause."""
    days, rules = list(ledger.accepted()), settings.training
    recent = settings.days_scanned(rules.current_days)
    kind = kind_of(settings)
    needed = set(days[: max(recent, 1 + kind.history_days + (kind.label_delay_days or 0))])
    needed.update(
        [day for day in days if ledger.days[day].grade][: settings.days_scanned(rules.labelled_days)]
    )
    needed.update(last_days_of_classes(ledger, ledger.stored()).values())
    if window:  # and the days before it, whose predictions may stand in for labels
        needed.update(window, list(ledger.accepted(window[0]))[:recent])
    return needed


def _versions_needed(ledger: Ledger) -> set[str | None]:
    needed: set[str | None] = {*ledger.lineage[-2:]}
    companions = Companions(ledger)
    for day, entry in ledger.days.items():
        if entry.accepted and not entry.pruned:
            attempt, scores = entry.accepted.attempt, entry.scores
            needed.add(entry.live)
            if entry.accepted.rollout and entry.live:
                companion = companions.on(day, entry.live)
                needed.add(companion.version if companion else None)
            needed.update((attempt.version, attempt.parent) if attempt else ())
            needed.update((scores.version, scores.earlier_version) if scores else ())
    return needed


def _folders(ledger: Ledger, *, with_pruned: bool = False) -> set[str]:
    """Those that are still wanted or, `with_pruned`, all that the ledger has ever pointed to."""
    versions = ledger.versions if with_pruned else _versions_needed(ledger)
    models = {keys.ModelFiles(version).folder for version in versions if version}
    return models | data_folders(ledger, with_pruned=with_pruned)


def _doomed(ledger: Ledger, objects: list[Entry], settled: datetime) -> list[Entry]:
    """What the ledger has let go of, and what it never pointed to if that was written before `settled`."""
    wanted, recorded = _folders(ledger), _folders(ledger, with_pruned=True)
    kept = {keys.ModelFiles(version).card for version in ledger.versions}
    released: set[str] = set()
    for day, found in ledger.accepted().items():
        entry = ledger.days[day]
        scored = entry.scores is not None and not entry.scores.pruned
        (kept if scored else released).add(keys.manifest(keys.SCORES, day))
        (kept if scored or not entry.pruned else released).add(keys.manifest(keys.ROWS, day))
        if entry.pruned and not scored:
            released.add(keys.Run(day, found.rows.run).observations)
    is_busy = _in_progress((entry for entry in objects if entry.modified >= settled), recorded)

    def goes(entry: Entry) -> bool:
        folder = entry.key[: entry.key.rfind("/") + 1]
        if entry.key in released:
            return True
        if entry.key in kept or folder in wanted or is_busy(entry.key):
            return False
        return folder in recorded or entry.modified < settled

    return [entry for entry in objects if entry.key.startswith(keys.PRUNABLE) and goes(entry)]


def _in_progress(fresh: Iterable[Entry], recorded: set[str]) -> Callable[[str], bool]:
    """Tells the files that a run may yet commit, however old: its own, and the versions of its day."""
    runs = {run for entry in fresh if (run := keys.run_of(entry.key)) and entry.key.startswith(run.folder)}
    runs = {run for run in runs if run.folder not in recorded}
    ids, models = tuple(f"/{run.id}/" for run in runs), tuple(f"{keys.MODELS}{run.day}-" for run in runs)
    return lambda key: key.startswith(models) or (keys.owner_of(key) or "").endswith(ids)
