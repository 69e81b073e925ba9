"""Read access to a stream's days as one night sees them."""

from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import Self

import polars as pl

from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.faults import SensorFault, repair_profile
from fdesl_tasks.features.repairs import repair
from fdesl_tasks.features.sensor_health import DAYS, SensorHistory
from fdesl_tasks.registry.days import read_profile, read_rows, sample_rows
from fdesl_tasks.registry.labels import is_asked, labels_of, with_labels
from fdesl_tasks.registry.ledger import Ledger, StoredRows, read_ledger
from fdesl_tasks.registry.results import IngestResult, LabelIntake
from fdesl_tasks.storage import Store
from fdesl_tasks.tables import KEY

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
    def of(
        cls,
        store: Store,
        day: date,
        batch: IngestResult,
        intake: LabelIntake,
        faults: tuple[SensorFault, ...] = (),
    ) -> Self:
        ledger = with_labels(store, read_ledger(store), intake.labels)
        rows = {past: found.rows for past, found in ledger.stored().items()}
        earlier = {past: found.faults for past, found in ledger.accepted().items()}
        return cls(store, ledger, rows | {day: batch.rows}, earlier | {day: faults})

    def profile(self, day: date) -> Profile:
        """Profiles outlive pruning, so any accepted day has one."""
        if day not in self._profiles:
            rows = self.rows.get(day) or self.ledger.accepted()[day].rows
            self._profiles[day] = read_profile(self.store, day, rows)
        return repair_profile(self._profiles[day], self.faults[day])

    def sample(self, day: date, most: int, only: pl.DataFrame | None = None) -> pl.DataFrame:
        return repair(sample_rows(self.store, day, self.rows[day], most, only), self.faults[day])

    def sensors(self, before: date) -> SensorHistory | None:
        """What the sensors' health is judged against. None on a stream's first day."""
        days = list(self.ledger.stored(before))[:DAYS][::-1]
        if not days:
            return None
        rows = cache(lambda: [self.sample(day, _SENSOR_ROWS) for day in days])
        return SensorHistory(self.profile(days[-1]), rows, self.faults[days[-1]])

    def labels(self, day: date) -> pl.DataFrame | None:
        return labels_of(self.store, self.ledger, day, read_rows(self.store, day, self.rows[day], KEY))

    def asked(self, day: date, labelled: pl.DataFrame) -> pl.Series:
        return is_asked(self.store, day, self.ledger.days[day], labelled)
