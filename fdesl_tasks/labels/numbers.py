"""What is particular to labels that are numbers: gaps, units, and several readings for one row."""

import polars as pl

from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.batch import BatchReader
from fdesl_tasks.ingest.layouts import folded, unit_of
from fdesl_tasks.ingest.quarantine import QuarantineFilter
from fdesl_tasks.ingest.reader import FileReader
from fdesl_tasks.ingest.source import InputFile
from fdesl_tasks.ingest.values.numbers import is_no_reading
from fdesl_tasks.kinds.table.columns import without_sentinels
from fdesl_tasks.model.target import FEW_NUMBERS


def read_numbers(reader: FileReader, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.Series:
    """An instrument has gaps, so a mark for no reading is passed over. Any other word is quarantined."""
    quarantine.skip(is_no_reading(cells["label"], reader.settings.no_reading))
    numbers = without_marks(reader.source, reader.numbers(cells, quarantine, "label"))
    quarantine.skip(numbers.is_null())
    return numbers


def without_marks(source: InputFile, numbers: pl.Series) -> pl.Series:
    """Nulls the numbers that stand for no reading: the user's own marks, and a logger's."""
    marks = [float(mark) for mark in source.settings.no_reading if not isinstance(mark, str)]
    return without_sentinels(
        source, numbers.set(numbers.is_in(marks).fill_null(False), None), source.columns["label"]
    )


def averaged(labels: pl.DataFrame, moment: str) -> pl.DataFrame:
    """Numbers that were read at different moments, and are for one row, give way to their mean."""
    label, row = pl.col("label"), ("id", "start", "end")
    are_apart = (label.n_unique().over("id", moment) == 1) & pl.col(moment).is_not_null()
    return (
        labels.with_columns(apart=are_apart)
        .with_columns(pl.when("apart").then(label.mean().over(*row, "apart")).otherwise(label).alias("label"))
        .drop("apart")
    )


def common_unit(batch: BatchReader) -> str:
    units = sorted({unit_of(source, "label") for source in batch.sources.values()} - {""})
    if len({spelled_unit(unit) for unit in units}) > 1:
        raise InputError(f"The label files have different units: {abbreviate(units)}. Convert them to one.")
    return next(iter(units), "")


def spelled_unit(unit: str) -> str:
    """`µg/m³` and `ug m3` are one unit."""
    return folded(unit).replace("\N{GREEK SMALL LETTER MU}", "u")


def warn_of_few_numbers(batch: BatchReader) -> None:
    labels = batch.records.get_column("label", default=pl.Series([]))
    if (count := labels.n_unique()) <= FEW_NUMBERS and len(labels) >= FEW_NUMBERS * count > 0:
        batch.warnings.append(
            f"its {counted(count, 'different label')} are taken for a number (see `target`)"
        )
