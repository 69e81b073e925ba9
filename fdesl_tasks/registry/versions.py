"""Model versions: each is an ONNX file and a card, and neither ever changes."""

import hashlib
from datetime import date
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.errors import DamagedRecordError, ModelError
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.ingest.landing import SourceFile
from fdesl_tasks.model.quality import ClassResult, ErrorFigures, NamedFigures, Quality, Units, Weight
from fdesl_tasks.registry.entries import Method
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.storage import Blob, Store, keys
from fdesl_tasks.storage.records import Record, find, fingerprint

if TYPE_CHECKING:
    from fdesl_tasks.model.runtime import Scorer


def day_of(version: str) -> date:
    return date.fromisoformat(version[: len(str(date.min))])


def is_swept(ledger: Ledger, version: str) -> bool:
    """Its files may still be there, while a prune is under way or after one was killed."""
    return keys.ModelFiles(version).folder in ledger.swept


def can_score(store: Store, ledger: Ledger, version: str) -> bool:
    try:
        read_onnx(store, read_card(store, version))
    except (ModelError, DamagedRecordError):
        return False
    return not is_swept(ledger, version)


def is_whole(store: Store, ledger: Ledger, version: str) -> bool:
    """It can score, and has the weights that estimates and refinements read."""
    if not can_score(store, ledger, version):
        return False
    files = keys.ModelFiles(version)
    weights = [files.weights, *([files.carried] if "-refine-" in version else [])]
    return is_initial(version) or all(_is_sound(store.get(key)) for key in weights)


def _is_sound(weights: Blob | None) -> bool:
    from fdesl_tasks.learning.archive import checked_arrays  # pages need no learning

    try:
        return bool(weights and checked_arrays(weights.data))
    except ModelError:
        return False


def supervised_name(version: str) -> str:
    """The name that a carried model's training takes if it ends as a model of its labels alone."""
    return version.replace("-refine-", "-supervised-").replace("-edm-", "-supervised-")


def usable_name(store: Store, version: str) -> str:
    """The name itself, unless a version of that name was pruned or has lost files.

    A version never changes, so it is then made under the next name of a series that all runs agree on.
    """
    ledger = read_ledger(store)

    def is_spent(name: str) -> bool:
        was_made = store.get(keys.ModelFiles(name).card) is not None
        return is_swept(ledger, name) or (was_made and not is_whole(store, ledger, name))

    while any(map(is_spent, {version, supervised_name(version)})):
        version = f"{version.rpartition('-')[0]}-{fingerprint(version)[:8]}"
    return version


class Metrics(Frozen):
    estimated_accuracy: float
    interval: tuple[float, float]
    overlap_agreement: float | None
    """EDM only: how often, on held-out overlap rows, it agrees with the model of the old features."""
    onnx_difference: float | None
    """The largest gap between the trained model's answers and the file's. None if the check failed."""
    estimated_balanced_accuracy: float | None = None
    estimated_per_class: NamedFigures = Field(default_factory=dict)
    accuracy: float | None = None
    """On the labels that were held out for the gate, if any were. So are the next two."""
    balanced_accuracy: float | None = None
    per_class: NamedFigures = Field(default_factory=dict)
    units: Units | None = Field(default=None, exclude_if=lambda value: value is None)
    """Of a number. The accuracies and the agreement above are then skills, and the two below its errors."""
    estimated_error: ErrorFigures | None = Field(default=None, exclude_if=lambda value: value is None)
    error: ErrorFigures | None = Field(default=None, exclude_if=lambda value: value is None)

    @classmethod
    def of(
        cls, estimate: Quality, measured: Quality | None, agreement: float | None, difference: float | None
    ) -> Self:
        return cls(
            estimated_accuracy=estimate.value,
            interval=estimate.interval,
            estimated_balanced_accuracy=estimate.balanced,
            estimated_per_class=estimate.named_figures,
            overlap_agreement=agreement,
            onnx_difference=difference,
            accuracy=measured.value if measured else None,
            balanced_accuracy=measured.balanced if measured else None,
            per_class=measured.named_figures if measured else {},
            units=estimate.units,
            estimated_error=estimate.errors,
            error=measured.errors if measured else None,
        )

    @property
    def quality(self) -> Quality:
        """As estimated when it was trained."""
        per_class = {
            name: ClassResult._make(found.values()) for name, found in self.estimated_per_class.items()
        }
        return Quality(self.estimated_accuracy, self.interval, per_class, units=self.units)


class Card(Record):
    version: str
    day: date
    method: Method | Literal["initial"]
    cause: str
    parent: str | None
    stand_in: str | None
    """The version whose predictions stood in for labels, if any."""
    classes: tuple[str, ...]
    """A model of a number has none."""
    features: tuple[str, ...]
    stages: dict[str, tuple[date, ...]]
    """The days behind each stage of training."""
    labelled_days: tuple[date, ...]
    """The days whose labels it saw, itself or through the version that stood in."""
    inputs: tuple[SourceFile, ...]
    settings: dict[str, Any]
    seed: int
    libraries: dict[str, str]
    device: str
    metrics: Metrics
    training: dict[str, Any]
    """The estimator's own summary. For EDM it holds the theory's terms and the curves."""
    onnx_sha256: str
    reference: Profile
    """The rows against which drift is measured."""
    without: tuple[str, ...] = ()
    """The sensors that it leaves out because they were sick."""
    repairs: dict[date, str] = Field(default_factory=dict)
    """For each day of training whose readings were repaired, a fingerprint of how."""
    corrections: dict[str, Any] = Field(default_factory=dict)
    """The `aliases` and `maintenance` of its `row_recipe`."""
    encoder: dict[str, str] | None = None
    """The `name` and `revision` of the pretrained model that made its rows."""
    distilled: bool = False
    """What labels corrected in it is a network, and no regression on their rows."""
    origins: dict[str, int] = Field(default_factory=dict)
    """The records that `inputs` are copied from, in order, each with its number of files."""
    reliance: tuple[Weight, ...] = ()
    """The sensors that it relies on, the most important first."""
    reliance_before: tuple[Weight, ...] = ()
    """The same of the version from before the last change of features."""

    @property
    def holds_rows(self) -> bool:
        """Whether labelled rows can be read back from its ONNX file."""
        return self.method == "refine" and not self.distilled


def is_initial(version: str) -> bool:
    """Whether it is the user's own model, which has no weights and no stages."""
    return "-initial-" in version


def find_card(store: Store, version: str) -> Card | None:
    return find(store, keys.ModelFiles(version).card, Card)


def read_card(store: Store, version: str) -> Card:
    card = find_card(store, version)
    if card is None:
        raise ModelError(
            f"There is no version {version!r} in {store.url(keys.MODELS)}. `fdesl history` lists them. "
            f"If it is among them, run `fdesl repair {store.name}`."
        )
    return card


def read_onnx(store: Store, card: Card) -> bytes:
    """The version's ONNX file, if it is still the one that was checked."""
    key = keys.ModelFiles(card.version).onnx
    blob = store.get(key)
    if blob is None or hashlib.sha256(blob.data).hexdigest() != card.onnx_sha256:
        raise ModelError(
            f"{store.url(key)} is {'damaged' if blob else 'missing'}. "
            "Restore it, or move to another version with `fdesl rollback`, then run the day again. "
            f"`fdesl repair {store.name}` says how to make a lost model again."
        )
    return blob.data


def load_scorer(store: Store, version: str, device: str = "auto") -> "Scorer":
    from fdesl_tasks.model.runtime import Scorer  # pages read cards too, and need no onnxruntime

    return Scorer(read_onnx(store, read_card(store, version)), device)
