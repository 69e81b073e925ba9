"""Gives each row to the model that has its features, while old and new hardware are both in use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.model.batch import outputs, table_of
from fdesl_tasks.model.blueprint import Floats
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.rows.tables import Rows, has_most, observed


@dataclass(frozen=True)
class Router:
    """The live model and, if there is one, the model beside it. Their answers have the same columns."""

    live: Scorer
    beside: Scorer | None = None
    beside_is_new: bool = False
    """It is a pilot's. Else it is the one from before the change."""

    @classmethod
    def of(cls, live: Scorer, beside: Scorer | None = None, *, beside_is_new: bool = False) -> "Router":
        """Models that name their classes differently cannot share a table."""
        fewer, more = sorted((set(live.classes), set(beside.classes if beside else ())), key=len)
        return cls(live, beside if fewer <= more and bool(fewer) == bool(more) else None, beside_is_new)

    @property
    def scorers(self) -> list[Scorer]:
        return [self.live, *([self.beside] if self.beside else [])]

    @property
    def widest(self) -> Scorer:
        return max(self.scorers, key=lambda scorer: len(scorer.classes))

    @property
    def uses_history(self) -> bool:
        return any(scorer.persistence for scorer in self.scorers)

    @cached_property
    def feature_names(self) -> list[str]:
        return list(dict.fromkeys(name for scorer in self.scorers for name in scorer.feature_names))

    def handed_over(self, rows: Rows) -> NDArray[np.bool_]:
        """The rows for the model beside. One with both instruments goes to the old model, the teacher."""
        if self.beside is None:
            return np.zeros(rows.height, bool)
        live, beside = set(self.live.feature_names), set(self.beside.feature_names)
        readable = observed(rows, beside)
        if self.beside_is_new:
            chosen = observed(rows, beside - live or beside) & ~has_most(rows, live - beside)
            chosen &= bool(live - beside)
        else:
            chosen = ~observed(rows, live - beside or live) & observed(rows, beside - live or beside)
            chosen |= has_most(rows, beside - live)
        return readable & (chosen | ~observed(rows, live))

    def outputs(self, rows: Rows, keys: pl.DataFrame | None = None, *, alone: bool = False) -> Floats:
        """As `batch.outputs`. If `alone`, no row draws on its neighbours."""
        if self.beside is None:
            return outputs(self.live, rows, keys=keys, alone=alone)
        handed, classes = self.handed_over(rows), list(self.widest.classes)
        answers = np.zeros((rows.height, self.widest.answer_count), np.float32)
        for scorer, own in zip(self.scorers, (~handed, handed), strict=True):
            if own.any():
                columns = [classes.index(name) for name in scorer.classes] or [*range(scorer.answer_count)]
                own_keys = None if keys is None else keys.filter(own)
                answers[np.flatnonzero(own)[:, None], columns] = outputs(
                    scorer, rows.filter(own), keys=own_keys, alone=alone
                )
        return answers

    def table(self, rows: Rows, answers: Floats | None = None) -> pl.DataFrame:
        """The keys, the target's columns and `guess`. Without the rows' `answers`, each is judged alone."""
        table = table_of(self.widest, rows, self.outputs(rows, alone=True) if answers is None else answers)
        return table.with_columns(guess=~observed(rows, self.feature_names))
