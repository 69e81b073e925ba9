"""The ledger's entries: for a day, for its label files, for a failure, and for a change of the live model."""

from datetime import date, datetime
from typing import Literal

from pydantic import Field

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.features.drift import Drift
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.ingest.landing import (
    Fingerprints,
)
from fdesl_tasks.model.quality import PerClass, Quality, Units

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
    """Rows for each predicted class. A number has none."""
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
    has_stays: bool = False
    """A table of them lies beside the scores, since the model follows each id through time."""
    pruned: bool = False
    units: Units | None = None
    """Of a number, whose `estimated_accuracy` is its skill."""

    @property
    def quality(self) -> Quality:
        return Quality(self.estimated_accuracy, self.interval, self.per_class, self.doubts, units=self.units)


class Evaluation(Frozen):
    """How many of a day's rows have labels, and how many of those were predicted rightly."""

    labelled: int
    accuracy: float | None
    per_class: PerClass = Field(default_factory=dict)
    asked: int = 0
    """Those of the labelled rows that a request chose. They are no random sample."""
    classes: tuple[str, ...] = ()
    """Those that the labels name."""
    units: Units | None = None
    """Of a number, whose `accuracy` is its skill."""

    @property
    def quality(self) -> Quality | None:
        return (
            None
            if self.accuracy is None
            else Quality.measured(self.accuracy, self.labelled, self.per_class, self.units)
        )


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
    def measured(self) -> Quality | None:
        """That of its scores, by its labels."""
        return self.grade.quality if self.grade else None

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
    unit: str | None = None
    """Of a number, and empty if the files name none. None for classes."""


class Failure(Frozen):
    """A step that broke, as opposed to a day that was rejected."""

    step: str
    cause: str
    command: str
    at: datetime


class MirrorFailure(Frozen):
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


# What stands for the listing of labels that have no files.
DERIVED, EXPIRED, DELETED = "derived", "expired", "deleted"
