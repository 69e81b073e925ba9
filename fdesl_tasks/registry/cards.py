"""Model versions: each is an ONNX file and a card, and neither ever changes."""

import hashlib
from datetime import date
from typing import TYPE_CHECKING, Any

from fdesl_tasks.errors import ModelError
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.frozen import Frozen
from fdesl_tasks.ingest.landing import SourceFile
from fdesl_tasks.registry.ledger import Method
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.storage.records import Record, find

if TYPE_CHECKING:
    from fdesl_tasks.serving.runtime import Scorer


class Metrics(Frozen):
    estimated_accuracy: float
    interval: tuple[float, float]
    overlap_agreement: float | None
    """EDM only: how often, on held-out overlap rows, it agrees with the model of the old features."""
    onnx_difference: float | None
    """The largest gap between the probabilities of torch and of onnxruntime. None if the check failed."""

    def inherited(self, accuracy: float, interval: tuple[float, float]) -> tuple[float, tuple[float, float]]:
        """The estimate for a model that learnt from this one's predictions, whose errors it cannot see."""
        return self.estimated_accuracy * accuracy, (self.interval[0] * interval[0], interval[1])


class Card(Record):
    version: str
    day: date
    method: Method
    cause: str
    parent: str | None
    stand_in: str | None
    """The version whose predictions stood in for labels, if any."""
    classes: tuple[str, ...]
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


def find_card(store: Store, version: str) -> Card | None:
    return find(store, keys.ModelFiles(version).card, Card)


def read_card(store: Store, version: str) -> Card:
    card = find_card(store, version)
    if card is None:
        raise ModelError(
            f"There is no version {version!r} in {store.url(keys.MODELS)}. `fdesl history` lists them."
        )
    return card


def read_onnx(store: Store, card: Card) -> bytes:
    """The version's ONNX file, if it is still the one that was checked."""
    key = keys.ModelFiles(card.version).onnx
    blob = store.get(key)
    if blob is None or hashlib.sha256(blob.data).hexdigest() != card.onnx_sha256:
        raise ModelError(
            f"{store.url(key)} is {'damaged' if blob else 'missing'}. "
            "Restore it, or move to another version with `fdesl rollback`, then run the day again."
        )
    return blob.data


def load_scorer(store: Store, version: str, device: str = "auto") -> "Scorer":
    from fdesl_tasks.serving.runtime import Scorer  # pages read cards too, and need no onnxruntime

    return Scorer(read_onnx(store, read_card(store, version)), device)
