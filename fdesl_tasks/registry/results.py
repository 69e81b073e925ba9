"""What each step of a run hands to the steps after it. The results lie in the run's folder of the store."""

from datetime import date
from typing import ClassVar, Self

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.features.drift import Drift
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.labelled_readings import LabelledReadings
from fdesl_tasks.features.lifecycle import FeatureState, Verdict
from fdesl_tasks.features.relations import SensorMoments
from fdesl_tasks.features.windows import Rollout, Window
from fdesl_tasks.ingest.landing import Fingerprints, SourceFile
from fdesl_tasks.registry.entries import Counts, LabelSet, Method, StoredRows
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.versions import supervised_name
from fdesl_tasks.storage import Store, keys, records


class StepResult(records.Record):
    file: ClassVar[str]

    def save(self, store: Store, run: keys.Run) -> Self:
        records.save(store, run.folder + self.file, self)
        return self

    @classmethod
    def load(cls, store: Store, run: keys.Run) -> Self:
        return records.load(store, run.folder + cls.file, cls)

    @classmethod
    def find(cls, store: Store, run: keys.Run) -> Self | None:
        return records.find(store, run.folder + cls.file, cls)


class Delivery(Frozen):
    """A day's files as a run found them, whether or not they could be read."""

    seen: Fingerprints
    sources: tuple[SourceFile, ...]
    missing: tuple[str, ...]
    """What the day's contract asked for in vain."""
    forced: bool
    replaces: str | None
    """The day's accepted run when its files were listed."""
    counts: Counts = Counts()
    warnings: tuple[str, ...] = ()


class IngestResult(StepResult, Delivery):
    file = "batch.json"

    rows: StoredRows


class ValidationResult(StepResult):
    file = "cautions.json"

    warnings: tuple[str, ...]
    """Unmet expectations that reject nothing."""


class LabelIntake(StepResult):
    file = "intake.json"

    labels: dict[date, LabelSet]
    """What was read tonight, by the day that it is filed under."""


class Preconditions(Frozen):
    """What a detection took for granted. If the ledger no longer agrees, another run came between."""

    state_run: str | None
    own_run: str | None
    old: bool

    @classmethod
    def of(cls, ledger: Ledger, day: date) -> Self:
        before, own = ledger.state_before(day), ledger.accepted().get(day)
        return cls(
            state_run=before.id if before else None, own_run=own.run if own else None, old=ledger.is_old(day)
        )


class Detection(StepResult):
    file = "judgement.json"

    verdict: Verdict
    reasons: tuple[str, ...]
    features: tuple[str, ...]
    """The features that a model trained today may read."""
    state: FeatureState
    drift: Drift | None
    faults: tuple[SensorFault, ...] = ()
    labelled: dict[str, LabelledReadings] | None = None
    """What each sensor has read in all labelled rows so far. None in a record from before that was kept."""
    moments: SensorMoments | None = None
    basis: Preconditions
    grounds: str
    """A fingerprint of what the verdict rests on, besides the rows."""
    parent: str | None
    """The live version that this day starts from."""
    recalled: bool = False
    """The features are an earlier day's again, and `parent` is that day's model."""
    needed: tuple[str, ...] = ()
    """Silent features that bring few of the readings, and that `parent` needs."""
    rollout: Rollout | None = None
    repeat: bool
    """The day was accepted before, with the same input and verdict, and owes no training."""


class Plan(StepResult):
    """What to train, and on which days."""

    file = "plan.json"

    method: Method
    cause: str
    version: str = ""
    previous: tuple[date, ...]
    stand_in: str | None = None
    """The source of pseudo-labels: the version that labels the previous stage, if no labels fit it."""
    overlap: tuple[date, ...] = ()
    current: tuple[date, ...] = ()
    current_rows: int = 0
    window: Window | None = None
    held_out: date | None = None
    """The day whose last labelled rows are kept for the gate."""
    refined: tuple[date, ...] = ()
    """The days whose labels correct the carried model."""
    base: str | None = None
    """The version whose carried model they correct, if none is to be trained."""
    without: tuple[str, ...] = ()
    """The sick sensors that the model must not read."""
    optional: bool = False
    """The live model still reads the rows, so it stays unless this one is shown to be better."""
    or_survivors: bool = False
    """A model of the surviving features takes its place, unless this one is shown to be better."""
    for_pilot: bool = False
    """It is for the few rows that have new features, and will not go live."""

    @property
    def days(self) -> tuple[date, ...]:
        return *self.previous, *self.overlap, *self.current, *self.refined

    @property
    def labelled(self) -> tuple[date, ...]:
        """The days whose labels it reads."""
        return *(() if self.stand_in else self.previous), *self.refined

    def from_labels_alone(self) -> "Plan":
        """A carried model's rival: a model of its latest labels, and of nothing else."""
        cause = f"{self.cause} A model of these labels alone is better than the carried one."
        return Plan(
            method="supervised",
            cause=cause,
            version=supervised_name(self.version),
            previous=self.refined or self.previous,
            held_out=self.held_out,
            without=self.without,
        )


class GateDecision(StepResult):
    file = "decision.json"

    version: str | None
    """None if training gave no candidate."""
    passed: bool
    reasons: tuple[str, ...]


class UnfinishedTraining(StepResult):
    """Why a step between the plan and the gate's decision did not finish."""

    file = "setback.json"

    cause: str
