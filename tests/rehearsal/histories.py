"""Simulated histories, as one table of rows and labels."""

import polars as pl
from openpyxl import Workbook

from tests.support.site import NEW, OLD, sensed


def labelled_history(days=4, features=(*OLD, *NEW), rows=150):
    made = (sensed(number, features, rows) for number in range(1, days + 1))
    return pl.concat(table.with_columns(zone=labels["label"]) for table, labels in made)


def saved(folder, table, name="history.csv", **options):
    table.write_csv(file := folder / name, **options)
    return file


def saved_as_workbook(folder, table):
    """Under a title, and with its times as dates."""
    book, dated = Workbook(), table.with_columns(pl.col("time").str.to_datetime("%FT%TZ"))
    for row in [["Export of March"], [], dated.columns, *dated.rows()]:
        book.active.append(row)
    book.save(file := folder / "history.xlsx")
    return file
