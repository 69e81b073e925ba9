"""The pipeline's one seam to the estimators: stages in, ONNX bytes and metrics out."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from fdesl_tasks.config.stream import Training
from fdesl_tasks.errors import ModelError
from fdesl_tasks.learning import EDMClassifier, SupervisedClassifier, load_model
from fdesl_tasks.registry.cards import Metrics
from fdesl_tasks.registry.ledger import Method
from fdesl_tasks.serving.batch import Classes
from fdesl_tasks.serving.parity import check_parity
from fdesl_tasks.tables import matrix
from fdesl_tasks.training.stages import TrainingSet

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    onnx: bytes
    classes: tuple[str, ...]
    features: tuple[str, ...]
    device: str
    metrics: Metrics
    summary: dict[str, Any]


def frame(rows: pl.DataFrame, features: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(matrix(rows, features), columns=list(features), copy=False)


def new_edm(rules: Training, device: str) -> EDMClassifier:
    return EDMClassifier(preset=rules.preset, random_state=rules.seed, device=device)


def fit(method: Method, stages: TrainingSet, rules: Training, device: str) -> bytes:
    """The saved model. Raises `TrainingError` if the rows cannot give one."""
    previous, labels = frame(stages.previous.rows, stages.old), stages.previous.labels
    if method == "supervised":
        return SupervisedClassifier(random_state=rules.seed, device=device).fit(previous, labels).to_bytes()
    evolving, current = (
        frame(stages.overlap, sorted({*stages.old, *stages.new})),
        frame(stages.current, stages.new),
    )
    return new_edm(rules, device).fit(previous, labels, evolving=evolving, current=current).to_bytes()


def teacher_labels(weights: bytes) -> Classes | None:
    """The classes that the model of the old features gave to the overlap's rows, if there was an overlap."""
    model = load_model(weights)
    return np.asarray(model.overlap_labels_, np.str_) if isinstance(model, EDMClassifier) else None


def export(weights: bytes, row_recipe: Mapping[str, Any], rows: pl.DataFrame, device: str) -> Exported:
    """The ONNX file, which onnxruntime checks on `rows` against the model that it was made from."""
    model = load_model(weights)
    onnx, features = model.to_onnx_bytes(row_recipe), tuple(map(str, model.feature_names_in_))
    checked = frame(rows, features)
    try:
        difference = check_parity(onnx, checked, model.predict_proba(checked), device)
    except ModelError as error:
        log.warning("%s", error)
        difference = None
    metrics = Metrics(
        estimated_accuracy=model.estimated_accuracy_,
        interval=model.accuracy_interval_,
        overlap_agreement=getattr(model, "overlap_agreement_", None),
        onnx_difference=difference,
    )
    return Exported(onnx, tuple(map(str, model.classes_)), features, model.device_, metrics, model.summary())
