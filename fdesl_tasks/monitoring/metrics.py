"""The main figures of a night, by the names that Airflow's metrics give them."""

from datetime import date

from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.monitoring.status import day_status
from fdesl_tasks.registry.ledger import Ledger


def gauges(ledger: Ledger, day: date) -> dict[str, float]:
    """A figure that the day lacks is left out. `accuracy` is that of the latest day with labels."""
    entry = ledger.days[day]
    tonight = day_status(day, entry)
    graded = (past.grade.accuracy for past in reversed(ledger.days.values()) if past.grade)
    figures = {
        "rows": tonight.counts.rows,
        "quarantined": tonight.counts.quarantined,
        "blind_rows": entry.scores.blind_rows if entry.scores else None,
        "drift": tonight.drift,
        "estimated_accuracy": tonight.estimated_accuracy,
        "accuracy": next((accuracy for accuracy in graded if accuracy is not None), None),
        **{f"verdict.{verdict}": int(verdict == entry.verdict) for verdict in Verdict},
    }
    return {name: figure for name, figure in figures.items() if figure is not None}
