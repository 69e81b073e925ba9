"""Reads a table with a column of labels, by the rules of a `table` stream."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import polars as pl

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.layouts import FEATURE, Layout, LayoutSet, feature_name, folded
from fdesl_tasks.ingest.quarantine import QuarantineFilter
from fdesl_tasks.ingest.source import InputFile, quoted
from fdesl_tasks.ingest.values.numbers import small_numbers
from fdesl_tasks.ingest.values.text import as_text, by_distinct, names
from fdesl_tasks.kinds.table.columns import SENSOR_NAMES
from fdesl_tasks.kinds.table.reader import TableReader

WORDS = "words:"
"""Starts the name of a record's column that holds words."""

_NAMES_AN_ID = re.compile(r"[\W_](?i:id)$|[a-z]I[dD]$")
_A_FRACTION = r"^\s*[-+]?\d*[.,]\d*[1-9]\d*\s*$"
_SMALLEST_DATE = 20_000
"""A spreadsheet's serial day in 1954. Times that start below it count steps or seconds."""


@dataclass(frozen=True)
class _LabelledLayouts(LayoutSet):
    label: str = ""

    def unrecognised(self, source: InputFile, names: Sequence[str], line: int | None = None) -> InputError:
        spelled = {folded(name): quoted(name.strip()) for name in names if name.strip()}
        close = get_close_matches(folded(self.label), spelled, n=1)
        advice = f"Did you mean {spelled[close[0]]}?" if close else "Name the column of labels with --label."
        listed = abbreviate(list(spelled.values()), 12) or "no names"
        return source.refusal(f"found no column {quoted(self.label)} among {listed}. {advice}", line)


class LabelledTableReader(TableReader):
    """Its records also have `label`, the columns of words, and `step` where the times are only counts."""

    def __init__(self, source: InputFile, label: str, categories: Sequence[str]) -> None:
        super().__init__(source)
        self._label, self._coded = label, {FEATURE + feature_name(name) for name in categories}
        self._found_words: dict[str, pl.Series] = {}
        self._counts_steps: bool | None = None
        self._is_id: dict[str, bool] = {}
        self.header: list[str] = []
        """The columns that are neither the id, the time nor the label."""

    def written(self, feature: str) -> str:
        """A feature's name as the file spells it."""
        return self._written.get(FEATURE + feature, feature).strip()

    def layouts(self) -> LayoutSet:
        usual, ignored = super().layouts(), set(map(folded, self.settings.ignore_columns))
        roles = {
            role: [name for name in known if folded(name) not in ignored]
            for role, known in usual.layouts[-1].may_have.items()
        }
        layout = Layout("labelled table", {"label": [self._label]}, roles)
        return replace(_LabelledLayouts(**vars(usual), label=self._label), layouts=[layout])

    def _features(self, names: Sequence[str]) -> dict[int, str]:
        self.header = [name.strip() for name in names if name.strip()]
        return super()._features(names)

    def parse(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.DataFrame:
        self._found_words = {role: cells[role] for role in cells.columns if role in self._coded}
        cells, own = self._with_id(cells.drop(*self._found_words), quarantine), {}
        if "time" in cells.columns and (steps := self._steps(cells["time"])) is not None:
            cells, own = cells.drop("time"), {"step": quarantine.require(steps, "time", "is not a number")}
        records = super().parse(cells.drop("label"), quarantine)
        for role, column in self._found_words.items():
            own[WORDS + role.removeprefix(FEATURE)] = as_text(by_distinct(column, names))
        return records.with_columns(label=as_text(by_distinct(cells["label"], names)), **own)

    def _with_id(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.DataFrame:
        """A column such as `sample_id` is the id, if there is no other. One with fractions is a sensor."""
        if "id" in cells.columns:
            return cells
        for role, name in self._written.items():
            if self._counts_as_id(name.strip(), cells.get_column(role, default=None)):
                self.source.warn(f"{quoted(name.strip())} is taken for the id (see `columns.id`)")
                self.source.columns["id"] = name.strip()
                quarantine.add(cells[role].alias("id"))
                return cells.rename({role: "id"})
        return cells

    def _counts_as_id(self, name: str, cells: pl.Series | None) -> bool:
        if cells is None or not _NAMES_AN_ID.search(name) or folded(name) in SENSOR_NAMES:
            return False
        if name not in self._is_id:  # the first chunk decides for the whole file
            self._is_id[name] = not as_text(cells).str.contains(_A_FRACTION).any()
        return self._is_id[name]

    def _ids(self, cells: pl.DataFrame, quarantine: QuarantineFilter, *, is_long: bool) -> pl.Series:
        if "id" in cells.columns:
            return super()._ids(cells, quarantine, is_long=is_long)
        return pl.repeat(None, len(cells), dtype=pl.Categorical, eager=True)

    def _steps(self, times: pl.Series) -> pl.Series | None:
        if self._counts_steps is False or times.dtype.is_temporal():
            return None
        steps = small_numbers(as_text(times))
        if self._counts_steps is None:
            known = steps.drop_nulls()
            self._counts_steps = 2 * len(known) > len(steps) and (known < _SMALLEST_DATE).any()
        return steps if self._counts_steps else None

    def _leave_out(self, cells: pl.DataFrame, role: str, quarantine: QuarantineFilter, content: str) -> None:
        if content == "words" and 2 * quarantine.is_empty(role).sum() < len(cells):
            self._found_words[role] = cells[role]
        else:
            super()._leave_out(cells, role, quarantine, content)
