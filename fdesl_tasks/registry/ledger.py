"""The ledger: one record for each stream, from which all that is visible follows.

Everything else in the store is written first, under a new name. One conditional write of the ledger then
makes it count, so there is no lock, and a run that dies leaves only files that nothing points to.
"""

from collections.abc import Callable
from datetime import UTC, date, datetime
from itertools import pairwise, takewhile
from typing import Any, Literal, Self

from pydantic import Field

from fdesl_tasks.features.drift import Drift
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.figures import PerClass
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.frozen import Frozen
from fdesl_tasks.ingest.landing import Fingerprints
from fdesl_tasks.registry import holdings, ledger_file
from fdesl_tasks.storage import Store, keys

Method = Literal["edm", "supervised", "refine"]
RequestCause = Literal["change", "unreliable", "unscored", "command"]
Unscored = Literal["no_model", "no_survivors"]


class Counts(Frozen):
    """Lines read are lines accepted, quarantined or repeated. The accepted ones make the rows."""

    files: int = 0
    read: int = 0
    accepted: int = 0
    quarantined: int = 0
    duplicates: int = 0
    rows: int = 0


class StoredRows(Frozen):
    """A day's stored rows. `run` made them, and keeps their profile and quarantine."""

    run: str
    parts: int
    count: int
    source: str
    """A fingerprint of the files and the settings that they came from."""
    sparse: bool = False
    """Whether each part has a copy without its empty cells, which the steps read in its place."""


class Attempt(Frozen):
    """A night's training, and what became of its candidate."""

    version: str
    method: Method
    outcome: Literal["promoted", "refused", "held"]
    reasons: tuple[str, ...]
    parent: str | None
    current_rows: int
    """The size of the current stage that it had."""
    optional: bool = False
    """The live model could have stayed, so a refusal is no news."""


class Revision(Frozen):
    """A day's sensor faults have changed since it was scored."""

    since: date
    """The day on which those faults began."""
    relearnt: bool = False
    """Only a model that has learnt from the new labels can use the day's readings."""


class Accepted(Frozen):
    """What a run made of a day that passed validation."""

    run: str
    verdict: Verdict
    rows: StoredRows
    complete: bool
    state_run: str | None
    """The run whose detection holds the feature state for the next day. None for a day filled in later."""
    grounds: str
    """A fingerprint of what else the verdict rests on. While it and the rows stand, so does the verdict."""
    drift: Drift | None = None
    faults: tuple[SensorFault, ...] = ()
    """The sick and suspect sensors. Its stored rows are as they were read, and are repaired for each use."""
    revision: Revision | None = None
    attempt: Attempt | None = None
    postponed: str | None = None
    """Why the night's training did not finish. The next night, or a rerun, tries again."""
    unscored: Unscored | None = None
    """Why there can be no scores, once that is settled."""


class Scores(Frozen):
    run: str
    rows: StoredRows
    accepted_run: str
    version: str
    device: str
    estimated_accuracy: float
    interval: tuple[float, float]
    mix: dict[str, int]
    """Rows for each predicted class."""
    blind_rows: int
    """Rows without a reading of any feature that the model knows."""
    earlier_version: str | None = None
    """On the day of a change, the version for the rows that had only old features."""
    impaired: bool = False
    """A real share of the features that the model relies on was silent."""
    disputed: bool = False
    """The predictions depend on whether a suspicion of a sensor is true."""
    unreliable: bool = False
    doubts: tuple[str, ...] = ()
    """Why they are unreliable."""
    per_class: PerClass = Field(default_factory=dict)
    """Estimated, like the accuracy, from these rows."""
    saw_labels: bool = False
    pruned: bool = False


class Evaluation(Frozen):
    """How many of a day's rows have labels, and how many of those were predicted rightly."""

    labelled: int
    accuracy: float | None
    per_class: PerClass = Field(default_factory=dict)
    asked: int = 0
    """Those of the labelled rows that a request chose. They are no random sample."""
    classes: tuple[str, ...] = ()
    """Those that the labels name."""

    @property
    def named(self) -> set[str]:
        """A record from before `classes` were kept shows them only if it has an accuracy."""
        return {*self.classes, *(name for name, found in self.per_class.items() if found.share)}


class LabelRequest(Frozen):
    """Some of a day's rows that a person is asked to label."""

    rows: int
    cause: RequestCause


class Day(Frozen):
    """A day's verdict. A rerun that is rejected leaves `accepted` and `scores` as they were."""

    verdict: Verdict
    reasons: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    run: str | None = None
    seen: Fingerprints | None = None
    counts: Counts = Counts()
    stale: bool = False
    """The files have changed since they were read."""
    live: str | None = None
    """The version that was live when the day was over."""
    accepted: Accepted | None = None
    scores: Scores | None = None
    grade: Evaluation | None = None
    request: LabelRequest | None = None
    pruned: bool = False
    """Its rows are gone."""
    announced: str | None = None
    """The run of the scores that Airflow's asset last told of."""
    faulty: tuple[str, ...] = ()
    """The files that its rejection names."""
    outdated_by: date | None = None
    """An earlier day in its rows' window, whose files were corrected after these rows were made."""

    @property
    def scored(self) -> bool:
        """Whether its scores are those of its latest rows and verdict."""
        accepted, scores = self.accepted, self.scores
        return bool(
            accepted and scores and (scores.rows, scores.accepted_run) == (accepted.rows, accepted.run)
        )

    @property
    def finished(self) -> bool:
        if self.accepted is None or self.verdict == Verdict.REJECTED:
            return True
        return self.accepted.unscored is not None or self.scored


class Withdrawal(Frozen):
    """Labels whose files were deleted."""

    copy_id: str
    """The stored copy, which no longer counts, and is kept in case the deletion was a mistake."""
    learnt_by: str | None
    """The version that was live then, if it had learnt from them."""


class LabelCheck(Frozen):
    """What came of holding a day's label files against the rows that they cover."""

    night: date
    rows: str
    """A fingerprint of those rows. Once they change, the files are read again."""
    warnings: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    """The warnings that need a person: some labels reach no row, and they were meant to."""


class LabelSet(Frozen):
    """The label files of one day, as last read."""

    seen: Fingerprints
    reading: str
    """A fingerprint of the settings that they were read with."""
    copy_id: str | None
    counts_from: date
    """The first processed day that could learn from them."""
    covers: tuple[date, date]
    problem: str | None = None
    """Why the files now there cannot be used. An earlier good copy stands."""
    problem_since: date | None = None
    faulty: tuple[str, ...] = ()
    """The files that `problem` names."""
    withdrawn: Withdrawal | None = None
    renamed: dict[str, str] = Field(default_factory=dict)
    """The classes that corrections of these files have given another name."""
    check: LabelCheck | None = None


class Failure(Frozen):
    """A step that broke, as opposed to a day that was rejected."""

    step: str
    cause: str
    command: str
    at: datetime


class Outage(Frozen):
    """A mirror that could not be brought up to date."""

    since: datetime
    cause: str


class Move(Frozen):
    """One change of the live model or of its pin."""

    at: datetime
    day: date | None
    """The day being processed, or None for a person's command."""
    action: Literal["promote", "rollback", "pin", "unpin", "revert", "recall"]
    version: str | None
    reason: str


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
    outages: dict[str, Outage] = Field(default_factory=dict)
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

    def live_for(self, day: date) -> str | None:
        """The version that a run of the day starts from."""
        return self.live_on(day) if self.is_old(day) else self.live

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

    def displaced_on(self, day: date) -> str | None:
        """The version in whose place the day recalled another, unless the live one has moved on since."""
        own = takewhile(lambda pair: pair[1].day == day, reversed(list(pairwise(self.history))))
        displaced = [before.version for before, move in own if move.action == "recall"]
        return displaced[-1] if displaced else None

    def with_day(self, day: date, entry: Day) -> "Ledger":
        forgotten = tuple(other for other in self.forgotten if other != day)
        return self.replace(days=dict(sorted({**self.days, day: entry}.items())), forgotten=forgotten)

    def moved(self, action: str, version: str | None, reason: str, day: date | None = None) -> "Ledger":
        move = Move.model_validate(
            {"at": datetime.now(UTC), "day": day, "action": action, "version": version, "reason": reason}
        )
        return self.replace(history=(*self.history, move))


def read_ledger(store: Store) -> Ledger:
    return ledger_file.read(store, Ledger)


def update_ledger(store: Store, change: Callable[[Ledger], Ledger]) -> Ledger:
    """Applies `change` to the newest ledger, and again if another writer came between.

    A write may also land although its answer is lost, so `change` must leave its own result as it is.
    """

    def checked(before: Ledger) -> Ledger:
        holdings.refuse_swept(store, before, after := change(before))
        return after

    return ledger_file.update(store, Ledger, checked)
