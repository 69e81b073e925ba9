"""How accurate a model is without some sensors, measured on the latest days that had them.

An estimate from the day's rows cannot show that: its judges lack the same sensors, and share its errors.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import date
from itertools import islice

import numpy as np
import polars as pl

from fdesl_tasks.features.changes import covers
from fdesl_tasks.features.evaluation import measure
from fdesl_tasks.features.figures import balanced_accuracy
from fdesl_tasks.features.sensor_health import DAYS
from fdesl_tasks.learning.estimation import ClassEstimate, Estimate
from fdesl_tasks.registry.cards import Card
from fdesl_tasks.registry.days import read_predictions
from fdesl_tasks.registry.history import History
from fdesl_tasks.serving.batch import Classes, predict
from fdesl_tasks.serving.runtime import Scorer
from fdesl_tasks.sparse import Rows, keys_of, thinned
from fdesl_tasks.tables import KEY
from fdesl_tasks.text import abbreviate

_ROWS_A_DAY = 2000
_DAYS_SCANNED = 90
# A day shows how often a class's predictions are right if it has this many of them.
_FEW = 10
# A row that the model learnt from counts only for classes that no other row was given.
_LEARNT = 1e-6


def without_sensors(
    estimate: Estimate,
    history: History,
    day: date,
    card: Card,
    scorer: Scorer,
    missing: Collection[str],
    today: Classes,
    change_share: float,
) -> Estimate:
    """Lowers the day's `estimate` to what each class's predictions were worth there, in `today`'s mix."""
    kept = [name for name in scorer.feature_names if name not in missing]
    replayed = [
        pl.DataFrame({"truth": truth, "predicted": predict(scorer, rows, kept)}).with_columns(
            day=past, weight=_LEARNT if past in card.labelled_days else 1.0
        )
        for past, rows, truth in islice(_healthy_days(history, day, card, missing, change_share), DAYS)
    ]
    shares = pl.Series("predicted", today).value_counts(normalize=True, name="share")
    if not replayed or (table := pl.concat(replayed).join(shares, on="predicted")).is_empty():
        return estimate
    weights = table.select(pl.col("share") * pl.col("weight") / pl.col("weight").sum().over("predicted"))
    accuracy, per_class = measure(
        table["truth"].to_numpy(), table["predicted"].to_numpy(), weights.to_series().to_numpy()
    )
    worst = (
        table.group_by("predicted", "share", "day")
        .agg(right=(pl.col("truth") == pl.col("predicted")).mean(), rows=pl.len())
        .filter(pl.col("rows") >= pl.col("rows").max().over("predicted").clip(upper_bound=_FEW))
        .group_by("predicted", "share")
        .agg(pl.col("right").min())
    )
    low = min(float((worst["share"] * worst["right"]).sum()), accuracy, estimate.interval[0])
    if accuracy < estimate.accuracy:
        estimate = replace(
            estimate,
            accuracy=accuracy,
            balanced_accuracy=balanced_accuracy(per_class) or 0.0,
            per_class={name: ClassEstimate(*found) for name, found in per_class.items()},
        )
    doubts = estimate.doubts
    if low <= max(found.share for found in per_class.values()):
        names = abbreviate(sorted(missing))
        doubts += (f"Without {names}, the model has been no better than guessing on earlier days.",)
    return replace(estimate, interval=(low, estimate.interval[1]), doubts=doubts)


def _healthy_days(
    history: History, before: date, card: Card, missing: Collection[str], change_share: float
) -> Iterator[tuple[date, Rows, Classes]]:
    """The latest first, each with its labels or else with what a model that had the sensors predicted."""
    ledger = history.ledger
    had_them = (
        day for day in ledger.stored(before) if not any(f.feature in missing for f in history.faults[day])
    )
    for day in islice(had_them, _DAYS_SCANNED):
        rates, entry = history.profile(day).rates, ledger.days[day]
        if not (rates.keys() >= set(missing) and covers(rates, card.reference.rates, change_share)):
            continue
        if entry.grade and entry.grade.labelled > entry.grade.asked:
            if labelled := history.labelled(day, _ROWS_A_DAY):
                yield day, labelled[0], labelled[1]["label"].to_numpy().astype(np.str_)
        elif entry.scored and (scores := entry.scores) and not (scores.pruned or scores.unreliable):
            rows = thinned(history.draw(day, _ROWS_A_DAY))
            own = keys_of(rows).cast({"id": pl.String})
            blocks = (block.cast({"id": pl.String}) for block in read_predictions(history.store, day, scores))
            found = pl.concat(block.join(own, on=KEY, how="semi") for block in blocks)
            predicted = own.join(found, on=KEY, how="left", maintain_order="left")["prediction"]
            yield day, rows, predicted.to_numpy().astype(np.str_)
