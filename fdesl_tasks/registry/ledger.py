"""The ledger: one record for each stream, from which all that is visible follows.

Everything else in the store is written first, under a new name. One conditional write of the ledger then
makes it count, so there is no lock, and a run that dies leaves only files that nothing points to.
"""

from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime
from typing import Any, Self

from pydantic import Field

from fdesl_tasks.errors import ConflictError
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry import ledger_file
from fdesl_tasks.registry.entries import Accepted, Day, Failure, LabelSet, MirrorFailure, Move
from fdesl_tasks.registry.upgrades import upgraded_day
from fdesl_tasks.storage import Store, keys


class Ledger(ledger_file.MirroredRecord):
    first_day: date | None = None
    days: dict[date, Day] = Field(default_factory=dict)
    """In order."""
    labels: dict[date, LabelSet] = Field(default_factory=dict)
    history: tuple[Move, ...] = ()
    """Only ever appended to."""
    pinned: bool = False
    announced: str | None = None
    """The version that Airflow's asset last told of."""
    failures: dict[date, Failure] = Field(default_factory=dict)
    """In order. A day that broke before its verdict is not among `days`."""
    forgotten: tuple[date, ...] = ()
    """Days that a person took out. Their files hold nothing up."""
    reading: dict[str, Any] | None = None
    """The settings that the stored rows were made with, without defaults."""
    retired: tuple[str, ...] = ()
    """Versions that were made for rows of another meaning, before a rebuild."""
    outages: dict[str, MirrorFailure] = Field(default_factory=dict)
    """By the mirror's name."""
    swept: tuple[str, ...] = ()
    """The folders that a prune has taken, or is taking. No change may point to one of them."""

    @property
    def live(self) -> str | None:
        return self.history[-1].version if self.history else None

    @property
    def versions(self) -> set[str]:
        """All that were live, and the days' candidates."""
        candidates = (found.attempt.version for found in self.accepted().values() if found.attempt)
        return {*candidates, *(move.version for move in self.history if move.version)}

    @property
    def unit(self) -> str | None:
        """That of the latest labels which a night has read, as in `LabelSet`. None for classes."""
        return self.unit_until(max(self.days, default=date.max))

    def unit_until(self, day: date) -> str | None:
        units = [found.unit for own, found in sorted(self.labels.items()) if found.copy_id and own <= day]
        return None if not units or units[-1] is None else next(filter(None, reversed(units)), "")

    def upgraded(self) -> Self:
        return self.replace(days={day: upgraded_day(entry) for day, entry in self.days.items()})

    def lacks(self, other: Self) -> bool:
        lost = other.days.keys() - self.days.keys() - set(self.forgotten)
        return bool(lost) or self.history[: len(other.history)] != other.history

    def accepted(self, before: date | None = None) -> dict[date, Accepted]:
        """The days that passed validation, the latest first."""
        end = before or date.max
        return {
            day: found
            for day, entry in reversed(self.days.items())
            if day < end and (found := entry.accepted)
        }

    def is_old(self, day: date) -> bool:
        """Whether a later day has built on this one, so that its place in the stream's life is fixed.

        Degraded days train nothing, so they do not shut out a day before them that was missing or itself
        degraded: that may be the very overlap which they lack.
        """
        own = self.days[day].accepted if day in self.days else None
        wanting = own is None or own.verdict == Verdict.DEGRADED
        later = (found for other, entry in self.days.items() if other > day and (found := entry.accepted))
        return any(found.state_run and not (wanting and found.verdict == Verdict.DEGRADED) for found in later)

    def state_before(self, day: date) -> keys.Run | None:
        runs = (
            keys.Run(earlier, entry.state_run)
            for earlier, entry in self.accepted(day).items()
            if entry.state_run
        )
        return next(runs, None)

    def live_on(self, day: date) -> str | None:
        """The version that was live at the end of a day."""
        latest = max((known for known in self.days if known <= day), default=None)
        return self.days[latest].live if latest else None

    def new_day(self, day: date, verdict: Verdict) -> Day:
        """The entry of a day that is not accepted, and so leaves the live model as it is."""
        return Day(verdict=verdict, live=self.live_on(day) if self.is_old(day) else self.live)

    def stored(self, before: date | None = None) -> dict[date, Accepted]:
        """The accepted days whose rows have not been pruned, the latest first."""
        return {day: found for day, found in self.accepted(before).items() if not self.days[day].pruned}

    @property
    def lineage(self) -> list[str]:
        """The versions that led up to the live one, without those that were withdrawn on the way."""
        lineage: list[str] = []
        for move in self.history:
            if move.version and move.action == "recall":  # which withdraws nothing
                lineage = [*(version for version in lineage if version != move.version), move.version]
            elif move.version in lineage:
                del lineage[lineage.index(move.version) + 1 :]
            elif move.version:
                if lineage and move.action in {"rollback", "revert"}:
                    lineage.pop()
                lineage.append(move.version)
        return lineage

    def trusted_on(self, day: date) -> str | None:
        """The version that was live at the end of a day or, if it was withdrawn, the one before it."""
        version, lineage = self.live_on(day), self.lineage
        if version is None or version in lineage:
            return version
        by_then = {move.version for move in self.history if move.day and move.day <= day}
        return next((earlier for earlier in reversed(lineage) if earlier in by_then), None)

    def with_day(self, day: date, entry: Day) -> "Ledger":
        forgotten = tuple(other for other in self.forgotten if other != day)
        return self.replace(days=dict(sorted({**self.days, day: entry}.items())), forgotten=forgotten)

    def moved(self, action: str, version: str | None, reason: str, day: date | None = None) -> "Ledger":
        move = Move.model_validate(
            {"at": datetime.now(UTC), "day": day, "action": action, "version": version, "reason": reason}
        )
        return self.replace(history=(*self.history, move))


Regrade = Callable[[Ledger, Iterable[date]], Ledger]
"""Measures some days against their labels again. `labels` supplies it to the transitions that need it."""


def read_ledger(store: Store) -> Ledger:
    return ledger_file.read(store, Ledger)


def update_ledger(store: Store, change: Callable[[Ledger], Ledger]) -> Ledger:
    """Applies `change` to the newest ledger, and again if another writer came between.

    A write may also land although its answer is lost, so `change` must leave its own result as it is.
    """

    def checked(before: Ledger) -> Ledger:
        _refuse_swept(store, before, after := change(before))
        return after

    return ledger_file.update(store, Ledger, checked)


def last_days_of_classes(ledger: Ledger, days: Iterable[date]) -> dict[str, date]:
    """For each class, the latest of those days whose labels name it."""
    graded = ((day, grade) for day in sorted(days) if (grade := ledger.days[day].grade))
    return {name: day for day, grade in graded for name in grade.classes}


def data_folders(ledger: Ledger, *, with_pruned: bool = False) -> set[str]:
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


def _refuse_swept(store: Store, before: Ledger, after: Ledger) -> None:
    """Raises `ConflictError` if the change points to a folder that a prune has taken, or is taking.

    A prune writes each folder into `swept` before it deletes from it. Both are conditional writes of one
    object, so whichever comes second sees the other, however long the deletion takes.
    """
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
