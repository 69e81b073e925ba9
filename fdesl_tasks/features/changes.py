"""Which features came and which went, judged by their readings.

A feature's rate is the share of rows in which it has a reading, so its share of all readings is its rate
over the sum of the rates.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

Rates = Mapping[str, float]

# A feature is new or silent when its rate moves by this factor, so a few stray reads change nothing.
_FACTOR = 10
# A feature is not called silent if so few rows would lack it by chance this often.
_CHANCE = 0.05


@dataclass(frozen=True)
class FeatureShare:
    """Some features, the weightiest first, and their share of the readings."""

    features: tuple[str, ...]
    share: float


def share_of(names: Collection[str], rates: Rates) -> float:
    total = sum(rates.values())
    return sum(rates.get(name, 0) for name in sorted(names)) / total if total else 0.0


def _change(names: list[str], rates: Rates) -> FeatureShare:
    return FeatureShare(tuple(sorted(names, key=lambda name: (-rates[name], name))), share_of(names, rates))


def arrivals(known: Rates, today: Rates) -> FeatureShare:
    """The features that are observed today and hardly were before, with their share of today's readings."""
    return _change([name for name, rate in today.items() if rate > _FACTOR * known.get(name, 0)], today)


def silences(known: Rates, today: Rates, rows: int) -> FeatureShare:
    """The known features that are hardly observed today, with their share of the usual readings."""
    return _change(
        [
            name
            for name, rate in known.items()
            if today.get(name, 0) * _FACTOR < rate and (1 - rate) ** rows < _CHANCE
        ],
        known,
    )


def covers(day: Rates, wanted: Rates, change_share: float) -> bool:
    """Whether a day had nearly all of the wanted features."""
    return arrivals(day, wanted).share < 2 * change_share
