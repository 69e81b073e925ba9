"""The labels that have been taken in, and the accuracy that they measure on each day."""

from collections.abc import Collection, Iterable, Mapping
from datetime import date

import polars as pl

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
    accuracy, scores = None, entry.scores
    if scores and not scores.saw_labels and not scores.pruned:
        names = new_names(ledger, scores.mix, set(labelled["label"].unique()))
        both = labelled.join(read_scores(store, day, scores, (*KEY, "prediction")), on=KEY)
        both = both.with_columns(pl.col("prediction").replace(names))
        if both.height:
            accuracy = (both["label"] == both["prediction"]).sum() / both.height
    return Evaluation(labelled=labelled.height, accuracy=accuracy)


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
