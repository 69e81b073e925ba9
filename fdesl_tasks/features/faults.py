"""What may be wrong with a sensor, on what basis that is said, and what a person can do about it."""

import json
from collections.abc import Collection, Iterable, Sequence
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
    kind: Literal["stuck", "jump", "unrelated", "renamed", "replaced", "broken", "rescaled"]
    """`replaced` is a column that stops as an unlike one starts or, as a person's word like the last two,
    another instrument in the same column."""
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
    def is_replacement(self) -> bool:
        return self.kind == "replaced" and not self.new_name

    @property
    def loses_readings(self) -> bool:
        return self.is_applied and not (self.conversion or self.new_name or self.is_replacement)

    @property
    def is_masked(self) -> bool:
        """Whether the day ends with all its readings left out."""
        return self.loses_readings and not (self.ids or self.until)

    @property
    def effect(self) -> str:
        """What it does to the rows, if it is applied."""
        kind = {"kind"} if self.is_replacement else set()
        return self.model_dump_json(
            include={"feature", "start", "until", "ids", "conversion", "new_name", *kind}
        )

    @property
    def finding(self) -> str:
        if self.is_replacement:
            return f"{self.feature} was replaced on {self.since}."
        if self.kind == "unrelated":
            return (
                f"{self.feature} has not agreed with the other sensors since {self.since}, as it did before."
            )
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
        if self.is_replacement:
            return "Its readings since then are a feature of their own, as `maintenance` says."
        if self.new_name:
            doubt, line = "it is the same sensor", f"aliases: {{{_yaml(self.new_name)}: {name}}}"
            done = f"read as {self.feature}"
        else:
            doubt, done = "the sensor is broken", "left out"
            if to := self.conversion:
                what = "it was recalibrated" if self.kind == "unrelated" else "its unit has changed"
                doubt, done = f"{what}, this converts it back ({to.name})", "converted"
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
        ways = [f"If {doubt}: `{line}`."]
        if self.kind in {"unrelated", "jump"}:
            swapped = f"maintenance: [{{feature: {name}, since: {since}, state: replaced}}]"
            is_likeliest = self.kind == "unrelated" and not self.conversion
            ways.insert(0 if is_likeliest else 1, f"If it is another instrument: `{swapped}`.")
        accept = f"features: {{unchecked: [{name}]}}"
        innocent = "it is another one" if self.new_name else "the readings are right"
        return f"{handling} {' '.join(ways)} If {innocent}: `{accept}`."


def successor(feature: str) -> str:
    """The feature of the next instrument in a column: `gas#2` after `gas`, and then `gas#3`."""
    column = column_of(feature)
    return f"{column}#{int(feature[len(column) + 1 :] or 1) + 1}"


def column_of(feature: str) -> str:
    column, mark, number = feature.rpartition("#")
    return column if mark and number.isascii() and number.isdigit() else feature


def instruments(column: str, features: Collection[str]) -> list[str]:
    """The features of a column's instruments, the latest first."""
    own = (name for name in features if column in (name, column_of(name)))
    return sorted(own, key=lambda name: (len(name), name), reverse=True)


def in_order(faults: Iterable[SensorFault]) -> list[SensorFault]:
    """Those to apply. What is said of a column precedes its replacements, and of a successor follows."""
    chosen = [fault for fault in faults if fault.is_applied]
    columns = {fault.feature for fault in chosen if fault.is_replacement}

    def turn(fault: SensorFault) -> int:
        return 1 if fault.is_replacement else 2 * (column_of(fault.feature) in columns - {fault.feature})

    return sorted(chosen, key=turn)


def masked(faults: Iterable[SensorFault]) -> set[str]:
    return {fault.feature for fault in faults if fault.is_masked}


def suspicions(faults: Iterable[SensorFault]) -> list[SensorFault]:
    return [fault for fault in faults if not fault.is_applied]


def applied(faults: Iterable[SensorFault]) -> list[SensorFault]:
    """The same faults, taken to be true."""
    return [fault.replace(basis="evidence") for fault in faults]


def repair_profile(profile: Profile, faults: Sequence[SensorFault]) -> Profile:
    """The profile of the repaired rows. It knows nothing of a repair to some of a feature's readings.

    So a column in which only some are another instrument's counts in full for both.
    """
    if not faults:
        return profile
    features = dict(profile.features)
    visited: dict[str, set[str]] = {}
    for fault in in_order(faults):
        if fault.is_replacement:
            ids = visited.setdefault(fault.feature, set())
            is_same_round = bool(ids and fault.ids) and ids.isdisjoint(fault.ids)
            ids.update(fault.ids)
            if is_same_round:
                continue
            for name in instruments(fault.feature, features):
                features[successor(name)] = features[name] if is_partial(fault) else features.pop(name)
        elif fault.is_masked:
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
