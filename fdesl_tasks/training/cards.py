"""Describes a candidate: the days, files and settings behind it."""

import hashlib
from datetime import date
from importlib.metadata import distributions

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.drift import pool
from fdesl_tasks.ingest.landing import SourceFile
from fdesl_tasks.registry.cards import Card, read_card
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.label_intake import LabelFiles
from fdesl_tasks.registry.labels import copies_for
from fdesl_tasks.registry.results import IngestResult, Plan
from fdesl_tasks.storage import keys, records
from fdesl_tasks.training.learner import Exported

_LIBRARIES = "fdesl torch onnx onnxruntime onnxruntime-gpu numpy pandas polars scikit-learn"


def make_card(
    history: History, day: date, plan: Plan, parent: str | None, model: Exported, settings: StreamSettings
) -> Card:
    teacher = read_card(history.store, plan.stand_in) if plan.stand_in else None
    metrics = model.metrics
    if teacher:
        accuracy, interval = teacher.metrics.inherited(metrics.estimated_accuracy, metrics.interval)
        metrics = metrics.replace(estimated_accuracy=accuracy, interval=interval)
    reference_days = plan.previous if plan.method == "supervised" else (day,)
    return Card(
        version=plan.version,
        day=day,
        method=plan.method,
        cause=plan.cause,
        parent=parent,
        stand_in=plan.stand_in,
        classes=model.classes,
        features=model.features,
        stages={"previous": plan.previous, "evolving": plan.overlap, "current": plan.current},
        labelled_days=teacher.labelled_days if teacher else plan.previous,
        inputs=_inputs(history, plan),
        settings=settings.model_dump(mode="json", exclude={"alerts"}),
        seed=settings.training.seed,
        libraries={
            found.name: found.version for name in _LIBRARIES.split() for found in distributions(name=name)
        },
        device=model.device,
        metrics=metrics,
        training=model.summary,
        onnx_sha256=hashlib.sha256(model.onnx).hexdigest(),
        reference=pool([history.profile(past) for past in reference_days]).only(model.features),
    )


def _inputs(history: History, plan: Plan) -> tuple[SourceFile, ...]:
    sources: list[SourceFile] = []
    for day in sorted({*plan.previous, *plan.overlap, *plan.current}):
        sources += IngestResult.load(history.store, keys.Run(day, history.rows[day].run)).sources
    if not plan.stand_in:
        for copy in dict.fromkeys(copy for day in plan.previous for copy in copies_for(history.ledger, day)):
            sources += records.load(history.store, copy.files, LabelFiles).files
    return tuple(sources)
