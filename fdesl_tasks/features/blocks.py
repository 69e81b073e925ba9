"""A day's rows, seen one block at a time, so that a day of any size takes the same memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.features.drift import Profile, pool
from fdesl_tasks.features.faults import SensorFault, is_partial, repair_profile
from fdesl_tasks.features.profiling import profile
from fdesl_tasks.features.repairs import repair
from fdesl_tasks.rows.tables import Rows, readings_of, stack, with_features

_READINGS_AT_ONCE = 16_000_000


@dataclass(frozen=True)
class Blocks:
    """It can be looped over many times. There is at least one block, and all have the same columns."""

    profile: Profile
    read: Callable[[Sequence[str] | None], Iterable[Rows]]
    """The blocks in order of time. Given some features, it may leave out the others."""

    @classmethod
    def of(cls, *blocks: Rows) -> Self:
        return cls(profile(stack(blocks)), lambda _: blocks)

    def __iter__(self) -> Iterator[Rows]:
        return iter(self.read(None))

    @property
    def height(self) -> int:
        return self.profile.rows

    @cached_property
    def columns(self) -> list[str]:
        return next(iter(self)).columns

    def only(self, features: Sequence[str]) -> Iterator[Rows]:
        return (with_features(block, features) for block in self.read(features))

    def repaired(self, faults: Sequence[SensorFault]) -> "Blocks":
        if not faults:
            return self
        repaired = Blocks(
            repair_profile(self.profile, faults), lambda _: (repair(rows, faults) for rows in self)
        )
        if any(fault.is_replacement and is_partial(fault) for fault in faults):  # only the rows tell how many
            return Blocks(pool([profile(rows) for rows in repaired]), repaired.read)
        return repaired

    def gather_every(self, step: int, features: Sequence[str]) -> Rows:
        taken, before = [], 0
        for block in self.only(features):
            taken.append(block[np.arange(-before % step, block.height, step)])
            before += block.height
        return stack(taken)

    def readings(self, features: Sequence[str]) -> Iterator[tuple[str, pl.Series, NDArray[np.float32]]]:
        """The name, times and readings of each of the features that has any, read a few at a time."""
        counts = {name: self.profile.features[name][0] for name in features if name in self.profile.features}
        turns = dict(zip(counts, np.cumsum([*counts.values()]) // _READINGS_AT_ONCE, strict=True))
        for _, group in groupby(turns, turns.get):
            found: dict[str, list[tuple[pl.Series, NDArray[np.float32]]]] = {name: [] for name in group}
            for block in self.only(list(found)):
                for name, pieces in found.items():
                    places, values = readings_of(block, name)
                    pieces.append((block.get_column("time").gather(places), values))
            for name, pieces in found.items():
                times, readings = zip(*pieces, strict=True)
                yield name, pl.concat(times), np.concatenate(readings)
