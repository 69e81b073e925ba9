"""The health rules. `fdesl status`, the pages and the alerts all show what these find in the ledger."""

from datetime import date

from fdesl_tasks.monitoring.rules import days, failures, labels, models, trust
from fdesl_tasks.monitoring.rules.problem import Problem
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.stream import Stream

RULES = (
    failures.failed_runs,
    failures.postponed_training,
    failures.changed_meaning,
    failures.mistaken_days,
    failures.days_to_rerun,
    failures.outdated_rows,
    days.missing_data,
    labels.unusable_labels,
    labels.unused_labels,
    days.last_accepted_day,
    days.sick_sensors,
    days.open_overlap,
    days.old_hardware_needed,
    labels.labels_wanted,
    models.waiting_candidate,
    models.last_candidate,
    trust.scores_to_mend,
    trust.overestimated_days,
    models.fallen_accuracy,
    labels.withdrawn_labels,
    models.unfit_live_model,
    failures.lagging_mirrors,
    models.pinned_model,
)


def find_problems(stream: Stream, ledger: Ledger, night: date | None = None) -> list[Problem]:
    """All that stands after a night, by default the last one."""
    night = night or max(ledger.days, default=date.min)
    return [problem for rule in RULES for problem in rule(stream, ledger, night)]
