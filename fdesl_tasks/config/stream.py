"""The settings of one stream. Only `kind` and `input` are needed."""

from datetime import date, datetime, time, timedelta
from posixpath import normpath
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from fdesl_tasks.config.base import DayLocation, Name, Settings
from fdesl_tasks.config.inputs import InputSettings, Maintenance
from fdesl_tasks.config.outputs import Alerts, Mlflow, Publish

Device = Literal["auto", "cuda", "cpu"]


class Completeness(Settings):
    """When a day's files are all there. With no rule, one file after the day's end is enough."""

    marker: str | None = None
    """A file, such as `_SUCCESS`, that the sender writes last. It is never read as data."""
    readers: tuple[str, ...] = ()
    """Names that must each appear in the path of one of the day's files."""
    quiet_minutes: float = Field(default=0, ge=0)
    """How long no file may have landed."""
    grace_minutes: float | None = Field(default=None, ge=0)
    """How long after midnight to wait for the last files. By default, as long as they last took."""
    deadline_hours: float = Field(default=6, ge=0, le=24 * 14)
    """Hours after the day's end at which the run stops waiting and takes what there is."""
    watch_days: int = Field(default=7, ge=0, le=366)
    """How many earlier days each night looks at for late or rewritten files."""


class Validation(Settings):
    """What rejects a day, besides the suites."""

    max_quarantined_share: float = Field(default=0.05, ge=0, le=1)
    """The share of unreadable lines above which a day, or a day's label files, is rejected."""


class Lifecycle(Settings):
    """How changes of the features are judged."""

    change_share: float = Field(default=0.1, gt=0, lt=1)
    """The share of the readings from which new or silent features are a significant change."""
    window_days: int = Field(default=14, ge=1)
    """Days with data after which a window closes although its old features remain."""
    retire_after_days: int = Field(default=7, ge=1)
    """Degraded days, in a row or with the same features, after which the silent ones are retired."""
    min_paired_rows: int = Field(default=30, ge=1)
    """Rows with both old and new features that an overlap needs in order to bridge a change."""
    drift_threshold: float = Field(default=0.35, gt=0)
    """The shift from the model's reference, in standard deviations, that counts as drift."""
    unchecked: tuple[str, ...] = ()
    """Features that are never suspected of being stuck, of having jumped or of having been renamed."""


class Toleration(Settings):
    """A Kubernetes toleration."""

    key: str | None = None
    """The taint's key."""
    operator: Literal["Exists", "Equal"] | None = None
    """By default `Equal` if there is a `value`, and else `Exists`."""
    value: str | None = None
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The taint's effect. Without one, all match."""

    @model_validator(mode="after")
    def _valid_for_kubernetes(self) -> Self:
        if self.value and self.operator == "Exists":
            raise ValueError("a toleration with a `value` needs the operator Equal; leave one of them out")
        if not self.key and (self.value or self.operator == "Equal"):
            raise ValueError("a toleration that compares a `value` needs a `key`")
        return self


class Pod(Settings):
    """The pod override under KubernetesExecutor."""

    gpus: int | None = Field(default=None, ge=0)
    """How many GPUs the pod asks for. By default one to train unless on `cpu`, and one to score on `cuda`."""
    gpu_resource: str = "nvidia.com/gpu"
    """The name under which the cluster offers them."""
    image: str | None = None
    """An image with CUDA, if the workers' own has none."""
    requests: dict[str, str] = Field(default_factory=dict)
    """Further requests, such as `{memory: 16Gi}`."""
    node_selector: dict[str, str] = Field(default_factory=dict)
    """Labels that the node must have."""
    tolerations: tuple[Toleration, ...] = ()
    """Taints that the pod may ignore."""


class Placement(Settings):
    """Where a task runs."""

    device: Device | None = None
    """Overrides the stream's `device`."""
    queue: str = "default"
    """The Airflow queue."""
    pool: str = "default_pool"
    """The Airflow pool. It must exist."""
    timeout_minutes: float = Field(default=120, gt=0)
    """The time-out of one try."""
    kubernetes: Pod | None = None


class Split(Settings):
    """When Airflow shares a day's work between tasks."""

    ingest_mb: float = Field(default=512, gt=0)
    """A day's files are read by one task for about each so many megabytes."""
    score_cells: int = Field(default=16_000_000, ge=100)
    """Rows are stored in parts of this many cells, rows times columns, and one task scores each part."""


class Training(Placement):
    """How and where models are trained."""

    queue: str = "gpu"
    """The Airflow queue. Executors without queues ignore it."""
    preset: Literal["default", "paper"] = "default"
    """The preset of `EDMClassifier` or `EDMRegressor`."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """The seed of every model."""
    adapt_to_drift: bool = True
    """Whether a model that is failing under drift may be adapted without labels."""
    min_labelled_rows: int = Field(default=20, ge=2)
    """Labelled rows that a model needs."""
    labelled_days: int = Field(default=30, ge=1)
    """How many of the latest labelled days a model learns from."""
    current_days: int = Field(default=7, ge=1)
    """How many of the latest days make the current stage."""
    max_rows: int = Field(default=200_000, ge=100)
    """The most labelled rows that a model learns from. Of a stage without labels it takes 10,000 at most."""


class Gate(Settings):
    """What a candidate must show before it goes live."""

    tolerance: float = Field(default=0.02, ge=0, le=1)
    """How far a candidate's held-out accuracy or skill may lie below the live model's, beyond chance."""
    approval: bool = False
    """Whether a person must approve each candidate that passes."""
    approval_hours: float = Field(default=4, gt=0)
    """How long Airflow waits for the answer before it scores with the live model."""


class Labelling(Settings):
    """The requests for labels, after a change and on unreliable days."""

    rows: int = Field(default=50, ge=0, le=10_000)
    """How many rows a night asks for. With 0 it never asks."""
    show_prediction: bool = False
    """Whether the request shows the model's answer, which would sway the person."""


class Schedule(Settings):
    """The DAG's timing."""

    start: date | None = None
    """The stream's first day. With it, Airflow catches up on every day that it has missed."""
    retries: int = Field(default=2, ge=0)
    """Further tries of a task that failed for a reason that may pass."""
    retry_minutes: float = Field(default=5, ge=0)
    """The pause between tries."""
    poll_minutes: float = Field(default=5, gt=0)
    """The pause between looks for the day's files."""
    timeout_minutes: float = Field(default=60, gt=0)
    """The time-out of the tasks that neither train nor score."""


class StreamSettings(InputSettings):
    """One entry under `streams`."""

    input: str
    """Where a day's files land: a folder or `s3://` prefix that holds `{day}` or `{day:%Y/%m/%d}`."""
    folder_timezone: str | None = None
    """The zone of the dates and hours in the keys under `input`, if it is not `timezone`."""
    labels: str | None = None
    """Where a day's label files land, in the same form."""
    initial_model: str | None = Field(default=None, min_length=1)
    """Your own model as ONNX, in a file or at `s3://`. It is live until a better one exists."""
    initial_model_features: tuple[Name, ...] = ()
    """Its columns in order, if it does not name them. By default, those of the day's files."""
    initial_model_classes: tuple[Name, ...] = ()
    """Its classes in order, as the label files spell them. By default, its own."""
    initial_model_error: float | None = Field(default=None, gt=0)
    """Its mean absolute error, if it predicts a number. By default, half the spread of its predictions."""
    device: Device | None = None
    """Overrides the top-level `device`."""
    maintenance: tuple[Maintenance, ...] = ()
    complete: Completeness = Completeness()
    validation: Validation = Validation()
    features: Lifecycle = Lifecycle()
    training: Training = Training()
    scoring: Placement = Placement()
    split: Split = Split()
    gate: Gate = Gate()
    labelling: Labelling = Labelling()
    schedule: Schedule = Schedule()
    alerts: Alerts = Alerts()
    publish: Publish = Publish()
    mlflow: Mlflow | None = None

    @field_validator("folder_timezone")
    @classmethod
    def _known_folder_zone(cls, name: str | None) -> str | None:
        return name and cls._known_zone(name)

    @field_validator("input", "labels")
    @classmethod
    def _holds_the_day(cls, template: str | None) -> str | None:
        if template is not None:
            DayLocation.parse(template)
        return template

    @property
    def reading(self) -> dict[str, object]:
        """The settings that can change what is read. Without defaults, so a new one changes no hash."""
        return self.model_dump(include=set(InputSettings.model_fields), exclude_defaults=True)

    @property
    def label_names(self) -> tuple[str, ...]:
        """Where label files are also read as input, their column may go by its other usual name."""
        if self.labels and not self.label_columns.label:
            places = (
                normpath(DayLocation.parse(place).show(date.max)) for place in (self.input, self.labels)
            )
            outer, inner = sorted(places, key=len)
            if inner.startswith(outer):
                return (*super().label_names, "class")
        return super().label_names

    @property
    def mirrors(self) -> list[str]:
        """The tools that follow the stream."""
        return [
            name for name, wanted in {"delta": self.publish.delta, "mlflow": self.mlflow}.items() if wanted
        ]

    def without_mirrors(self) -> Self:
        return self.model_copy(update={"publish": Publish(), "mlflow": None})

    def days_scanned(self, wanted: int) -> int:
        """How many days training looks through in order to find so many with the right features."""
        return 2 * wanted + self.features.retire_after_days

    def last_ended_day(self, now: datetime) -> date:
        return now.astimezone(self.zone).date() - timedelta(days=1)

    def end_of(self, day: date) -> datetime:
        return datetime.combine(day + timedelta(days=1), time(), self.zone)
