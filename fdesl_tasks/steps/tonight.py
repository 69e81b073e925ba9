"""A run as one of its steps sees it."""

from datetime import date
from functools import cached_property

import polars as pl

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.features.changes import Rates, arrivals
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.registry.cards import Card, read_card
from fdesl_tasks.registry.days import read_profile, read_rows, row_parts
from fdesl_tasks.registry.labels import with_labels
from fdesl_tasks.registry.ledger import Ledger, Rows, read_ledger
from fdesl_tasks.steps.notes import Batch, Intake, Judgement, Plan
from fdesl_tasks.storage import keys, records
from fdesl_tasks.stream import Stream


class Tonight:
    """Reads the earlier steps' records, and the stream's past, each once and only when asked."""

    def __init__(self, stream: Stream, run: keys.Run) -> None:
        self.stream, self.run, self.day = stream, run, run.day
        self.store, self.settings = stream.store, stream.settings
        self._profiles: dict[date, Profile] = {}

    @cached_property
    def batch(self) -> Batch:
        return records.load(self.store, self.run.batch, Batch)

    @cached_property
    def intake(self) -> Intake:
        return records.load(self.store, self.run.intake, Intake)

    @cached_property
    def judgement(self) -> Judgement:
        return records.load(self.store, self.run.judgement, Judgement)

    @cached_property
    def plan(self) -> Plan:
        return records.load(self.store, self.run.plan, Plan)

    @cached_property
    def ledger(self) -> Ledger:
        """The ledger as it will be once tonight's labels count."""
        return with_labels(self.store, read_ledger(self.store), self.intake.labels)

    @cached_property
    def parent(self) -> Card | None:
        return read_card(self.store, self.judgement.parent) if self.judgement.parent else None

    @property
    def rows(self) -> Rows:
        if self.batch.rows is None:
            raise DayFailedError(f"{self.day} has no rows. Run `{self.stream.command_for(self.day)}`.")
        return self.batch.rows

    def rows_of(self, day: date) -> Rows:
        return self.rows if day == self.day else self.ledger.accepted()[day].rows

    def whole_day(self) -> pl.DataFrame:
        return read_rows(self.store, self.day, self.rows)

    def profile(self, day: date) -> Profile:
        if day not in self._profiles:
            self._profiles[day] = read_profile(self.store, day, self.rows_of(day))
        return self._profiles[day]

    def had(self, day: date, rates: Rates) -> bool:
        """Whether nearly all of these features were heard on a day. Where they turn over, any day will do."""
        if self.stream.kind.turns_over:
            return True
        return arrivals(self.profile(day).rates, rates).share < 2 * self.settings.features.change_share

    def sample(self, day: date, most: int, only: pl.DataFrame | None = None) -> pl.DataFrame:
        """Up to about `most` of a day's rows, in time order: of all, or of those joined to `only`."""
        rows = self.rows_of(day)
        share = most / max(rows.count if only is None else only.height, 1)
        parts = []
        for part in row_parts(self.store, day, rows):
            kept = part if only is None else part.join(only, on=["id", "time"], maintain_order="left")
            parts.append(kept.sample(fraction=share, seed=0).sort("time", "id") if share < 1 else kept)
        return pl.concat(parts)
