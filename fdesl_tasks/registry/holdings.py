"""The folders that a ledger points to, and the rule that it never comes to point to one that was pruned.

A prune writes each folder into the ledger's `swept` before it deletes from it, and every change of the
ledger is held against that list. Both are conditional writes of one object, so whichever comes second
sees the other, however long the deletion takes and wherever it is killed.
"""

from typing import TYPE_CHECKING

from fdesl_tasks.errors import ConflictError
from fdesl_tasks.storage import Store, keys

if TYPE_CHECKING:
    from fdesl_tasks.registry.ledger import Ledger


def data_folders(ledger: "Ledger", *, with_pruned: bool = False) -> set[str]:
    """Those of labels, runs' records, rows and scores."""
    folders = {
        keys.LabelCopy(day, copy_id).folder
        for day, found in ledger.labels.items()
        if (copy_id := found.copy_id or (found.withdrawn and found.withdrawn.copy_id))
    }
    for day, entry in ledger.days.items():
        accepted, scores = entry.accepted, entry.scores
        held = [(keys.RUNS, entry.run)]
        if accepted:
            held += [(keys.RUNS, run) for run in (accepted.run, accepted.state_run, accepted.rows.run)]
            if with_pruned or not entry.pruned:
                held.append((keys.ROWS, accepted.rows.run))
        if scores and (with_pruned or not scores.pruned):
            held += [(keys.SCORES, scores.run), (keys.ROWS, scores.rows.run), (keys.RUNS, scores.rows.run)]
        folders |= {keys.run_folder(area, day, run) for area, run in held if run}
    return folders


def refuse_swept(store: Store, before: "Ledger", after: "Ledger") -> None:
    """Raises `ConflictError` if the change points to a folder that a prune has taken, or is taking."""
    if not before.swept:
        return
    versions = (after.versions - before.versions) | ({after.live} - {before.live})
    gained = data_folders(after) - data_folders(before)
    gained |= {keys.ModelFiles(version).folder for version in versions if version}
    if taken := sorted(gained.intersection(before.swept)):
        raise ConflictError(
            f"`fdesl prune` has taken {store.url(taken[0])} while it was in use, so nothing was recorded. "
            "Run the day, or the command, again."
        )
