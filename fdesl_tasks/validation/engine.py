"""Runs a suite on a table of rows."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
import polars as pl
from great_expectations.core import ExpectationSuiteValidationResult
from great_expectations.core.batch_definition import BatchDefinition
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.execution_engine import pandas_execution_engine
from great_expectations.expectations.expectation import Expectation

from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.rows.sparse import KEY
from fdesl_tasks.rows.tables import as_dense
from fdesl_tasks.storage.records import Record
from fdesl_tasks.validation.metrics import BLOCKS

_OF_THE_HEADER = ("expect_table_column", "expect_column_to_exist")
_NAMING_COLUMNS = {"column", "column_A", "column_B", "column_list", "row_condition"}


class StoredResult(Record):
    """A suite's result, in the form that Great Expectations writes and reads."""

    result: dict[str, Any]


def run_suite(
    name: str, expectations: Sequence[Expectation], rows: Blocks
) -> ExpectationSuiteValidationResult:
    """Only the columns that an expectation names are loaded. fdesl's own metrics go through the blocks."""
    frame = _frame(rows, {column for each in expectations for column in _columns_read(each, rows.columns)})
    frame.attrs[BLOCKS] = lambda: rows  # pandas copies its attributes, but not a function
    batch = _whole_frame().get_batch({"dataframe": frame})
    return batch.validate(gx.ExpectationSuite(name, list(expectations)), result_format="BASIC")


def _columns_read(expectation: Expectation, columns: Sequence[str]) -> Collection[str]:
    package = type(expectation).__module__.partition(".")[0]
    if package == "fdesl_tasks" or expectation.expectation_type.startswith(_OF_THE_HEADER):
        return ()
    if package != "great_expectations":  # a plugin's type may read anything
        return columns
    fields = expectation.dict(include=_NAMING_COLUMNS)
    condition = fields.pop("row_condition", None)
    named = {name for field in fields.values() for name in ([field] if isinstance(field, str) else field)}
    written = f"{condition} {expectation.row_condition!r}" if condition else ""  # type: ignore[attr-defined]
    return [name for name in columns if name in named or name in written or repr(name)[1:-1] in written]


def _frame(rows: Blocks, loaded: Collection[str]) -> pd.DataFrame:
    """It has the day's shape and names, but the columns that are not loaded are empty and take no memory."""
    empty = pd.arrays.SparseArray(np.broadcast_to(np.float32(np.nan), rows.height))
    columns: dict[str, Any] = dict.fromkeys(rows.columns, empty)
    if loaded:
        features = [name for name in rows.columns if name in loaded and name not in KEY]
        blocks = map(as_dense, rows.only(features))
        table = pl.concat(block.drop(name for name in KEY if name not in loaded) for block in blocks)
        for column in table:
            columns[column.name] = column.to_numpy() if column.dtype.is_float() else column.to_pandas()
    return pd.DataFrame(columns, copy=False)


@cache
def _whole_frame() -> BatchDefinition[Any]:
    # It would hash every cell to name the batch, which costs more than the checks. Files have their hashes.
    pandas_execution_engine.HASH_THRESHOLD = 0
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("fdesl").add_dataframe_asset("rows")
    return asset.add_batch_definition_whole_dataframe("day")
