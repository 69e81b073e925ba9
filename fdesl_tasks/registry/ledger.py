"""The ledger: one record for each stream, from which all that is visible follows.

Everything else in the store is written first, under a new name. One conditional write of the ledger then
makes it count, so there is no lock, and a run that dies leaves only files that nothing points to.
"""

import random
import time
from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import Literal, NamedTuple

from pydantic import Field

from fdesl_tasks.errors import ConflictError
from fdesl_tasks.features.drift import Drift
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.frozen import Frozen
from fdesl_tasks.ingest.landing import Fingerprints
from fdesl_tasks.storage import Blob, Store, keys
from fdesl_tasks.storage.records import Record, decode

Method = Literal["edm", "supervised"]
Unscored = Literal["no_model", "no_survivors"]

_TRIES = 20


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


class Attempt(Frozen):
    """A night's training, and what became of its candidate."""

    version: str
    method: Method
    outcome: Literal["promoted", "refused", "held"]
    reasons: tuple[str, ...]
    parent: str | None
    current_rows: int
    """The size of the current stage that it had."""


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
    attempt: Attempt | None = None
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
    unreliable: bool = False
    """The interval reaches down to what guessing would give."""
    saw_labels: bool = False
    pruned: bool = False


class Evaluation(Frozen):
    """How many of a day's rows have labels, and how many of those were predicted rightly."""

    labelled: int
    accuracy: float | None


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
    pruned: bool = False
    """Its rows are gone."""
    announced: str | None = None
    """The run of the scores that Airflow's asset last told of."""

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


class Move(Frozen):
    """One change of the live model or of its pin."""

    at: datetime
    day: date | None
    """The day being processed, or None for a person's command."""
    action: Literal["promote", "rollback", "pin", "unpin", "revert"]
    version: str | None
    reason: str


class Ledger(Record):
    first_day: date | None = None
    days: dict[date, Day] = Field(default_factory=dict)
    """In order."""
    labels: dict[date, LabelSet] = Field(default_factory=dict)
    history: tuple[Move, ...] = ()
    """Only ever appended to."""
    pinned: bool = False
    announced: str | None = None
    """The version that Airflow's asset last told of."""

    @property
    def live(self) -> str | None:
        return self.history[-1].version if self.history else None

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
            if move.version in lineage:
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
        return self.replace(days=dict(sorted({**self.days, day: entry}.items())))

    def moved(self, action: str, version: str | None, reason: str, day: date | None = None) -> "Ledger":
        move = Move.model_validate(
            {"at": datetime.now(UTC), "day": day, "action": action, "version": version, "reason": reason}
        )
        return self.replace(history=(*self.history, move))

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


class _Copy(NamedTuple):
    url: str
    blob: Blob
    ledger: Ledger


# A night reads the ledger a dozen times, and mostly finds the bytes that it last read or wrote.
_latest: list[_Copy] = []


def read_ledger(store: Store) -> Ledger:
    return _fetch(store)[1]


def update_ledger(store: Store, change: Callable[[Ledger], Ledger]) -> Ledger:
    """Applies `change` to the newest ledger, and again if another writer came between.

    A write may also land although its answer is lost, so `change` must leave its own result as it is.
    """
    for attempt in range(_TRIES):
        seen, before = _fetch(store)
        after = change(before)
        if after == before:
            return before
        try:
            store.swap(keys.LEDGER, data := after.encode(), seen)
        except ConflictError:
            time.sleep(random.uniform(0, 0.02 * (attempt + 1)))
        else:
            _latest[:] = [_Copy(store.url(keys.LEDGER), Blob(data), after)]
            return after
    raise ConflictError(f"{store.url(keys.LEDGER)} keeps changing under this run. Try again later.")


def _fetch(store: Store) -> tuple[Blob | None, Ledger]:
    url = store.url(keys.LEDGER)
    known = next((copy for copy in _latest[:] if copy.url == url), None)
    blob = store.refresh(keys.LEDGER, known and known.blob)
    if blob is None:
        return None, Ledger()
    ledger = known.ledger if known and known.blob.data == blob.data else decode(Ledger, blob.data, url)
    _latest[:] = [_Copy(url, blob, ledger)]
    return blob, ledger
