"""Carries out a plan: fits, refines and stores the candidate's weights, and describes it in a card."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import cache
from importlib.metadata import distributions
from itertools import islice

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.config.stream import Training
from fdesl_tasks.errors import TrainingError
from fdesl_tasks.features.drift import pool
from fdesl_tasks.ingest.landing import SourceFile
from fdesl_tasks.labels.intake import LabelFiles
from fdesl_tasks.labels.stored import copies_for
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.results import IngestResult, Plan
from fdesl_tasks.registry.versions import Card, find_card, read_card
from fdesl_tasks.storage import Store, keys, records
from fdesl_tasks.training import learner
from fdesl_tasks.training.evidence import GateRows
from fdesl_tasks.training.gate import recovers
from fdesl_tasks.training.learner import Exported
from fdesl_tasks.training.stages import TrainingSet, present_features
from fdesl_tasks.training.trials import Trial

log = logging.getLogger(__name__)


def fit_candidate(
    store: Store, plan: Plan, stages: TrainingSet, rules: Training, device: str
) -> tuple[Plan, GateRows]:
    """Gives the plan that was carried out, since a carried model may lose to one of its labels alone."""
    if plan.or_survivors:
        plan, stages = _taught_or_survivors(store, plan, stages, rules, device)
    files = keys.ModelFiles(plan.version)
    if stages.refinement is None:
        assert stages.previous is not None
        weights = _fit_once(store, files.weights, plan, stages, rules, device)
        return plan, GateRows(
            stages.previous, stages.held_out, *learner.overlap_to_test(weights, stages.overlap)
        )

    labelled, held_out = stages.refinement, stages.held_out
    alone, own_stages = (
        plan.from_labels_alone(),
        TrainingSet(
            labelled,
            stages.new,
            stages.new,
            held_out=held_out,
            categories=stages.categories,
            timed=stages.timed,
        ),
    )
    try:
        if plan.base:
            base = keys.ModelFiles(plan.base)
            store.create(
                files.carried, found.data if (found := store.get(base.carried)) else store.read(base.weights)
            )
        carried = _fit_once(store, files.carried, plan, stages, rules, device)
    except TrainingError:  # the overlap carries nothing across, so the labels are all that there is
        if len(labelled.labels) < rules.min_labelled_rows:
            raise
        return fit_candidate(store, alone.replace(cause=plan.cause), own_stages, rules, device)

    if store.get(files.weights) is None:
        weights = learner.refine(carried, labelled, stages.current, stages.drawn_from)
        if held_out and len(set(labelled.labels)) > 1:
            rival = learner.fit(alone, own_stages, None, rules, device)
            answers = (learner.predict(each, held_out.rows) for each in (rival, weights))
            if Trial(held_out.labels, next(answers), next(answers), learner.target_of(weights)).clearly_won:
                plan, files, weights = alone, keys.ModelFiles(alone.version), rival
        store.create(files.weights, weights)
    return plan, GateRows(labelled, held_out)


def _taught_or_survivors(
    store: Store, plan: Plan, stages: TrainingSet, rules: Training, device: str
) -> tuple[Plan, TrainingSet]:
    """The taught model must beat that of the survivors as it would have to if that were live."""
    assert stages.previous is not None
    shared = present_features(stages.previous.rows, stages.new)
    survivors = plan.from_labels_alone().replace(cause=plan.cause), replace(stages, old=shared, new=shared)
    try:
        taught, rival = (
            _fit_once(store, keys.ModelFiles(each.version).weights, each, own, rules, device)
            for each, own in ((plan, stages), survivors)
        )
    except TrainingError:
        return survivors
    latest = stages.current if stages.current.height else stages.overlap
    check = recovers(learner.compare_with_survivors(taught, rival, latest))
    log.info("The model that reads the new features meets that of the survivors. %s", check.reason)
    return (plan, stages) if check.passed else survivors


def _fit_once(store: Store, key: str, plan: Plan, stages: TrainingSet, rules: Training, device: str) -> bytes:
    """A retry, or a racing run, finds the weights there."""
    if store.get(key) is None:
        teacher = read_card(store, plan.stand_in).metrics.quality if plan.stand_in else None
        store.create(key, learner.fit(plan, stages, teacher, rules, device))
    return store.read(key)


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
