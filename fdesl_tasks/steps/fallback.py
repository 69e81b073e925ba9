"""What a night does when its training does not finish: it puts it off, or trains on the CPU."""

import logging

from fdesl_tasks.errors import FdeslError
from fdesl_tasks.features.changes import silences
from fdesl_tasks.registry.cards import read_card
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.results import Detection, GateDecision, IngestResult, LabelIntake, Plan
from fdesl_tasks.registry.setbacks import noting_setback, setback_of
from fdesl_tasks.steps.train import train
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

# With this share of its readings gone, a model is blind.
_BLIND = 0.95


def is_blind(
    stream: Stream, run: keys.Run, batch: IngestResult, intake: LabelIntake, detection: Detection
) -> bool:
    """Whether no model could score the day without tonight's."""
    return _lost_share(stream, run, batch, intake, detection) >= _BLIND


def train_on_cpu(
    stream: Stream, run: keys.Run, batch: IngestResult, intake: LabelIntake, detection: Detection, plan: Plan
) -> Plan | GateDecision | None:
    """As `train`, if the day's scores depend on it and the settings allow it. Else None."""
    limit = _BLIND if stream.kind.turns_over else stream.settings.features.change_share
    can_wait = not detection.needed and _lost_share(stream, run, batch, intake, detection) < limit
    if stream.training_device == "cuda" or can_wait:
        return None
    why = f"The CPU trained it, since the day could not wait. {setback_of(stream.store, run)}"
    log.warning("%s", why)
    with noting_setback(stream.store, run):
        return train(stream, run, batch, intake, detection, plan.replace(cause=f"{plan.cause} {why}"), "cpu")


def postpone(
    stream: Stream, run: keys.Run, batch: IngestResult, intake: LabelIntake, detection: Detection
) -> str:
    """Why the training is put off. If no model could score the day, it cannot be, and the night fails."""
    why = setback_of(stream.store, run)
    if is_blind(stream, run, batch, intake, detection):
        raise FdeslError(
            f"{why} No model can read {run.day} without it. Mend the cause, and run "
            f"`{stream.command_for(run.day)}`."
        )
    return why


def _lost_share(
    stream: Stream, run: keys.Run, batch: IngestResult, intake: LabelIntake, detection: Detection
) -> float:
    """Of the readings that the live model relies on."""
    if detection.parent is None:
        return 1.0
    today = History.of(stream.store, run.day, batch, intake, detection.faults).profile(run.day)
    return silences(read_card(stream.store, detection.parent).reference.rates, today.rates, today.rows).share
