"""A summary of some rows, and how far two summaries lie apart."""

from collections import defaultdict
from collections.abc import Sequence
from math import asin, log, sqrt

from fdesl_tasks.common.frozen import Frozen

# A shift counts only by what it exceeds this many standard errors, so small days raise no alarm.
_NOISE = 3.0
# Fewer readings than this say nothing.
_FEW = 10
# One feature's shift counts up to this many standard deviations.
_CAP = 3.0
# A spread below this share of the mean is rounding, not variation.
_ROUNDING = 1e-6


class Profile(Frozen):
    rows: int
    features: dict[str, tuple[int, float, float]]
    """The count, mean and standard deviation of the readings of each feature that has any."""

    @property
    def rates(self) -> dict[str, float]:
        return {name: count / self.rows for name, (count, _, _) in self.features.items()}

    def only(self, names: Sequence[str]) -> "Profile":
        return self.replace(features={name: self.features[name] for name in names if name in self.features})


def pool(profiles: Sequence[Profile]) -> Profile:
    """The profile that all the rows would have together."""
    sums: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
    for profile in profiles:
        for name, (count, mean, spread) in profile.features.items():
            for place, amount in enumerate((1, mean, spread**2 + mean**2)):
                sums[name][place] += count * amount
    features = {
        name: (int(count), total / count, sqrt(max(squares / count - (total / count) ** 2, 0)))
        for name, (count, total, squares) in sums.items()
    }
    return Profile(rows=sum(profile.rows for profile in profiles), features=features)


class Drift(Frozen):
    size: float
    """The root mean square of the features' shifts, weighted by their readings, in standard deviations."""
    features: tuple[str, ...]
    """The features that add most to it."""


def drift(reference: Profile, today: Profile) -> Drift:
    """Compares each of the reference's features in how often it is read, its mean and its spread."""
    parts = {name: rate * _shift(name, reference, today) ** 2 for name, rate in reference.rates.items()}
    worst = sorted((name for name in parts if parts[name]), key=lambda name: -parts[name])[:5]
    total = sum(reference.rates.values())
    return Drift(size=round(sqrt(sum(parts.values()) / total), 4) if total else 0.0, features=tuple(worst))


def _shift(name: str, reference: Profile, today: Profile) -> float:
    count, mean, spread = reference.features[name]
    count_now, mean_now, spread_now = today.features.get(name, (0, 0.0, 0.0))
    if min(reference.rows, today.rows) < _FEW:
        return 0.0
    cohens_h = 2 * abs(asin(sqrt(count / reference.rows)) - asin(sqrt(count_now / today.rows)))
    shifts = [0.0, cohens_h - _NOISE * sqrt(1 / reference.rows + 1 / today.rows)]
    if min(count, count_now) >= _FEW:
        noise = _NOISE * sqrt(1 / count + 1 / count_now)
        pooled = sqrt((spread**2 + spread_now**2) / 2)
        if pooled > _ROUNDING * abs(mean):
            shifts.append(abs(mean_now - mean) / pooled - noise)
        if min(spread, spread_now) > _ROUNDING * abs(mean):
            shifts.append(abs(log(spread_now / spread)) - noise)
    return min(max(shifts), _CAP)
