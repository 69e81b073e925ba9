"""Read access to a stream's days as one night sees them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from typing import Self

from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.faults import SensorFault, repair_profile
from fdesl_tasks.features.pairing import on_one_clock
from fdesl_tasks.features.repairs import repair
from fdesl_tasks.features.sensor_health import DAYS, SensorHistory
from fdesl_tasks.features.windows import Window
from fdesl_tasks.registry.days import Sampler, read_blocks, read_profile, sample_rows
from fdesl_tasks.registry.entries import StoredRows
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.rows.tables import Rows, observed, stack, thinned
from fdesl_tasks.storage import Store
from fdesl_tasks.storage.records import fingerprint

_SENSOR_ROWS = 5000


@dataclass(frozen=True)
class History:
    """The stored days, with the night's own rows and labels, which the ledger does not name yet.

    Rows and profiles come with their day's sensor faults repaired.
    """

    store: Store
    ledger: Ledger
    rows: dict[date, StoredRows]
    faults: dict[date, tuple[SensorFault, ...]]
    _profiles: dict[date, Profile] = field(default_factory=dict)

    @classmethod
    def stored(cls, store: Store, ledger: Ledger) -> Self:
        """Only the days that the ledger names."""
        rows = {day: found.rows for day, found in ledger.stored().items()}
        return cls(store, ledger, rows, {day: found.faults for day, found in ledger.accepted().items()})

    def with_day(self, day: date, rows: StoredRows, faults: tuple[SensorFault, ...]) -> Self:
        return replace(self, rows=self.rows | {day: rows}, faults=self.faults | {day: faults})

    def repairs(self, days: Iterable[date]) -> dict[date, str]:
        """A fingerprint of what is done to the readings, for each of those days on which anything is."""
        done = {day: [fault.effect for fault in self.faults[day] if fault.is_applied] for day in days}
        return {day: fingerprint(effects) for day, effects in done.items() if effects}

    def profile(self, day: date) -> Profile:
        """Profiles outlive pruning, so any accepted day has one."""
        if day not in self._profiles:
            rows = self.rows.get(day) or self.ledger.accepted()[day].rows
            self._profiles[day] = read_profile(self.store, day, rows)
        return repair_profile(self._profiles[day], self.faults[day])

    def draw(self, day: date, most: int) -> Rows:
        """Up to `most` of a day's rows, in time order."""
        return repair(sample_rows(self.store, day, self.rows[day], most), self.faults[day])

    def draw_with(self, day: date, most: int, window: Window) -> Rows:
        """The same of the rows that have new features, paired by time where their clocks differ."""
        counts = self.profile(day).only(window.new).features.values()
        sampler, taken = Sampler(most, max((count for count, _, _ in counts), default=0)), []
        for block in read_blocks(self.store, day, self.rows[day]):
            rows, _ = on_one_clock(repair(block, self.faults[day]), window.old, window.new)
            rows = rows.filter(observed(rows, window.new))
            taken.append(rows[sampler.positions(rows.height).to_numpy()])
        return stack(taken)

    def sample(self, day: date, most: int) -> Rows:
        """The same, and no more than a model can be given at once."""
        return thinned(self.draw(day, most))

    def sensors(self, before: date) -> SensorHistory | None:
        """What the sensors' health is judged against. None on a stream's first day."""
        days = list(self.ledger.stored(before))[:DAYS][::-1]
        if not days:
            return None
        rows = cache(lambda: [self.sample(day, _SENSOR_ROWS) for day in days])
        return SensorHistory(self.profile(days[-1]), rows, self.faults[days[-1]])
