"""Wide tables. An observation is a cell that holds a reading."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fdesl_tasks.ingest.layouts import FEATURE, Layout, LayoutSet, feature_name
from fdesl_tasks.ingest.quarantine import QuarantineFilter
from fdesl_tasks.ingest.reader import TIME_NAMES, FileReader
from fdesl_tasks.ingest.source import InputFile, quoted
from fdesl_tasks.ingest.values.text import as_text
from fdesl_tasks.ingest.wide import read_features, without_marks

_LIKE_A_NUMBER = r"^\W*(\d|(?i:inf))"


class TableReader(FileReader):
    known_layouts = (Layout("wide table", {}, {"id": ["id"], "time": TIME_NAMES[:4], "date": ["date"]}),)
    key = ("id", "time")

    def __init__(self, source: InputFile) -> None:
        super().__init__(source)
        self._numeric: set[str] = set()

    def layouts(self) -> LayoutSet:
        return replace(super().layouts(), features=self._features)

    def _features(self, columns: Sequence[str]) -> dict[int, str]:
        ignored = {"", *map(feature_name, self.settings.ignore_columns)}
        names = {at: name for at, name in enumerate(map(feature_name, columns)) if name not in ignored}
        if "label" in names.values():
            raise self.source.refusal(
                "has a column named 'label', which must not become a feature. List it in `ignore_columns`."
            )
        self.source.assumed["features"] = f"{len(names):,} columns"
        return {at: f"column:{name}" if name in self.key else name for at, name in names.items()}

    def parse(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.DataFrame:
        if "id" in cells.columns:
            ids = self.names(cells, quarantine, "id")
            self.reject_totals(cells, quarantine)
        else:
            self.source.warn("has no id column, so each row is named after its line (see `columns.id`)")
            ids = (f"{self.source.file.name}:" + cells["line"].cast(pl.String)).cast(pl.Categorical)
        times = self.times(cells, quarantine)
        cells = cells.drop(self._text_columns(cells))
        remedy = " (see `no_reading` and `ignore_columns`)"
        return times.with_columns(
            *read_features(self.source, self.number_reader, cells, quarantine, remedy), id=ids
        )

    def _text_columns(self, cells: pl.DataFrame) -> set[str]:
        """The columns that hold words, such as remarks, and have held nothing like a number so far."""
        features = (role for role in cells.columns if role.startswith(FEATURE))
        undecided = [
            role for role in features if role not in self._numeric and not cells[role].dtype.is_numeric()
        ]
        if not undecided:
            return set()
        text = pl.concat([as_text(cells[role]).alias("") for role in undecided], rechunk=True)
        places = pl.int_range(len(text), eager=True) // len(cells)
        tally = (
            pl.DataFrame({"column": places, "text": without_marks(text, self.settings.no_reading)})
            .drop_nulls()
            .group_by("column")
            .agg(cells=pl.len(), numeric=pl.col("text").str.contains(_LIKE_A_NUMBER).any())
        )
        self._numeric |= {undecided[at] for at in tally.filter("numeric")["column"]}
        worded = {undecided[at] for at in tally.filter(~pl.col("numeric"), pl.col("cells") > 1)["column"]}
        for role in sorted(worded):
            name = quoted(role.removeprefix(FEATURE))
            self.source.warn(f"the column {name} holds words and is left out (see `ignore_columns`)")
        return worded

    @classmethod
    def observations(cls, records: pl.DataFrame) -> pl.DataFrame:
        """A row without any reading is kept, as one observation that has neither feature nor value."""
        roles = sorted(role for role in records.columns if role.startswith(FEATURE))
        names = pl.Series([role.removeprefix(FEATURE) for role in roles], dtype=pl.Categorical)
        cells = pl.concat([pl.Series(dtype=pl.Float64), *(records[role] for role in roles)], rechunk=False)
        filled = cells.is_not_null().arg_true()
        row_of = filled % len(records)
        keys = pl.DataFrame([records["id"], records["time"]]).rechunk()
        readings = keys[row_of].with_columns(
            feature=names.gather(filled // len(records)), value=cells.drop_nulls()
        )
        is_silent = np.bincount(row_of.to_numpy(), minlength=len(keys)) == 0
        return pl.concat([readings, keys.filter(is_silent)], how="diagonal")
