"""What may be wrong with a sensor, on what basis that is said, and what a person can do about it."""

import json
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.features.drift import Profile


class Conversion(Frozen):
    """From a sensor's new unit back to its old one."""

    name: str
    scale: float
    offset: float = 0.0


Basis = Literal["suspicion", "evidence", "labels", "maintenance", "assumed"]


class SensorFault(Frozen):
    """One sensor on one day."""

    feature: str
    kind: Literal["stuck", "jump", "renamed", "replaced", "broken", "rescaled"]
    """`replaced` is a column that stops as an unlike one starts. The last two are a person's word."""
    since: date
    basis: Annotated[Basis, BeforeValidator(lambda stored: stored or "assumed")] = "assumed"
    """A suspicion changes no reading. What was only `assumed` did on its day, and is a suspicion after it."""
    start: datetime | None = None
    """The first faulty moment, if the day began well."""
    onset: datetime | None = None
    """On its later days, the `start` of its first."""
    until: datetime | None = None
    """The first sound moment, if the day ended well."""
    ids: tuple[str, ...] = ()
    """The things that it concerns, if not all."""
    value: float | None = None
    """What a stuck sensor reads, or the level to which one has jumped."""
    usual: tuple[float, float] | None = None
    """The range of its readings before a jump."""
    conversion: Conversion | None = None
    new_name: str | None = None

    @property
    def is_applied(self) -> bool:
        """Whether the rows are read otherwise because of it."""
        return self.basis != "suspicion"

    @property
    def is_open(self) -> bool:
        """Whether neither labels nor a person have settled it."""
        return self.basis not in {"labels", "maintenance"}

    @property
    def loses_readings(self) -> bool:
        return self.is_applied and not (self.conversion or self.new_name)

    @property
    def is_masked(self) -> bool:
        """Whether the day ends with all its readings left out."""
        return self.loses_readings and not (self.ids or self.until)

    @property
    def effect(self) -> str:
        """What it does to the rows, if it is applied."""
        return self.model_dump_json(include={"feature", "start", "until", "ids", "conversion", "new_name"})

    @property
    def finding(self) -> str:
        if self.basis == "maintenance":
            return f"{self.feature} has been {self.kind} since {self.since}."
        if self.new_name:
            return f"{self.feature} stopped on {self.since} as {self.new_name} started."
        if self.usual:
            usual = "{:.4g} to {:.4g}".format(*self.usual)
            return f"{self.feature} has read up to {self.value:.4g} since {self.since}, and not {usual}."
        verb = "has been stuck at" if self.is_applied else "has read exactly"
        return f"{self.feature} {verb} {self.value:.6g} since {self.since}."

    @property
    def remedy(self) -> str:
        onset = self.start or self.onset
        name, since = _yaml(self.feature), f'"{onset:%F %T%z}"' if onset else self.since
        change = "state: broken"
        if self.new_name:
            doubt, line = "it is the same sensor", f"aliases: {{{_yaml(self.new_name)}: {name}}}"
            done = f"read as {self.feature}"
        else:
            doubt, done = "the sensor is broken", "left out"
            if to := self.conversion:
                doubt, done = f"its unit has changed, this converts it back ({to.name})", "converted"
                change = f"scale: {to.scale:.6f}".rstrip("0").rstrip(".") + f", offset: {to.offset:.6g}"
            line = f"maintenance: [{{feature: {name}, since: {since}, {change}}}]"
        if self.basis == "maintenance":
            return f"Its readings are {done}, as `maintenance` says."
        if self.basis == "suspicion":
            handling = "It is scored as it was read."
        else:
            why = (
                "as labels have shown to be right" if self.basis == "labels" else "since they cannot be true"
            )
            handling = f"Its readings are {done}, {why}."
        accept = f"features: {{unchecked: [{name}]}}"
        return f"{handling} If {doubt}: `{line}`. If the readings are right: `{accept}`."


def masked(faults: Iterable[SensorFault]) -> set[str]:
    return {fault.feature for fault in faults if fault.is_masked}


def suspicions(faults: Iterable[SensorFault]) -> list[SensorFault]:
    return [fault for fault in faults if not fault.is_applied]


def applied(faults: Iterable[SensorFault]) -> list[SensorFault]:
    """The same faults, taken to be true."""
    return [fault.replace(basis="evidence") for fault in faults]


def repair_profile(profile: Profile, faults: Sequence[SensorFault]) -> Profile:
    """The profile of the repaired rows. It knows nothing of a repair to some of a feature's readings."""
    if not faults:
        return profile
    features = dict(profile.features)
    for fault in (fault for fault in faults if fault.is_applied):
        if fault.is_masked:
            features.pop(fault.feature, None)
        elif found := features.pop(fault.new_name or "", None):
            features[fault.feature] = found[0] + features.get(fault.feature, (0,))[0], *found[1:]
        elif (to := fault.conversion) and fault.feature in features and not is_partial(fault):
            count, mean, spread = profile.features.get(fault.feature) or features[fault.feature]
            features[fault.feature] = count, to.scale * mean + to.offset, abs(to.scale) * spread
    return profile.replace(features=features)


def is_partial(fault: SensorFault) -> bool:
    return bool(fault.start or fault.until or fault.ids)


def _yaml(name: str) -> str:
    """Bare, YAML would read some words as true, false or nothing."""
    is_plain = name.isidentifier() and name not in {"on", "off", "yes", "no", "true", "false", "null"}
    return name if is_plain else json.dumps(name, ensure_ascii=False)
