"""Turns a candidate's weights into a version: one ONNX file, checked in onnxruntime, and its card."""

import hashlib
import logging
from datetime import date
from importlib.metadata import distributions

from fdesl_tasks.errors import ModelError
from fdesl_tasks.features.drift import pool
from fdesl_tasks.learning import load_model
from fdesl_tasks.registry.cards import Card, Metrics, Source, find_card, read_card
from fdesl_tasks.registry.labels import copies_for
from fdesl_tasks.serving.parity import check_parity
from fdesl_tasks.steps.notes import Batch, LabelFiles, Vocabulary
from fdesl_tasks.steps.stages import frame
from fdesl_tasks.steps.tonight import Tonight
from fdesl_tasks.storage import keys, records
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

_CHECKED_ROWS = 5000
_LIBRARIES = (
    "fdesl",
    "torch",
    "onnx",
    "onnxruntime",
    "onnxruntime-gpu",
    "numpy",
    "pandas",
    "polars",
    "scikit-learn",
)


def export(stream: Stream, run: keys.Run) -> None:
    """The card is written last, so a version exists once it has one."""
    tonight = Tonight(stream, run)
    store, plan = stream.store, tonight.plan
    if find_card(store, plan.version):
        return
    files = keys.Model(plan.version)
    model = load_model(store.read(files.weights))
    vocabulary = records.load(store, keys.Run(run.day, tonight.rows.run).vocabulary, Vocabulary)
    store.create(files.onnx, model.to_onnx_bytes(stream.kind.row_recipe(vocabulary.entries)))
    onnx, features = store.read(files.onnx), [str(name) for name in model.feature_names_in_]

    rows = frame(tonight.sample(run.day, _CHECKED_ROWS), features)
    try:
        difference = check_parity(onnx, rows, model.predict_proba(rows), stream.scoring_device)
    except ModelError as error:
        log.warning("%s", error)
        difference = None

    teacher = read_card(store, plan.stand_in) if plan.stand_in else None
    trust = teacher.metrics.estimated_accuracy if teacher else 1.0
    low, high = model.accuracy_interval_
    card = Card(
        version=plan.version,
        day=run.day,
        method=plan.method,
        cause=plan.cause,
        parent=tonight.judgement.parent,
        stand_in=plan.stand_in,
        classes=tuple(str(name) for name in model.classes_),
        features=tuple(features),
        stages={"previous": plan.previous, "evolving": plan.overlap, "current": plan.current},
        labelled_days=teacher.labelled_days if teacher else plan.previous,
        inputs=_inputs(tonight),
        settings=stream.settings.model_dump(mode="json", exclude={"alerts"}),
        seed=stream.settings.training.seed,
        libraries={found.name: found.version for name in _LIBRARIES for found in distributions(name=name)},
        device=model.device_,
        metrics=Metrics(
            # Errors of the version that stood in for labels are inherited, and the estimator cannot see them.
            estimated_accuracy=trust * model.estimated_accuracy_,
            interval=((teacher.metrics.interval[0] if teacher else 1.0) * low, high),
            overlap_agreement=getattr(model, "overlap_agreement_", None),
            onnx_difference=difference,
        ),
        training=model.summary(),
        onnx_sha256=hashlib.sha256(onnx).hexdigest(),
        reference=pool([tonight.profile(day) for day in _reference_days(tonight)]).only(features),
    )
    store.create(files.card, card.encode())


def _reference_days(tonight: Tonight) -> tuple[date, ...]:
    return tonight.plan.previous if tonight.plan.method == "supervised" else (tonight.day,)


def _inputs(tonight: Tonight) -> tuple[Source, ...]:
    store, plan = tonight.store, tonight.plan
    sources: list[Source] = []
    for day in sorted({*plan.previous, *plan.overlap, *plan.current}):
        sources += records.load(store, keys.Run(day, tonight.rows_of(day).run).batch, Batch).sources
    if not plan.stand_in:
        for copy in dict.fromkeys(copy for day in plan.previous for copy in copies_for(tonight.ledger, day)):
            sources += records.load(store, copy.files, LabelFiles).files
    return tuple(sources)
