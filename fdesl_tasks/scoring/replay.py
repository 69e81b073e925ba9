"""How accurate a model is without some sensors, measured on earlier days that had them.

An estimate from the day's rows cannot show that: its judges lack the same sensors, and share its errors.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice
from typing import Self

import numpy as np
import polars as pl

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.errors import ModelError
from fdesl_tasks.features.changes import covers, silences
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.sensor_health import DAYS
from fdesl_tasks.labels.stored import labelled_rows
from fdesl_tasks.learning.novelty import Vicinity
from fdesl_tasks.model.batch import predict
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.target import Target, labels_in, strata
from fdesl_tasks.registry.days import sample_rows
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.versions import Card, load_scorer
from fdesl_tasks.rows.tables import Rows, matrix, stack, thinned
from fdesl_tasks.scoring.explanations import matters

_ROWS, _ROWS_A_DAY, _COMPARED_ROWS = 2000, 1000, 1000
_DAYS_SCANNED = 90
# Fewer rows of a day or a class do not show how often they are right.
_FEW = 10
# In squared spacings of the earlier rows. Rows are alike up to the first, and unlike from the second.
_REACH = (1.0, 2.0)


@dataclass(frozen=True)
class Replay:
    missing: Collection[str]
    features: Sequence[str]
    """Those that the model still has."""
    rows: Rows
    answers: pl.DataFrame
    """Each row's `day`, its answers `with` and `without` the sensors, and the `truth`: a label, or `with`."""
    target: Target

    @classmethod
    def of(
        cls, history: History, day: date, card: Card, scorer: Scorer, missing: Collection[str], share: float
    ) -> Self | None:
        """None if the other sensors stand in for them, or if no day or model that had them is left."""
        days = _healthy_days(history, day, card, missing, share)
        version = history.ledger.trusted_on(max(days)) if days else None
        try:
            whole = load_scorer(history.store, version, "cpu") if version else None
        except ModelError:
            return None
        if whole is None:
            return None
        kept, parts, answers = [name for name in scorer.feature_names if name not in missing], [], []
        for past in days:
            grade = history.ledger.days[past].grade
            labelled = (
                labelled_rows(history, past, _ROWS_A_DAY) if grade and grade.labelled > grade.asked else None
            )
            parts.append(rows := labelled[0] if labelled else history.sample(past, _ROWS_A_DAY))
            both = pl.DataFrame({"with": predict(whole, rows), "without": predict(scorer, rows, kept)})
            answers.append(both.with_columns(day=past, truth=labelled[1]["label"] if labelled else "with"))
        table = pl.concat(answers)
        before, after = labels_in(table["with"]), labels_in(table["without"])
        is_changed = ~scorer.target.agree(before, after)
        return cls(missing, kept, stack(parts), table, scorer.target) if matters(is_changed, before) else None

    def applied_to(self, estimate: Quality, today: Rows) -> Quality:
        """Today may be as bad as the worst day or class, and nothing vouches for rows unlike those days'."""
        truth, without = (labels_in(self.answers[name]) for name in ("truth", "without"))
        replayed, right = self.target.measure(truth, without), 1 - self.target.losses(truth, without)
        groups = (
            right[keys == key]
            for keys in (self.answers["day"].to_numpy(), strata(truth))
            for key in np.unique(keys)
        )
        worst = min([replayed.value, *(float(group.mean()) for group in groups if len(group) >= _FEW)])
        low, doubts = min(worst, worst * self._like_share(today), estimate.interval[0]), estimate.doubts
        if low <= max((found.share for found in replayed.per_class.values()), default=0):
            names = abbreviate(sorted(self.missing))
            doubts += (f"Without {names}, earlier days do not show the model to beat guessing on such rows.",)
        if replayed.value < estimate.value:
            estimate = replace(estimate, value=replayed.value, per_class=replayed.per_class)
        return replace(estimate, interval=(low, estimate.interval[1]), doubts=doubts)

    def _like_share(self, today: Rows) -> float:
        then, now = (
            matrix(rows[np.arange(0, rows.height, 1 + rows.height // _COMPARED_ROWS)], self.features)
            for rows in (self.rows, today)
        )
        center = np.nansum(then, axis=0) / np.isfinite(then).sum(axis=0, dtype=np.float32).clip(1)
        then, now = np.nan_to_num(then - center), np.nan_to_num(now - center)
        variance = then.var(axis=0)
        weights = (1 / np.where(variance > 0, variance, np.inf)).astype(np.float32)
        return float(Vicinity(then, weights).likeness(now, _REACH).mean())


def _healthy_days(
    history: History, before: date, card: Card, missing: Collection[str], change_share: float
) -> list[date]:
    """The latest that had the sensors and the model's features, and the latest such days with its labels."""

    def is_healthy(day: date) -> bool:
        rates = history.profile(day).rates
        return rates.keys() >= set(missing) and covers(rates, card.reference.rates, change_share)

    faultless = [
        day
        for day in history.ledger.stored(before)
        if not any(fault.feature in missing for fault in history.faults[day])
    ]
    both = faultless[:_DAYS_SCANNED], [day for day in faultless if day in card.labelled_days]
    return sorted({day for days in both for day in islice(filter(is_healthy, days), DAYS)})


def needed_features(history: History, card: Card, today: Profile, significant: float) -> tuple[str, ...]:
    """The silent features, if they are few of the readings and yet decide a significant share of predictions.

    That is tried on rows from when the model was trained, which still had them.
    """
    store, stored = history.store, history.ledger.stored()
    silent = silences(card.reference.rates, today.rates, today.rows)
    if not (silent.features and silent.share < significant and stored):
        return ()
    try:
        scorer = load_scorer(store, card.version, "cpu")
    except ModelError:  # scoring reports it, unless the night replaces the model
        return ()
    day = next((day for day in stored if day <= card.day), min(stored))
    rows = thinned(sample_rows(store, day, stored[day].rows, _ROWS))
    others = set(scorer.feature_names).difference(silent.features)
    changed = scorer.target.differing(predict(scorer, rows), predict(scorer, rows, others))
    return silent.features if changed >= significant else ()
