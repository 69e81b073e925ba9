"""The labels that have been taken in, and the accuracy that they measure on each day."""

from collections.abc import Collection, Iterable, Mapping
from datetime import date

import numpy as np
import polars as pl

from fdesl_tasks.features.evaluation import measure
from fdesl_tasks.features.labels import label_rows
from fdesl_tasks.registry.days import read_rows, read_scores
from fdesl_tasks.registry.ledger import Day, Evaluation, LabelSet, Ledger
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.storage.tables import read_table
from fdesl_tasks.tables import KEY


def copies_for(ledger: Ledger, day: date) -> list[keys.LabelCopy]:
    """The stored label tables that say something about a day."""
    return [
        keys.LabelCopy(own_day, labels.copy_id)
        for own_day, labels in sorted(ledger.labels.items())
        if labels.copy_id and labels.covers[0] <= day <= labels.covers[1]
    ]


def labels_of(store: Store, ledger: Ledger, day: date, rows: pl.DataFrame) -> pl.DataFrame | None:
    """`id`, `time` and `label` of a day's labelled rows. Only an interval reaches beyond its file's day."""
    tables = []
    for copy in copies_for(ledger, day):
        table = read_table(store, copy.table)
        has_interval = pl.col("start").is_not_null() & pl.col("end").is_not_null()
        tables.append(table if copy.day == day else table.filter(has_interval))
    return label_rows(rows.select(KEY), pl.concat(tables)) if tables else None


def new_names(ledger: Ledger, model: Collection[str], labels: Collection[str]) -> dict[str, str]:
    """What to call a model's classes when it is held against labels in which they have been renamed."""
    renames = (pair for found in ledger.labels.values() for pair in found.renamed.items())
    return {old: new for old, new in renames if old in model and old not in labels and new not in model}


def evaluate(store: Store, ledger: Ledger, day: date, entry: Day) -> Evaluation | None:
    if entry.accepted is None or entry.pruned:
        return entry.grade
    if not copies_for(ledger, day):
        return None
    labelled = labels_of(store, ledger, day, read_rows(store, day, entry.accepted.rows, KEY))
    if labelled is None or labelled.is_empty():
        return None
    labelled = labelled.with_columns(asked=is_asked(store, day, entry, labelled))
    asked, scores = int(labelled["asked"].sum()), entry.scores
    found = Evaluation(labelled=labelled.height, accuracy=None, asked=asked)
    others, answered = entry.accepted.rows.count - asked, labelled.height - asked
    if scores and not scores.saw_labels and not scores.pruned and (answered or not others):
        both = labelled.join(read_scores(store, day, scores, (*KEY, "prediction")), on=KEY)
        names = new_names(ledger, scores.mix, set(labelled["label"].unique()))
        both = both.with_columns(pl.col("prediction").replace(names))
        if both.height:  # a row that was asked for stands for itself, and the others for the rest of the day
            weights = np.where(both["asked"], 1.0, others / max(answered, 1)) if asked else None
            accuracy, per_class = measure(both["label"].to_numpy(), both["prediction"].to_numpy(), weights)
            return found.replace(accuracy=accuracy, per_class=per_class)
    return found


def asked_rows(store: Store, day: date) -> pl.DataFrame | None:
    """The keys of the rows that any request for a day has named."""
    blob = store.get(keys.asked(day))
    return pl.read_parquet(blob.data) if blob else None


def is_asked(store: Store, day: date, entry: Day, labelled: pl.DataFrame) -> pl.Series:
    """For each of a day's labelled rows, whether a request chose it.

    An answer that labels a chosen id for the whole day is no more random than one for a single row. But once
    other ids have labels too, these come from elsewhere, and only the chosen rows themselves are set apart.
    """
    if (asked := asked_rows(store, day)) is None:
        return pl.repeat(False, labelled.height, eager=True)
    by_id = labelled["id"].cast(pl.String).is_in(asked["id"].implode())
    if by_id.all() and entry.accepted and labelled.height < entry.accepted.rows.count / 2:
        return by_id
    own = labelled.select(pl.col("id").cast(pl.String), "time")
    marked = own.join(asked.with_columns(asked=True), on=KEY, how="left", maintain_order="left")
    return marked["asked"].is_not_null()


def reevaluated(store: Store, ledger: Ledger, days: Iterable[date]) -> Ledger:
    evaluated = {
        day: ledger.days[day].replace(grade=evaluate(store, ledger, day, ledger.days[day])) for day in days
    }
    return ledger.replace(days={**ledger.days, **evaluated})


def with_labels(store: Store, ledger: Ledger, taken: Mapping[date, LabelSet]) -> Ledger:
    """The ledger with newly read labels, and with new evaluations of the days that they cover or covered."""
    spans = [labels.covers for day in taken for labels in (taken[day], ledger.labels.get(day)) if labels]
    touched = [day for day in ledger.days if any(first <= day <= last for first, last in spans)]
    return reevaluated(
        store, ledger.replace(labels=dict(sorted({**ledger.labels, **taken}.items()))), touched
    )
