"""Describes a candidate: the days, files and settings behind it."""

import hashlib
from collections.abc import Sequence
from datetime import date
from functools import cache
from importlib.metadata import distributions
from itertools import islice

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.drift import pool
from fdesl_tasks.ingest.landing import SourceFile
from fdesl_tasks.labels.intake import LabelFiles
from fdesl_tasks.labels.stored import copies_for
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.results import IngestResult, Plan
from fdesl_tasks.registry.versions import Card, find_card, read_card
from fdesl_tasks.storage import keys, records
from fdesl_tasks.training.learner import Exported

_LIBRARIES = "fdesl torch onnx onnxruntime onnxruntime-gpu numpy pandas polars scikit-learn"


def make_card(
    history: History, day: date, plan: Plan, parent: str | None, model: Exported, settings: StreamSettings
) -> Card:
    base, teacher = (read_card(history.store, name) if name else None for name in (plan.base, plan.stand_in))
    stages = (
        base.stages
        if base
        else {"previous": plan.previous, "evolving": plan.overlap, "current": plan.current}
    )
    learnt, inputs = (
        base or teacher,
        _inputs(history, plan, find_card(history.store, parent) if parent else None),
    )
    reference_days = plan.previous if plan.method == "supervised" else (day,)
    return Card(
        version=plan.version,
        day=day,
        method=plan.method,
        distilled=plan.method == "refine",
        cause=plan.cause,
        parent=parent,
        stand_in=base.stand_in if base else plan.stand_in,
        classes=model.classes,
        features=model.features,
        stages=stages | ({"refined": plan.refined} if plan.refined else {}),
        labelled_days=tuple(sorted({*(learnt.labelled_days if learnt else ()), *plan.labelled})),
        inputs=tuple(file for files in inputs.values() for file in files),
        origins={key: len(files) for key, files in inputs.items()},
        settings=settings.model_dump(mode="json", exclude={"alerts", "publish", "mlflow"}),
        seed=settings.training.seed,
        libraries=_libraries(),
        device=model.device,
        metrics=model.metrics,
        training=model.summary,
        onnx_sha256=hashlib.sha256(model.onnx).hexdigest(),
        without=plan.without,
        repairs=(base.repairs if base else {}) | history.repairs(plan.refined if base else plan.days),
        reference=base.reference
        if base
        else pool([history.profile(past) for past in reference_days]).only(model.features),
    )


def _inputs(history: History, plan: Plan, parent: Card | None) -> dict[str, Sequence[SourceFile]]:
    """The landed files behind the plan, by the record that lists them. `parent` has read most already."""
    store, listed = history.store, iter(parent.inputs if parent else ())
    known = {key: tuple(islice(listed, count)) for key, count in (parent.origins if parent else {}).items()}
    inputs: dict[str, Sequence[SourceFile]] = {}
    for run in (keys.Run(day, history.rows[day].run) for day in sorted(set(plan.days))):
        key = run.folder + IngestResult.file
        inputs[key] = known[key] if key in known else IngestResult.load(store, run).sources
    for key in (copy.files for day in plan.labelled for copy in copies_for(history.ledger, day)):
        inputs[key] = known[key] if key in known else records.load(store, key, LabelFiles).files
    return inputs


@cache
def _libraries() -> dict[str, str]:
    return {found.name: found.version for name in _LIBRARIES.split() for found in distributions(name=name)}
