"""Carries out a plan: fits, refines and stores the candidate's weights."""

from fdesl_tasks.config.stream import Training
from fdesl_tasks.errors import TrainingError
from fdesl_tasks.registry.results import Plan
from fdesl_tasks.registry.versions import read_card
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.training import learner
from fdesl_tasks.training.evidence import GateRows
from fdesl_tasks.training.gate import Trial
from fdesl_tasks.training.stages import TrainingSet


def fit_candidate(
    store: Store, plan: Plan, stages: TrainingSet, rules: Training, device: str
) -> tuple[Plan, GateRows]:
    """Gives the plan that was carried out, since a refinement may lose to a model of its labels alone."""
    files = keys.ModelFiles(plan.version)
    if stages.refinement is None:
        assert stages.previous is not None
        weights = _fit_once(store, files.weights, plan, stages, rules, device)
        return plan, GateRows(
            stages.previous, stages.held_out, learner.overlap_to_test(weights, stages.overlap)
        )

    labelled, held_out = stages.refinement, stages.held_out
    alone, own_stages = (
        plan.from_labels_alone(),
        TrainingSet(labelled, stages.new, stages.new, held_out=held_out, categories=stages.categories),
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
            if Trial(
                held_out.labels, *(learner.predict(each, held_out.rows) for each in (rival, weights))
            ).clearly_won:
                plan, files, weights = alone, keys.ModelFiles(alone.version), rival
        store.create(files.weights, weights)
    return plan, GateRows(labelled, held_out)


def _fit_once(store: Store, key: str, plan: Plan, stages: TrainingSet, rules: Training, device: str) -> bytes:
    """A retry, or a racing run, finds the weights there."""
    if store.get(key) is None:
        teacher = read_card(store, plan.stand_in).metrics.quality if plan.stand_in else None
        store.create(key, learner.fit(plan, stages, teacher, rules, device))
    return store.read(key)
