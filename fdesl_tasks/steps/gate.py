"""Compares the candidate with the live model, and decides whether it may go live."""

import logging
from dataclasses import replace

from fdesl_tasks.registry.cards import load_scorer, read_card
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.labels import new_names
from fdesl_tasks.registry.results import Detection, GateDecision, IngestResult, LabelIntake, Plan
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.evidence import (
    MOST_ROWS,
    GateRows,
    collect_evidence,
    compare_estimates,
    compare_with_initial,
    load_rival,
)
from fdesl_tasks.training.gate import Check, examine

log = logging.getLogger(__name__)


def gate(
    stream: Stream, run: keys.Run, batch: IngestResult, intake: LabelIntake, detection: Detection, plan: Plan
) -> GateDecision:
    store, settings, device = stream.store, stream.settings, stream.scoring_device
    history, card = (
        History.of(store, run.day, batch, intake, detection.faults),
        read_card(store, plan.version),
    )
    if card.metrics.onnx_difference is None:
        checks = [Check(False, "In onnxruntime it does not load, or does not match the trained model.")]
    else:
        live = None
        if detection.parent:
            profiles = history.profile(run.day), history.profile((plan.refined or plan.previous)[-1])
            live = load_rival(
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
