"""Trains each scenario's model as a night would, on no more than its stage would have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fdesl_tasks.model.quality import Units
from fdesl_tasks.model.target import Labels, is_numeric, labels_in
from fdesl_tasks.registry.entries import Method
from fdesl_tasks.registry.results import Plan
from fdesl_tasks.rehearsal.change import Cut, PlannedChange
from fdesl_tasks.rehearsal.grading import Graded, grade
from fdesl_tasks.rehearsal.history import LabelledHistory
from fdesl_tasks.rows.tables import observed
from fdesl_tasks.training import learner
from fdesl_tasks.training.stages import Labelled, TrainingSet, present_features


@dataclass(frozen=True)
class Trainer:
    """Makes saved models, and grades them. No model is given a label of the graded stage."""

    history: LabelledHistory
    change: PlannedChange
    cut: Cut

    @cached_property
    def taught(self) -> Labels:
        """The labels before the change."""
        return self.labelled(self.cut.previous, ()).labels

    @cached_property
    def units(self) -> Units | None:
        """Of a number, whose skill is measured against guessing on the graded rows."""
        if not is_numeric(self.taught):
            return None
        median, graded = float(np.median(self.taught)), self.labelled(self.cut.graded, ()).labels
        spread = float(np.abs(graded - median).mean() or np.abs(self.taught - median).mean() or 1)
        return Units(median, spread, self.history.unit)

    def guessed(self) -> Graded:
        """Always the commonest class, or the median."""
        names, counts = np.unique(self.taught, return_counts=True)
        truth = self.labelled(self.cut.graded, ()).labels
        guess = self.units.median if self.units else names[counts.argmax()]
        return grade(truth, np.full(len(truth), guess), self.units)

    def before(self) -> bytes:
        """The model that is live when the change comes."""
        return self._supervised(self.cut.previous, self.change.old)

    def carried(self, overlap: range) -> bytes:
        """Nights go on adapting to the unlabelled rows that they score, so this gets all of those at once.

        After a removal, a night trains on the old labels again, without the columns that are gone.
        """
        old, new = self.change.old, self.change.new
        if not self.change.add:
            return self._supervised(self.cut.previous, new)
        previous = self.labelled(self.cut.previous, old, as_examples=True)
        after = range(self.cut.current.start, self.cut.graded.stop)
        both, current = self.rows(overlap, {*old, *new}), self.rows(after, new)
        both, current = (rows.filter(observed(rows, new)) for rows in (both, current))
        stages = TrainingSet(
            previous,
            present_features(previous.rows, old),
            present_features(pl.concat([both, current], how="diagonal"), new),
            both,
            current,
        )
        return self._fit("edm", stages)

    def with_labels(self, carried: bytes, count: int) -> tuple[bytes, int]:
        """The carried model asks for labels, and is refined with them. Also gives how many it got."""
        pool = self.labelled(self.cut.current, self.change.new)
        current = self.rows(self.cut.current, self.change.new)
        asked = learner.rank_for_labels(carried, pool.rows, min(count, pool.rows.height), current.clear())
        return learner.refine(carried, Labelled(pool.rows[asked], pool.labels[asked]), current), len(asked)

    def fully_labelled(self) -> bytes:
        """Every row that has all of the new features comes with its label."""
        first = self.cut.overlap.start if self.change.add else 0
        return self._supervised(range(first, self.cut.current.stop), self.change.new)

    def graded(self, model: bytes, stage: range, features: Sequence[str]) -> Graded:
        """The model is given the rows without labels too, as a night's is, since they are neighbours."""
        is_labelled = self.history.labels[stage.start : stage.stop].is_not_null().to_numpy()
        predictions = learner.predict(model, self.rows(stage, features))
        return grade(self.labelled(stage, ()).labels, predictions[is_labelled], self.units)

    def rows(self, stage: range, features: Sequence[str] | set[str]) -> pl.DataFrame:
        rows = self.history.rows[stage.start : stage.stop]
        return pl.DataFrame([rows.get_column(name) for name in ("id", "time", *sorted(features))])

    def labelled(self, stage: range, features: Sequence[str], *, as_examples: bool = False) -> Labelled:
        labels, rows = self.history.labels[stage.start : stage.stop], self.rows(stage, features)
        rows, labels = rows.filter(labels.is_not_null()), labels.drop_nulls()
        if as_examples and self.history.one_example_per_id:
            is_last = rows["id"].is_last_distinct()
            rows, labels = rows.filter(is_last), labels.filter(is_last)
        return Labelled(rows, labels_in(labels))

    def _supervised(self, stage: range, features: Sequence[str]) -> bytes:
        labelled = self.labelled(stage, features, as_examples=True)
        present = present_features(labelled.rows, features)
        return self._fit("supervised", TrainingSet(labelled, present, present))

    def _fit(self, method: Method, stages: TrainingSet) -> bytes:
        plan = Plan(method=method, cause="A rehearsal.", previous=())
        stages = replace(stages, categories=self.history.categories, timed=self.history.timed)
        return learner.fit(plan, stages, None, self.history.rules, self.history.device)
