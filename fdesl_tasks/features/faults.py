"""What can be wrong with a sensor, and how rows are read while it is."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Literal

from fdesl_tasks.features.drift import Profile
from fdesl_tasks.frozen import Frozen


class Conversion(Frozen):
    """From a sensor's new unit back to its old one."""

    name: str
    scale: float
    offset: float = 0.0


class SensorFault(Frozen):
    feature: str
    kind: Literal["stuck", "jump", "renamed", "replaced"]
    """`replaced` is a column that stops as another starts, where nothing shows them to be one sensor."""
    since: date
    start: datetime | None = None
    """The first faulty reading, if that day began well."""
    value: float | None = None
    """What a stuck sensor reads, or the level to which one has jumped."""
    usual: tuple[float, float] | None = None
    """The range of its readings before a jump."""
    conversion: Conversion | None = None
    new_name: str | None = None

    @property
    def is_masked(self) -> bool:
        """Whether its readings are left out, since nothing corrects them."""
        return self.kind == "stuck" or (self.kind == "jump" and self.conversion is None)

    @property
    def finding(self) -> str:
        if self.new_name:
            return f"{self.feature} stopped on {self.since} as {self.new_name} started."
        if self.usual:
            low, high = self.usual
            usual = f"{low:.4g} to {high:.4g}"
            return f"{self.feature} jumped on {self.since}: it reads up to {self.value:.4g}, not {usual}."
        return f"{self.feature} has been stuck at {self.value:.6g} since {self.since}."

    @property
    def remedy(self) -> str:
        alias = f"`aliases: {{{_yaml(self.new_name or '')}: {_yaml(self.feature)}}}`"
        accept = "If the readings are right, list the feature under `features.unchecked`."
        if self.kind == "renamed":
            return f"It looks renamed, and is read as {self.feature} meanwhile. To confirm that, set {alias}."
        if self.kind == "replaced":
            return f"If it is the same sensor, set {alias} and run the day again."
        if self.conversion:
            converted = f"It is converted back ({self.conversion.name}) meanwhile."
            return f"{converted} Restore its unit at the source. {accept}"
        return (
            f"The day is scored without it. {'Recalibrate' if self.usual else 'Repair'} the sensor. {accept}"
        )


def masked(faults: Iterable[SensorFault]) -> set[str]:
    return {fault.feature for fault in faults if fault.is_masked}


def repair_profile(profile: Profile, faults: Sequence[SensorFault]) -> Profile:
    """The profile of the repaired rows. On the day on which a fault began, it is approximate."""
    if not faults:
        return profile
    features = dict(profile.features)
    for fault in faults:
        if fault.is_masked:
            features.pop(fault.feature, None)
        elif fault.kind == "renamed" and (found := features.pop(fault.new_name or "", None)):
            features[fault.feature] = found[0] + features.get(fault.feature, (0,))[0], *found[1:]
        elif (to := fault.conversion) and fault.usual and fault.feature in features:
            count, mean, spread = features[fault.feature]
            low, high = fault.usual
            whole_day = count, to.scale * mean + to.offset, to.scale * spread
            features[fault.feature] = (
                (count, (low + high) / 2, (high - low) / 4) if fault.start else whole_day
            )
    return profile.replace(features=features)


def _yaml(name: str) -> str:
    return name if name.isidentifier() else "'{}'".format(name.replace("'", "''"))
