"""Trains the planned candidate, and stores its weights, the gate's rows and, in an overlap, the forecast."""

import logging

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.imports import large_imports
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.results import Detection, GateDecision, IngestResult, LabelIntake, Plan
from fdesl_tasks.registry.versions import usable_name
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.stages import gather

log = logging.getLogger(__name__)


def train(
    stream: Stream,
    run: keys.Run,
    batch: IngestResult,
    intake: LabelIntake,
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
    history = History.of(store, run.day, batch, intake, detection.faults)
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
            model = learner.new_edm(rules, device)
            forecast = forecast_switch_off(model, history, run.day, plan.window, plan.stand_in, stages)
        except TrainingError as error:
            log.warning("There is no forecast for the new features alone: %s", error)
        else:
            store.create(key, forecast.encode())
            log.info("The forecast for the new features alone: %s", " ".join(forecast.reasons))
    return plan.save(store, run)
