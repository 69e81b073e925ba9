"""Columns that only number the rows: a logger's counter, a saved index, or the steps of a time axis.

Such a column is left out only if its name says so too, or a sensor that happens to rise evenly would come
and go with the days.
"""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.ingest.layouts import folded, split_unit

FEW_ROWS = 10
"""So few readings can rise by one in a row by chance."""
JUDGED_ROWS = 1000

_SURELY = re.compile(
    r"(entry|record|rec|row|seq|sequence)(id|no|nr|num|number|index|idx)|seq|unnamed\d+|indexlevel\d+"
)
_PERHAPS = re.compile(
    r"\d?|[inxt]|c0|column1|var1|level0|xvalue|row|record|entry|line|sample|scan|step|sequence|zeile|fcnt"
    r"|.*(id|no|nr|num|number|nummer|index|idx)|(frame|packet|msg|message|sample|scan|loop|row)(count|counter|cnt)"
    r"|elapsed.*|(rel|relative)time|time(s|ms|sec)|seconds|millis"
)


def is_surely_a_counter(column: str) -> bool:
    return bool(_SURELY.fullmatch(folded(column)))


def may_be_a_counter(column: str) -> bool:
    return bool(_PERHAPS.fullmatch(folded(split_unit(column)[0])))


def counts_rows(values: pl.Series, ids: pl.Series) -> bool:
    """Whether nearly all steps are alike: down the file, within each id, or once a shuffle is undone."""
    numbers = values.head(JUDGED_ROWS).to_numpy()
    codes = ids.head(JUDGED_ROWS).to_physical().fill_null(0).to_numpy()
    order = np.argsort(codes, kind="stable")
    within = np.diff(numbers[order])[np.diff(codes[order]) == 0]
    is_shuffled = len(numbers) >= FEW_ROWS and (np.diff(np.sort(numbers)) == 1).all()
    return bool(is_shuffled or _are_alike(np.diff(numbers)) or _are_alike(within))


def _are_alike(steps: NDArray[np.float64]) -> bool:
    if len(steps) < 3 or not (usual := np.median(steps)):
        return False
    return bool(np.isclose(steps, usual, rtol=0.01, atol=0).mean() >= 0.7)


def rises_by_one(values: NDArray[np.float64], starts: NDArray[np.intp]) -> bool:
    """Whether it does so through all the first rows of some file, or falls so."""
    lengths = np.diff(starts, append=len(values))
    firsts = starts[lengths >= FEW_ROWS]
    steps = np.diff(values[firsts[:, None] + np.arange(FEW_ROWS)])
    return bool((np.abs(steps.sum(axis=1)) == FEW_ROWS - 1)[(np.abs(steps) == 1).all(axis=1)].any())
