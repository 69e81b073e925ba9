"""The ledger's entries for a day: its verdict, rows, scores and grade."""

from dataclasses import replace
from datetime import date
from typing import Literal

from pydantic import Field

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.features.drift import Drift
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.features.windows import Rollout
from fdesl_tasks.ingest.landing import Fingerprints
from fdesl_tasks.model.quality import PerClass, Quality, Units
from fdesl_tasks.registry.entries.models import Attempt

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
    rollout: Rollout | None = None

    @property
    def is_pilot(self) -> bool:
        return bool(self.rollout and self.rollout.is_pilot)

    @property
    def change(self) -> Verdict:
        """The verdict as it concerns the live model, which a pilot leaves alone."""
        return Verdict.STABLE if self.is_pilot and self.verdict == Verdict.EVOLVING else self.verdict


class RowGroup(Frozen):
    """The rows of a day that one version scored, or that none could read."""

    version: str | None
    rows: int
    estimated_accuracy: float
    interval: tuple[float, float]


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
    """The version that scored some rows beside it: that from before the change, or a pilot's."""
    groups: tuple[RowGroup, ...] = ()
    """The parts of the estimate, on its scale, unless one version read all rows."""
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
    interval: tuple[float, float] | None = None
    worth: float | None = None
    """These two are as in `Quality`, on a day with rows that were asked for."""

    @property
    def only_answers(self) -> bool:
        return self.asked == self.labelled

    @property
    def quality(self) -> Quality | None:
        if self.accuracy is None:
            return None
        found = Quality.measured(self.accuracy, self.labelled, self.per_class, self.units)
        return replace(found, interval=self.interval or found.interval, worth=self.worth)


class Alternative(Frozen):
    """What another version would give on a day's rows, on the scale of its scores' quality."""

    version: str
    scores_run: str
    """The scores that it was held against."""
    night: date
    value: float
    interval: tuple[float, float]
    is_better: bool = False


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
    later_model: Alternative | None = None
    """For scores that are in doubt: a version that went live after them."""
    old_model: Alternative | None = None
    """Soon after a change: the version from before it."""

    @property
    def measured(self) -> Quality | None:
        """That of its scores, by its labels."""
        return self.grade.quality if self.grade else None

    @property
    def quality(self) -> Quality | None:
        """The day's figure: by its labels once they have landed, and until then as estimated."""
        return self.measured or self.scores.quality if self.scores else None

    @property
    def unreliable(self) -> bool:
        """Labels have the last word on that, where they are enough to tell."""
        is_sound = self.measured and self.measured.beats_guessing
        return bool(self.scores and (self.scores.unreliable if is_sound is None else not is_sound))

    @property
    def overestimated(self) -> bool:
        """Whether labels show less than the estimate's interval allowed."""
        return bool(self.scores and self.measured and self.measured.interval[1] < self.scores.interval[0])

    def quality_of(self, other: Alternative | None) -> Quality | None:
        """None once the day has been scored again."""
        if not (other and self.scores and other.scores_run == self.scores.run):
            return None
        return Quality(other.value, other.interval, units=self.scores.units)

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
