"""Turns the setting `maintenance` into repairs, and repairs into what a model's `row_recipe` says of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from fdesl_tasks.config.inputs import Maintenance
from fdesl_tasks.features.faults import Conversion, SensorFault


def declared(
    entries: Iterable[Maintenance],
    zone: ZoneInfo,
    feature_of: Callable[[str], str],
    offsets: Mapping[str, float],
) -> list[SensorFault]:
    """The earliest first. An entry speaks of readings, and the rows have had `offsets` subtracted."""

    def moment(written: datetime) -> datetime:
        return (written if written.tzinfo else written.replace(tzinfo=zone)).astimezone(UTC)

    faults = []
    for entry in sorted(entries, key=lambda entry: moment(entry.since)):
        feature = feature_of(entry.feature)
        offset = entry.offset + offsets.get(feature, 0) * (entry.scale - 1)
        faults.append(
            SensorFault(
                feature=feature,
                kind=entry.state or "rescaled",
                since=moment(entry.since).astimezone(zone).date(),
                basis="maintenance",
                start=moment(entry.since),
                until=entry.until and moment(entry.until),
                ids=entry.ids,
                conversion=None if entry.state else Conversion(name="", scale=entry.scale, offset=offset),
            )
        )
    return faults


def within(faults: Iterable[SensorFault], span: tuple[datetime, datetime]) -> tuple[SensorFault, ...]:
    """Those that hold in a span of time, without the bounds that lie outside it."""
    first, end = span
    return tuple(
        fault.replace(
            start=fault.start if fault.start and fault.start > first else None,
            until=fault.until if fault.until and fault.until < end else None,
        )
        for fault in faults
        if (fault.start or first) < end and (fault.until or end) > first
    )


def with_declared(faults: Sequence[SensorFault], words: Sequence[SensorFault]) -> tuple[SensorFault, ...]:
    """A day's faults, once a person has spoken. A new word on a sensor replaces what was found in it."""
    spoken = {fault.feature for fault in words if fault not in faults}
    found = (fault for fault in faults if fault.basis != "maintenance")
    return *words, *(fault for fault in found if fault.feature not in spoken)


def as_recipe(faults: Iterable[SensorFault]) -> list[dict[str, Any]]:
    """Entries of `maintenance` for the rows as they are stored, with times in UTC."""
    entries = []
    for fault in faults:
        to = fault.conversion
        change = (
            {"scale": to.scale, "offset": to.offset}
            if to
            else {"state": "replaced" if fault.is_replacement else "broken"}
        )
        entry = {"feature": fault.feature, "since": fault.start, "until": fault.until, "ids": fault.ids}
        entries.append(
            Maintenance.model_validate(entry | change).model_dump(mode="json", exclude_defaults=True)
        )
    return entries


def of_recipe(recipe: Mapping[str, Any]) -> list[SensorFault]:
    return declared(map(Maintenance.model_validate, recipe.get("maintenance", ())), ZoneInfo("UTC"), str, {})
