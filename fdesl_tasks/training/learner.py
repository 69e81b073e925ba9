"""The pipeline's one seam to the estimators: stages in, ONNX bytes and their quality out."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdesl_tasks.config.stream import Training
from fdesl_tasks.errors import ModelError
from fdesl_tasks.learning import EDMClassifier, Estimate, SupervisedClassifier, load_model
from fdesl_tasks.model.export import check_parity
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.model.target import CLASSES, Labels
from fdesl_tasks.registry.results import Plan
from fdesl_tasks.registry.versions import Metrics
from fdesl_tasks.rows.tables import Rows, matrix
from fdesl_tasks.scoring.estimates import quality_of
from fdesl_tasks.training.stages import Labelled, TrainingSet

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    onnx: bytes
    classes: tuple[str, ...]
    features: tuple[str, ...]
    device: str
    metrics: Metrics
    summary: dict[str, Any]


def frame(rows: Rows, features: Sequence[str], categories: Collection[str] = ()) -> pd.DataFrame:
    """Training has to be told the `categories`. A fitted model knows its own."""
    numbers = pd.DataFrame(matrix(rows, features), columns=list(features), copy=False)
    words = {name: "category" for name in categories if name in numbers}
    return numbers.astype(words) if words else numbers


def label_accuracy(teacher: Quality | None) -> tuple[float, float, float] | None:
    """How far predictions that stand in for labels can be trusted, as the estimators take it."""
    return (teacher.value, *teacher.interval) if teacher else None


def new_edm(rules: Training, device: str) -> EDMClassifier:
    return EDMClassifier(preset=rules.preset, random_state=rules.seed, device=device, max_rows=rules.max_rows)


def fit(plan: Plan, stages: TrainingSet, teacher: Quality | None, rules: Training, device: str) -> bytes:
    """The saved model, before any refinement. Raises `TrainingError` if the rows cannot give one.

    `teacher` describes the version whose predictions stand in for labels, if any does.
    """
    assert stages.previous is not None
    previous, labels = frame(stages.previous.rows, stages.old, stages.categories), stages.previous.labels
    if plan.method == "supervised":
        plain = SupervisedClassifier(random_state=rules.seed, device=device, max_rows=rules.max_rows)
        return plain.fit(previous, labels).to_bytes()
    evolving, current = (
        frame(stages.overlap, sorted({*stages.old, *stages.new}), stages.categories),
        frame(stages.current, stages.new, stages.categories),
    )
    model, trust = new_edm(rules, device), label_accuracy(teacher)
    return model.fit(previous, labels, evolving=evolving, current=current, label_accuracy=trust).to_bytes()


def refine(carried: bytes, labelled: Labelled, current: Rows, drawn_from: Rows | None = None) -> bytes:
    model = load_model(carried)
    features = list(model.feature_names_in_)
    rows = frame(current if current.height else labelled.rows, features)
    origin = frame(drawn_from, features) if drawn_from is not None and drawn_from.height else None
    known = frame(labelled.rows, features)
    return model.refine(known, labelled.labels, current=rows, drawn_from=origin).to_bytes()


def predict(weights: bytes, rows: Rows) -> Labels:
    model = load_model(weights)
    return np.asarray(model.predict(frame(rows, list(model.feature_names_in_))), np.str_)


def estimate(weights: bytes, rows: Rows) -> Estimate:
    model = load_model(weights)
    return model.estimate(frame(rows, list(model.feature_names_in_)))


def rank_for_labels(weights: bytes, rows: Rows, count: int, labelled: Rows) -> NDArray[np.intp]:
    """The positions of the rows whose labels would help most, best first, beside those `labelled` already."""
    model = load_model(weights)
    features = list(model.feature_names_in_)
    known = frame(labelled, features) if labelled.height else None
    return np.asarray(model.rows_to_label(frame(rows, features), count, labelled=known), np.intp)


def overlap_to_test(weights: bytes, overlap: Rows) -> Labelled | None:
    """Overlap rows with the classes that the old features give them: those that training left out, if any."""
    model = load_model(weights)
    if not isinstance(model, EDMClassifier):
        return None
    unseen = model.overlap_held_out_ if len(model.overlap_held_out_) else np.arange(overlap.height)
    return Labelled(overlap[unseen], np.asarray(model.overlap_labels_, np.str_)[unseen])


def to_onnx(weights: bytes, row_recipe: Mapping[str, Any]) -> bytes:
    return load_model(weights).to_onnx_bytes(row_recipe)


def export(
    weights: bytes, row_recipe: Mapping[str, Any], rows: Rows, held_out: Labelled | None, device: str
) -> Exported:
    """The ONNX file, which onnxruntime checks on `rows` against the model that it was made from."""
    model = load_model(weights)
    onnx, features = model.to_onnx_bytes(row_recipe), tuple(map(str, model.feature_names_in_))
    checked = frame(rows, features)
    try:
        difference = check_parity(onnx, checked, model.predict_proba(checked), device)
    except ModelError as error:
        log.warning("%s", error)
        difference = None
    per_class = quality_of(model.estimate(checked)).per_class
    metrics = Metrics.of(
        Quality(model.estimated_accuracy_, model.accuracy_interval_, per_class),
        CLASSES.measure(held_out.labels, predict(weights, held_out.rows)) if held_out else None,
        getattr(model, "overlap_agreement_", None),
        difference,
    )
    return Exported(onnx, tuple(map(str, model.classes_)), features, model.device_, metrics, model.summary())
