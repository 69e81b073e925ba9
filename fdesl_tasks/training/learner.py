"""The pipeline's one seam to the estimators: stages in, ONNX bytes and their quality out."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.config.stream import Training
from fdesl_tasks.errors import ModelError
from fdesl_tasks.learning import (
    EDMClassifier,
    EDMRegressor,
    Model,
    SupervisedClassifier,
    SupervisedRegressor,
    load_model,
)
from fdesl_tasks.learning.loading import Estimator
from fdesl_tasks.learning.regressor import Regressor
from fdesl_tasks.learning.sparse_frames import as_frame
from fdesl_tasks.model.batch import sequences_of
from fdesl_tasks.model.export import check_parity
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.model.target import CLASSES, ErrorEstimate, Labels, Target, is_numeric
from fdesl_tasks.registry.results import Plan
from fdesl_tasks.registry.versions import Metrics
from fdesl_tasks.rows.sparse import SparseRows
from fdesl_tasks.rows.tables import Rows, feature_names, keys_of, matrix, with_features
from fdesl_tasks.scoring.estimates import quality_of
from fdesl_tasks.training.stages import Labelled, TrainingSet
from fdesl_tasks.training.trials import EstimatedTrial, foretells

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    onnx: bytes
    classes: tuple[str, ...]
    features: tuple[str, ...]
    device: str
    metrics: Metrics
    summary: dict[str, Any]


def frame(
    rows: Rows,
    features: Sequence[str],
    categories: Collection[str] = (),
    *,
    timed: bool = False,
    as_sparse: bool = False,
) -> pd.DataFrame:
    """A stage to train on. It has to be told the `categories`, which a fitted model knows.

    If `timed`, the keys come too. An id's days count as different things, as they do when it is scored.
    """
    if as_sparse and isinstance(rows, SparseRows):
        numbers = as_frame(rows.cells_of(features), features)
    else:
        numbers = pd.DataFrame(matrix(rows, features), columns=list(features), copy=False)
    for name in numbers.columns.intersection(list(categories)):
        numbers[name] = pd.Categorical(numbers[name].to_numpy())
    return _with_keys(numbers, rows, pl.col("time").dt.to_string("%F ")) if timed else numbers


def _frame_for(model: Model, rows: Rows) -> pd.DataFrame:
    numbers = frame(rows, list(model.feature_names_in_))
    return numbers if model.time_column is None else _with_keys(numbers, rows, pl.lit(""))


def _with_keys(numbers: pd.DataFrame, rows: Rows, prefix: pl.Expr) -> pd.DataFrame:
    if not rows.height:
        return numbers
    keys = keys_of(rows).select(
        id=prefix + pl.col("id").cast(pl.String), time=pl.col("time").dt.epoch("us") / 1e6
    )
    return pd.concat([numbers, keys.to_pandas()], axis=1)


def inherited(teacher: Quality | None) -> dict[str, Any]:
    """How far predictions that stand in for labels can be trusted, as the estimators take it."""
    if teacher is None:
        return {}
    return (
        {"label_error": teacher.errors.error}
        if teacher.errors
        else {"label_accuracy": (teacher.value, *teacher.interval)}
    )


def new_edm(rules: Training, device: str, stages: TrainingSet) -> EDMClassifier | EDMRegressor:
    estimator = EDMRegressor if _is_number(stages) else EDMClassifier
    return estimator(preset=rules.preset, **_settings(rules, device, stages))


def _is_number(stages: TrainingSet) -> bool:
    return stages.previous is not None and is_numeric(stages.previous.labels)


def _settings(rules: Training, device: str, stages: TrainingSet) -> dict[str, Any]:
    keys = {"id_column": "id", "time_column": "time"} if stages.timed else {}
    return {"random_state": rules.seed, "device": device, "max_rows": rules.max_rows, **keys}


def fit(plan: Plan, stages: TrainingSet, teacher: Quality | None, rules: Training, device: str) -> bytes:
    """The saved model, before any refinement. Raises `TrainingError` if the rows cannot give one.

    `teacher` describes the version whose predictions stand in for labels, if any does.
    """
    assert stages.previous is not None
    stage = partial(frame, categories=stages.categories, timed=stages.timed)
    whole = stages.previous.whole
    previous = stage((whole or stages.previous).rows, stages.old, as_sparse=whole is not None)
    labels = (whole or stages.previous).labels
    if plan.method == "supervised":
        plain = (SupervisedRegressor if _is_number(stages) else SupervisedClassifier)(
            **_settings(rules, device, stages)
        )
        return plain.fit(previous, labels).to_bytes()
    evolving, current = (
        stage(stages.overlap, sorted({*stages.old, *stages.new})),
        stage(stages.current, stages.new),
    )
    model = new_edm(rules, device, stages)
    return model.fit(previous, labels, evolving=evolving, current=current, **inherited(teacher)).to_bytes()


def refine(carried: bytes, labelled: Labelled, current: Rows, drawn_from: Rows | None = None) -> bytes:
    model = load_model(carried)
    rows = _frame_for(model, current if current.height else labelled.rows)
    origin = _frame_for(model, drawn_from) if drawn_from is not None and drawn_from.height else None
    known = _frame_for(model, labelled.rows)
    return model.refine(known, labelled.labels, current=rows, drawn_from=origin).to_bytes()


def predict(weights: bytes, rows: Rows) -> Labels:
    return _predictions(load_model(weights), rows)


def _predictions(model: Estimator, rows: Rows) -> Labels:
    return as_labels(model, model.predict(_frame_for(model, rows)))


def as_labels(model: Model, predictions: NDArray[Any]) -> Labels:
    return predictions if isinstance(model, Regressor) else np.asarray(predictions, np.str_)


def target_of(weights: bytes) -> Target:
    return _target(load_model(weights))


def _target(model: Estimator) -> Target:
    return model.target_ if isinstance(model, Regressor) else CLASSES


def estimate(weights: bytes, rows: Rows, unit: str = "") -> Quality:
    model = load_model(weights)
    return quality_on(model, _frame_for(model, rows), unit)


def quality_on(model: Estimator, rows: pd.DataFrame, unit: str = "") -> Quality:
    """As estimated without labels."""
    if not isinstance(model, Regressor):
        return quality_of(model.estimate(rows))
    target = replace(model.target_, unit=unit)
    return target.quality(target.estimate(model.answers(rows)))


def trained_quality(model: Estimator, unit: str = "") -> Quality:
    """As estimated on the rows that training last saw."""
    if not isinstance(model, Regressor):
        return Quality(model.estimated_accuracy_, model.accuracy_interval_)
    found = ErrorEstimate(
        model.estimated_error_, model.error_interval_, model.summary()["guessing_error"], 0, ()
    )
    return replace(model.target_, unit=unit).quality(found)


def compare_with_survivors(candidate: bytes, rival: bytes, rows: Rows) -> EstimatedTrial:
    taught, survivors = load_model(candidate), load_model(rival)
    own, other = (quality_on(model, _frame_for(model, rows)) for model in (taught, survivors))
    target, answers = _target(survivors), _predictions(survivors, rows)
    added = [name for name in feature_names(rows) if name not in survivors.feature_names_in_]
    return EstimatedTrial(
        own.on_scale_of(other),
        other,
        trained_quality(survivors),
        target.differing(_predictions(taught, rows), answers),
        foretells(_predictions(taught, with_features(rows, added)), answers, target),
    )


def rank_for_labels(weights: bytes, rows: Rows, count: int, labelled: Rows) -> NDArray[np.intp]:
    """The positions of the rows whose labels would help most, best first, beside those `labelled` already."""
    model = load_model(weights)
    known = _frame_for(model, labelled) if labelled.height else None
    return np.asarray(model.rows_to_label(_frame_for(model, rows), count, labelled=known), np.intp)


def overlap_to_test(weights: bytes, overlap: Rows) -> tuple[Labelled | None, Labelled | None]:
    """Overlap rows with the answers that the old features give them: those that training left out, if any.

    Then all of them, if the model needs those as their neighbours.
    """
    model = load_model(weights)
    if not isinstance(model, EDMClassifier | EDMRegressor):
        return None, None
    whole, unseen = Labelled(overlap, as_labels(model, model.overlap_labels_)), model.overlap_held_out_
    if not len(unseen):
        return whole, None
    return Labelled(overlap[unseen], whole.labels[unseen]), whole if "history" in model.summary() else None


def to_onnx(weights: bytes, row_recipe: Mapping[str, Any]) -> bytes:
    return load_model(weights).to_onnx_bytes(row_recipe)


def export(
    weights: bytes, row_recipe: Mapping[str, Any], rows: Rows, held_out: Labelled | None, device: str
) -> Exported:
    """The ONNX file, which onnxruntime checks on `rows` against the model that it was made from."""
    model = load_model(weights)
    onnx, features = model.to_onnx_bytes(row_recipe), tuple(map(str, model.feature_names_in_))
    checked = _frame_for(model, rows)
    try:
        difference = check_parity(onnx, checked, model.answers(checked), device, sequences_of(keys_of(rows)))
    except ModelError as error:
        log.warning("%s", error)
        difference = None
    unit, summary, classes = row_recipe.get("unit", ""), model.summary(), getattr(model, "classes_", ())
    quality = replace(trained_quality(model, unit), per_class=quality_on(model, checked).per_class)
    target, agreement = CLASSES, summary.get("overlap_agreement")
    if isinstance(model, Regressor):
        target = replace(model.target_, unit=unit)
        agreement = (
            1 - summary["overlap_error"] / model.target_.spread if "overlap_error" in summary else None
        )
    measured = target.measure(held_out.labels, predict(weights, held_out.rows)) if held_out else None
    metrics = Metrics.of(quality, measured, agreement, difference)
    return Exported(onnx, tuple(map(str, classes)), features, model.device_, metrics, summary)
