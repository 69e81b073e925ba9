"""Metrics over all features at once, which keep a suite's size and cost apart from their number.

They read the day's profile, or its rows one block at a time, and never the frame that the suite runs on.
"""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.metrics.metric_provider import metric_value
from great_expectations.expectations.metrics.table_metric_provider import TableMetricProvider

from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.changes import arrivals
from fdesl_tasks.rows.tables import feature_names, keys_of, readings_of

Kwargs = dict[str, Any]

BLOCKS = "blocks"
"""The frame's attribute that leads to the rows."""


def _rows(call: Kwargs) -> Blocks:
    engine, domain = call["execution_engine"], call["metric_domain_kwargs"]
    rows: Blocks = engine.get_compute_domain(domain, domain_type=MetricDomainTypes.TABLE)[0].attrs[BLOCKS]()
    return rows


class FeatureRates(TableMetricProvider):
    """For each feature with a reading, the share of rows in which it has one."""

    metric_name = "table.feature_rates"

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(cls, **call: Any) -> Kwargs:
        return _rows(call).profile.rates


class Arrivals(TableMetricProvider):
    """The features that are new against `known`, and their share of the readings."""

    metric_name = "table.arrivals"
    value_keys = ("known",)

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(cls, **call: Any) -> Kwargs:
        change = arrivals(call["metric_value_kwargs"]["known"], _rows(call).profile.rates)
        return {"share": float(change.share), "features": list(change.features)}


class ReadingsOutside(TableMetricProvider):
    """The number of readings, and for each feature how many are infinite or out of range."""

    metric_name = "table.readings_outside"
    value_keys = ("min_value", "max_value")

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(cls, **call: Any) -> Kwargs:
        largest = float(np.finfo(np.float32).max)
        low, high = (call["metric_value_kwargs"].get(bound) for bound in ("min_value", "max_value"))
        low, high = -largest if low is None else low, largest if high is None else high
        readings, outside = 0, Counter[str]()
        for block in _rows(call):
            for name in feature_names(block):
                _, values = readings_of(block, name)
                readings += values.size
                outside[name] += int(np.count_nonzero((values < low) | (values > high)))
        return {"readings": readings, "outside": dict(+outside)}


class BadKeys(TableMetricProvider):
    """The number of rows whose id or time is missing, or whose pair of them repeats."""

    metric_name = "table.bad_keys"

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(cls, **call: Any) -> int:
        bad, last = 0, list[pl.DataFrame]()
        for block in _rows(call).only([]):  # rows are in order of their keys, so twins are neighbours
            keys = pl.concat([*last, keys_of(block)])
            is_bad = pl.any_horizontal(pl.all().is_null()) | ~pl.struct(pl.all()).is_first_distinct()
            bad += int(keys.select(is_bad).to_series()[keys.height - block.height :].sum())
            last = [keys.tail(1)]
        return bad
