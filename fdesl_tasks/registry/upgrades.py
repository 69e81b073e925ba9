"""Turns what an earlier release stored into today's records, as it is read. Nothing is written for it.

A field that was only added needs nothing here: its default says what an old record meant.
"""

from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.registry.entries import Day


def upgraded_day(entry: Day) -> Day:
    accepted, grade = entry.accepted, entry.grade
    if accepted and (faults := upgraded_faults(accepted.faults)) != accepted.faults:
        entry = entry.replace(accepted=accepted.replace(faults=faults))
    if grade and not grade.classes:  # only the figures of a day with scores show them
        classes = tuple(name for name, found in grade.per_class.items() if found.share)
        entry = entry.replace(grade=grade.replace(classes=classes))
    return entry


def upgraded_faults(faults: tuple[SensorFault, ...]) -> tuple[SensorFault, ...]:
    """Faults had no basis, and all were applied but that of a replaced sensor."""
    bases = {"replaced": "suspicion", "stuck": "evidence"}
    return tuple(
        fault.replace(basis=bases.get(fault.kind, "assumed")) if fault.basis == "assumed" else fault
        for fault in faults
    )
