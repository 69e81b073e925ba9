"""What a model's `row_recipe` says of how the night reads the sensors."""

from collections.abc import Collection, Sequence
from typing import Any

from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.maintenance import as_recipe
from fdesl_tasks.stream import Stream

CORRECTIONS = ("aliases", "maintenance")


def corrections(
    stream: Stream, faults: Sequence[SensorFault], features: Collection[str] = ()
) -> dict[str, Any]:
    """The part of a recipe that can change while the model stays: the settings, and the corrections in force.

    A sensor that is found broken needs an entry only while it is among the model's `features`.
    """
    aliases, entries = stream.kind.aliases, []
    for fault in faults:
        if not fault.is_applied or fault.basis == "maintenance" or fault.until:
            continue
        if fault.new_name:
            aliases[fault.new_name] = fault.feature
        elif fault.conversion or fault.feature in features:
            midnight = stream.settings.day_span(fault.since)[0]
            entries.append(fault.replace(start=fault.start or fault.onset or midnight))
    values = aliases, as_recipe([*stream.maintenance, *entries])
    return {key: value for key, value in zip(CORRECTIONS, values, strict=True) if value}
