"""Read access to a stream's days as one night sees them."""

from dataclasses import dataclass, field
from datetime import date
from typing import Self

import polars as pl

from fdesl_tasks.features.drift import Profile
from fdesl_tasks.registry.days import read_profile, read_rows, sample_rows
from fdesl_tasks.registry.labels import labels_of, with_labels
from fdesl_tasks.registry.ledger import Ledger, StoredRows, read_ledger
from fdesl_tasks.registry.results import IngestResult, LabelIntake
from fdesl_tasks.storage import Store
from fdesl_tasks.tables import KEY


@dataclass(frozen=True)
class History:
    """The stored days, with the night's own rows and labels, which the ledger does not name yet."""

    store: Store
    ledger: Ledger
    rows: dict[date, StoredRows]
    _profiles: dict[date, Profile] = field(default_factory=dict)

    @classmethod
    def of(cls, store: Store, day: date, batch: IngestResult, intake: LabelIntake) -> Self:
        ledger = with_labels(store, read_ledger(store), intake.labels)
        return cls(
            store, ledger, {past: found.rows for past, found in ledger.stored().items()} | {day: batch.rows}
        )

    def profile(self, day: date) -> Profile:
        """Profiles outlive pruning, so any accepted day has one."""
        if day not in self._profiles:
            rows = self.rows.get(day) or self.ledger.accepted()[day].rows
            self._profiles[day] = read_profile(self.store, day, rows)
        return self._profiles[day]

    def sample(self, day: date, most: int, only: pl.DataFrame | None = None) -> pl.DataFrame:
        return sample_rows(self.store, day, self.rows[day], most, only)

    def labels(self, day: date) -> pl.DataFrame | None:
        return labels_of(self.store, self.ledger, day, read_rows(self.store, day, self.rows[day], KEY))
