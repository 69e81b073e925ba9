"""Read access to a stream's days as one night sees them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import Self

import polars as pl

from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.faults import SensorFault, repair_profile
from fdesl_tasks.features.labels import label_rows
from fdesl_tasks.features.repairs import repair
from fdesl_tasks.features.sensor_health import DAYS, SensorHistory
from fdesl_tasks.registry.days import Sampler, read_blocks, read_profile, sample_rows
from fdesl_tasks.registry.labels import is_asked, labels_for, with_labels
from fdesl_tasks.registry.ledger import Ledger, StoredRows, read_ledger
from fdesl_tasks.registry.results import IngestResult, LabelIntake
from fdesl_tasks.sparse import Rows, keys_of, stack, thinned
from fdesl_tasks.storage import Store
from fdesl_tasks.storage.records import fingerprint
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
        past = cls.stored(store, with_labels(store, read_ledger(store), intake.labels))
        return cls(store, past.ledger, past.rows | {day: batch.rows}, past.faults | {day: faults})

    @classmethod
    def stored(cls, store: Store, ledger: Ledger) -> Self:
        """Only the days that the ledger names."""
        rows = {day: found.rows for day, found in ledger.stored().items()}
        return cls(store, ledger, rows, {day: found.faults for day, found in ledger.accepted().items()})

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

    def labelled(self, day: date, most: int) -> tuple[Rows, pl.DataFrame] | None:
        """Up to `most` of a day's labelled rows, and for each its `id`, `label` and `asked`."""
        grade, labels = self.ledger.days[day].grade, labels_for(self.store, self.ledger, day)
        if grade is None or labels is None:
            return None
        sampler, rows, found = Sampler(most, grade.labelled), [], []
        for block in read_blocks(self.store, day, self.rows[day]):
            keys = keys_of(block).cast({"id": pl.String})
            labelled = keys.with_row_index("row").join(label_rows(keys, labels), on=KEY).sort("row")
            found.append(chosen := labelled[sampler.positions(labelled.height)])
            rows.append(block[chosen["row"].to_numpy()])
        table = pl.concat(found)
        asked = is_asked(self.store, day, table, grade.labelled / self.rows[day].count)
        return repair(stack(rows), self.faults[day]), table.select("id", "label", asked=asked)
