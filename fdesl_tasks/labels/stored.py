"""The labels that have been taken in, and the accuracy that they measure on each day."""

from collections.abc import Collection, Iterable, Mapping
from datetime import date

import numpy as np
import polars as pl

from fdesl_tasks.features.repairs import repair
from fdesl_tasks.ingest.values.numbers import small_numbers
from fdesl_tasks.ingest.values.text import as_text
from fdesl_tasks.labels.rows import label_rows
from fdesl_tasks.model.target import CLASSES, measure_numbers
from fdesl_tasks.registry.days import Sampler, read_blocks, read_predictions
from fdesl_tasks.registry.entries import Day, Evaluation, LabelSet
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.rows.files import read_table
from fdesl_tasks.rows.sparse import KEY
from fdesl_tasks.rows.tables import Rows, keys_of, stack
from fdesl_tasks.storage import Store, keys


def copies_for(ledger: Ledger, day: date) -> list[keys.LabelCopy]:
    """The stored label tables that say something about a day."""
    return [
        keys.LabelCopy(own_day, labels.copy_id)
        for own_day, labels in sorted(ledger.labels.items())
        if labels.copy_id and labels.covers[0] <= day <= labels.covers[1]
    ]


def labels_of(store: Store, ledger: Ledger, day: date, rows: pl.DataFrame) -> pl.DataFrame | None:
    """`id`, `time` and `label` of those of a day's rows that have a label."""
    labels = labels_for(store, ledger, day)
    return None if labels is None else label_rows(rows.select(KEY), labels)


def labels_for(
    store: Store, ledger: Ledger, day: date, *, numbers: bool | None = None
) -> pl.DataFrame | None:
    """What the label files say about a day. Only an interval reaches beyond its file's day.

    They come as `numbers` or as text, by default as the stream's latest do. A first few may have been
    taken for classes.
    """
    tables, numbers = [], ledger.unit is not None if numbers is None else numbers
    for copy in copies_for(ledger, day):
        table = read_table(store, copy.table)
        table = table.with_columns(
            (small_numbers if numbers else as_text)(table["label"]).alias("label")
        ).drop_nulls("label")
        has_interval = pl.col("start").is_not_null() & pl.col("end").is_not_null()
        tables.append(table if copy.day == day else table.filter(has_interval))
    return pl.concat(tables) if tables else None


def new_names(ledger: Ledger, model: Collection[str], labels: Collection[str]) -> dict[str, str]:
    """What to call a model's classes when it is held against labels in which they have been renamed."""
    renames = (pair for found in ledger.labels.values() for pair in found.renamed.items())
    return {old: new for old, new in renames if old in model and old not in labels and new not in model}


def evaluate(store: Store, ledger: Ledger, day: date, entry: Day) -> Evaluation | None:
    if entry.accepted is None or entry.pruned:
        return entry.grade
    numbers = entry.scores.units is not None if entry.scores else None
    if (labels := labels_for(store, ledger, day, numbers=numbers)) is None:
        return None
    rows, scores, requests = entry.accepted.rows, entry.scores, asked_rows(store, day)
    graded = tally = None
    if scores and not scores.saw_labels and not scores.pruned:
        graded = _tally(read_predictions(store, day, scores), labels, requests, rows.count)
        tally = graded if scores.rows == rows else None
    if tally is None:
        tally = _tally(map(keys_of, read_blocks(store, day, rows, [])), labels, requests, rows.count)
    labelled, asked = int(tally["rows"].sum()), int(tally.filter("asked")["rows"].sum())
    if not labelled:
        return None
    classes = () if tally["label"].dtype.is_float() else tuple(sorted(tally["label"].unique()))
    found = Evaluation(labelled=labelled, accuracy=None, asked=asked, classes=classes)
    others, answered = rows.count - asked, labelled - asked
    if scores and graded is not None and graded.height and (answered or not others):
        # A row that was asked for stands for itself, and the others for the rest of the day.
        weights = np.where(graded["asked"], 1.0, others / max(answered, 1) if asked else 1.0)
        weights = weights * graded["rows"].to_numpy()
        truth, predicted = graded["label"].to_numpy(), graded["prediction"]
        if scores.units:
            quality = measure_numbers(scores.units, truth, predicted.to_numpy(), weights)
        else:
            predicted = predicted.replace(new_names(ledger, scores.mix, classes))
            quality = CLASSES.measure(truth, predicted.to_numpy(), weights)
        return found.replace(accuracy=quality.value, per_class=quality.per_class, units=quality.units)
    return found


def _tally(
    blocks: Iterable[pl.DataFrame], labels: pl.DataFrame, requests: pl.DataFrame | None, day_rows: int
) -> pl.DataFrame:
    """The number of labelled `rows` for each `label`, `asked` and, if the blocks have one, `prediction`."""
    counts = []
    for block in blocks:
        labelled = label_rows(block.select(KEY), labels)
        if "prediction" in block.columns:
            labelled = labelled.join(block.cast({"id": pl.String}), on=KEY)
        marked = _marked(labelled, requests).drop(KEY)
        counts.append(marked.group_by(marked.columns).agg(rows=pl.len().cast(pl.Int64)))
    tally = pl.concat(counts).sort(pl.all())
    return tally.with_columns(asked=_asked(tally, int(tally["rows"].sum()) / max(day_rows, 1)))


def asked_rows(store: Store, day: date) -> pl.DataFrame | None:
    """The keys of the rows that any request for a day has named."""
    blob = store.get(keys.asked(day))
    return pl.read_parquet(blob.data) if blob else None


def is_asked(history: History, day: date, labelled: pl.DataFrame) -> pl.Series:
    """For each of some labelled rows, whether a request chose it."""
    grade = history.ledger.days[day].grade
    if not (grade and grade.asked):
        return pl.repeat(False, labelled.height, eager=True)
    return _asked(_marked(labelled, asked_rows(history.store, day)), grade.labelled / history.rows[day].count)


def _marked(labelled: pl.DataFrame, requests: pl.DataFrame | None) -> pl.DataFrame:
    if requests is None:
        return labelled.with_columns(id_asked=False, row_asked=False)
    return (
        labelled.cast({"id": pl.String})
        .join(requests.with_columns(row_asked=True), on=KEY, how="left", maintain_order="left")
        .with_columns(
            pl.col("row_asked").is_not_null(), id_asked=pl.col("id").is_in(requests["id"].implode())
        )
    )


def _asked(marked: pl.DataFrame, labelled_share: float) -> pl.Series:
    """An answer that labels a chosen id for the whole day is no more random than one for a single row.

    But once other ids have labels too, these come from elsewhere, and only the chosen rows are set apart.
    """
    return marked["id_asked" if marked["id_asked"].all() and labelled_share < 0.5 else "row_asked"]


def regraded(
    store: Store, ledger: Ledger, days: Iterable[date], taken: Mapping[date, LabelSet] | None = None
) -> Ledger:
    """With the newly `taken` labels, and new grades for the `days` and for those that they concern."""
    taken = taken or {}
    spans = [labels.covers for day in taken for labels in (taken[day], ledger.labels.get(day)) if labels]
    touched = {*days, *(day for day in ledger.days if any(first <= day <= last for first, last in spans))}
    ledger = ledger.replace(labels=dict(sorted({**ledger.labels, **taken}.items()))) if taken else ledger
    graded = {
        day: ledger.days[day].replace(grade=evaluate(store, ledger, day, ledger.days[day])) for day in touched
    }
    return ledger.replace(days=ledger.days | graded)


def labelled_rows(history: History, day: date, most: int) -> tuple[Rows, pl.DataFrame] | None:
    """Up to `most` of a day's labelled rows, and for each its `id`, `label` and `asked`."""
    store, stored = history.store, history.rows[day]
    grade, labels = history.ledger.days[day].grade, labels_for(store, history.ledger, day)
    if grade is None or labels is None:
        return None
    sampler, rows, found = Sampler(most, grade.labelled), [], []
    for block in read_blocks(store, day, stored):
        own = keys_of(block).cast({"id": pl.String})
        labelled = own.with_row_index("row").join(label_rows(own, labels), on=KEY).sort("row")
        found.append(chosen := labelled[sampler.positions(labelled.height)])
        rows.append(block[chosen["row"].to_numpy()])
    table = pl.concat(found)
    asked = is_asked(history, day, table)
    return repair(stack(rows), history.faults[day]), table.select("id", "label", asked=asked)
