"""The steps that make a candidate: plan, train, export and gate. And what a night does if they break."""

import logging
from dataclasses import replace
from datetime import date

from fdesl_tasks.common.packages import large_imports
from fdesl_tasks.errors import FdeslError, ModelError, TrainingError
from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.labels.stored import new_names
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.registry.days import read_vocabulary
from fdesl_tasks.registry.failures import noting_unfinished, why_unfinished
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.results import Detection, GateDecision, Plan
from fdesl_tasks.registry.versions import find_card, load_scorer, read_card, usable_name
from fdesl_tasks.scoring.estimates import estimate_quality
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.evidence import (
    MOST_ROWS,
    GateRows,
    collect_evidence,
    compare_estimates,
    compare_with_initial,
    load_live_model,
)
from fdesl_tasks.training.facts import Facts
from fdesl_tasks.training.gate import examine
from fdesl_tasks.training.planner import choose_plan
from fdesl_tasks.training.reissue import corrections
from fdesl_tasks.training.stages import gather
from fdesl_tasks.training.trials import Check

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 5000
# With this share of its readings gone, a model is blind.
_BLIND = 0.95


def plan(stream: Stream, run: keys.Run, history: History, detection: Detection) -> Plan | None:
    """None keeps the live model."""
    store = stream.store

    def accuracy_today(version: str) -> tuple[Quality, Quality] | None:
        try:
            card, scorer = read_card(store, version), load_scorer(store, version, "cpu")
        except ModelError:
            return None
        today = estimate_quality(store, card, scorer, history.sample(run.day, _SAMPLE_ROWS))
        return today, card.metrics.quality

    facts = Facts(
        day=run.day,
        detection=detection,
        ledger=history.ledger,
        rows=history.rows,
        profile=history.profile,
        live=read_card(store, detection.parent) if detection.parent else None,
        settings=stream.settings,
        turns_over=stream.kind.turns_over,
        accuracy_today=accuracy_today,
        repairs=history.repairs(history.rows),
    )
    if (chosen := choose_plan(facts)) is None:
        log.info("Nothing to train: the live model stays.")
        return None
    log.info("Training by %s. %s", chosen.method, chosen.cause)
    return chosen.save(store, run)


def train(
    stream: Stream,
    run: keys.Run,
    history: History,
    detection: Detection,
    plan: Plan,
    device: str | None = None,
) -> Plan | GateDecision:
    """Gives the plan that was carried out, or a refusal if the rows give no model. That is no failure."""
    with large_imports():  # most nights train nothing, and need no torch
        from fdesl_tasks.training import learner
        from fdesl_tasks.training.candidates import fit_candidate
        from fdesl_tasks.training.forecasting import forecast_switch_off

    store, rules, device = stream.store, stream.settings.training, device or stream.training_device
    stages = gather(history, plan, detection.features, stream.settings, stream.kind)
    plan = plan.replace(version=usable_name(store, plan.version))
    log.info("Fitting %s.", plan.version)
    try:
        plan, gate_rows = fit_candidate(store, plan, stages, rules, device)
    except TrainingError as error:
        log.warning("%s", reason := f"No model was trained: {error}")
        return GateDecision(version=None, passed=False, reasons=(reason,)).save(store, run)
    gate_rows.save(store, run)

    key = keys.forecast(plan.version)
    if (
        plan.window
        and detection.verdict == Verdict.EVOLVING
        and not (stream.kind.turns_over or store.get(key))
    ):
        try:
            model = learner.new_edm(rules, device, stages)
            forecast = forecast_switch_off(model, history, run.day, plan.window, plan.stand_in, stages)
        except TrainingError as error:
            log.warning("There is no forecast for the new features alone: %s", error)
        else:
            store.create(key, forecast.encode())
            log.info("The forecast for the new features alone: %s", " ".join(forecast.reasons))
    return plan.save(store, run)


def export(stream: Stream, run: keys.Run, history: History, detection: Detection, plan: Plan) -> None:
    """The card is written last, so a version exists once it has one."""
    with large_imports():  # most nights export nothing, and need no torch
        from fdesl_tasks.training import learner
        from fdesl_tasks.training.candidates import make_card

    store, files = stream.store, keys.ModelFiles(plan.version)
    if find_card(store, plan.version) and store.get(files.onnx):  # a pruned version keeps only its card
        return
    corrected = corrections(stream, detection.faults)
    recipe = stream.kind.row_recipe(read_vocabulary(store, run.day, history.rows[run.day])) | corrected
    recipe |= {"unit": unit} if (unit := history.ledger.unit) else {}
    rows = history.sample(run.day, _SAMPLE_ROWS)
    model = learner.export(
        store.read(files.weights), recipe, rows, GateRows.load(store, run).held_out, stream.scoring_device
    )
    store.create(files.onnx, model.onnx)
    model = replace(model, onnx=store.read(files.onnx))  # a racing run may have written it first
    card = make_card(history, run.day, plan, detection.parent, model, stream.settings)
    store.create(files.card, card.replace(encoder=recipe.get("encoder"), corrections=corrected).encode())


def gate(stream: Stream, run: keys.Run, history: History, detection: Detection, plan: Plan) -> GateDecision:
    store, settings, device = stream.store, stream.settings, stream.scoring_device
    card = read_card(store, plan.version)
    if card.metrics.onnx_difference is None:
        checks = [Check(False, "In onnxruntime it does not load, or does not match the trained model.")]
    else:
        live = None
        if detection.parent:
            profiles = history.profile(run.day), history.profile((plan.refined or plan.previous)[-1])
            live = load_live_model(
                store, read_card(store, detection.parent), device, *profiles, settings.features.change_share
            )
        if live:  # its classes go by the names that corrected labels have given them
            names = new_names(history.ledger, live.scorer.classes, card.classes)
            live.scorer.classes = [names.get(name, name) for name in live.scorer.classes]
        candidate, today = load_scorer(store, card.version, device), history.sample(run.day, MOST_ROWS)
        rows = GateRows.load(store, run)
        evidence = collect_evidence(plan, card, candidate, live, rows, today, detection.features)
        if live and plan.optional and plan.labelled and live.card.method == "initial":
            evidence = replace(evidence, challenge=compare_with_initial(card, live, rows.taught))
        elif live and plan.optional and (plan.refined or not plan.window):
            evidence = replace(evidence, challenge=compare_estimates(store, card, candidate, live, today))
        checks = examine(evidence, settings.gate.tolerance)
    passed = all(check.passed for check in checks)
    reasons = tuple(check.reason for check in checks if check.passed == passed)
    log.info("%s %s the gate. %s", card.version, "passes" if passed else "fails", " ".join(reasons))
    return GateDecision(version=card.version, passed=passed, reasons=reasons).save(store, run)


def is_blind(history: History, day: date, detection: Detection) -> bool:
    """Whether no model could score the day without tonight's."""
    return _lost_share(history, day, detection) >= _BLIND


def train_on_cpu(
    stream: Stream, run: keys.Run, history: History, detection: Detection, plan: Plan
) -> Plan | GateDecision | None:
    """As `train`, if the day's scores depend on it and the settings allow it. Else None."""
    limit = _BLIND if stream.kind.turns_over else stream.settings.features.change_share
    can_wait = not detection.needed and _lost_share(history, run.day, detection) < limit
    if stream.training_device == "cuda" or can_wait:
        return None
    why = f"The CPU trained it, since the day could not wait. {why_unfinished(stream.store, run)}"
    log.warning("%s", why)
    with noting_unfinished(stream.store, run, may_be_killed=True):
        return train(stream, run, history, detection, plan.replace(cause=f"{plan.cause} {why}"), "cpu")


def postpone(stream: Stream, run: keys.Run, history: History, detection: Detection) -> str:
    """Why the training is put off. If no model could score the day, it cannot be, and the night fails."""
    why = why_unfinished(stream.store, run)
    if is_blind(history, run.day, detection):
        raise FdeslError(
            f"{why} No model can read {run.day} without it. Mend the cause, and run "
            f"`{stream.command_for(run.day)}`."
        )
    return why


def _lost_share(history: History, day: date, detection: Detection) -> float:
    """Of the readings that the live model relies on."""
    if detection.parent is None:
        return 1.0
    today = history.profile(day)
    return silences(read_card(history.store, detection.parent).reference.rates, today.rates, today.rows).share
