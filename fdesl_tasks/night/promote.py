"""Makes the night count: one write records the verdict, the feature state, the labels and the live model."""

import logging
from functools import partial

from fdesl_tasks.labels.intake import describe_intake
from fdesl_tasks.labels.stored import regraded
from fdesl_tasks.night.candidate import postpone
from fdesl_tasks.night.labels import history_of
from fdesl_tasks.night.wait import check_order
from fdesl_tasks.registry.entries import Approval
from fdesl_tasks.registry.promotion import Candidate, record_verdict
from fdesl_tasks.registry.results import (
    Detection,
    GateDecision,
    IngestResult,
    LabelIntake,
    Plan,
    ValidationResult,
)
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.reissue import reissue

log = logging.getLogger(__name__)


def promote(
    stream: Stream,
    run: keys.Run,
    batch: IngestResult,
    validation: ValidationResult,
    intake: LabelIntake,
    detection: Detection,
    plan: Plan | None = None,
    decision: GateDecision | None = None,
    approval: Approval | None = None,
) -> None:
    """A plan without a decision is a training that did not finish."""
    store, warnings = stream.store, (*batch.warnings, *validation.warnings)
    if batch.missing:
        warnings += (f"The day is incomplete: {'; '.join(batch.missing)}.",)
    if decision and decision.version is None:
        warnings += decision.reasons
    warnings += describe_intake(stream, intake.labels)
    postponed = None
    if plan and not decision:
        postponed = postpone(
            stream, run, history_of(store, run.day, batch, intake, detection.faults), detection
        )
    candidate = Candidate(plan, decision, approval) if plan and decision and decision.version else None
    in_order, regrade = partial(check_order, stream, run.day), partial(regraded, store, taken=intake.labels)
    ledger = record_verdict(stream, run, batch, detection, candidate, warnings, postponed, in_order, regrade)
    if attempt := ledger.accepted()[run.day].attempt:
        log.info("%s is %s. %s", attempt.version, attempt.fate, " ".join(attempt.reasons))
    reissue(stream, ledger, run.day)
