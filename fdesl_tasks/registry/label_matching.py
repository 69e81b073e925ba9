"""Fits a day's labels to what the stream already has: the ids of its rows, and the names of its classes."""

from datetime import date

import polars as pl

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.labels import matching_ids, one_spelling
from fdesl_tasks.ingest.source import quoted
from fdesl_tasks.registry.days import read_ids
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.storage import keys
from fdesl_tasks.storage.tables import read_table
from fdesl_tasks.stream import Stream
from fdesl_tasks.text import printable

_DAYS_OF_SPELLINGS = 5


def fitted(stream: Stream, ledger: Ledger, day: date, labels: pl.DataFrame) -> pl.DataFrame:
    """Raises `InputError` if the labels are for that day's rows and name none of them."""
    if labels["label"].str.contains(r"(?i)^(-?\d|true$|false$)").any():
        copies = [
            keys.LabelCopy(d, known.copy_id) for d, known in sorted(ledger.labels.items()) if known.copy_id
        ]
        earlier = (read_table(stream.store, copy.table)["label"] for copy in copies[-_DAYS_OF_SPELLINGS:])
        known = dict.fromkeys(name for column in earlier for name in column.unique().sort())
        labels = labels.with_columns(one_spelling(labels["label"], known))
    if not (entry := ledger.stored().get(day)) or labels.is_empty():
        return labels
    ids = read_ids(stream.store, day, entry.rows)
    labels = labels.with_columns(matching_ids(labels["id"], ids))
    start, end = stream.settings.day_span(day)
    is_for_the_day = ((labels["start"] >= start) & (labels["end"] <= end)).fill_null(True).all()
    if is_for_the_day and len(ids) and not labels["id"].is_in(ids.implode()).any():
        raise InputError(
            printable(
                f"No label matches a row of {day}: the labels have ids such as {quoted(labels['id'][0])}, "
                f"and the rows such as {quoted(ids[0])}. "
                "Check the day of their folder, `columns.id` and `label_columns.id`."
            )
        )
    return labels
