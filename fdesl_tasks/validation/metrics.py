"""Metrics over all features at once, which keep a suite's size and cost apart from their number."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from great_expectations.core.metric_domain_types import MetricDomainTypes
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.metrics.metric_provider import metric_value
from great_expectations.expectations.metrics.table_metric_provider import TableMetricProvider
from numpy.typing import NDArray

from fdesl_tasks.features.changes import arrivals
from fdesl_tasks.tables import KEY

Kwargs = dict[str, Any]


def _rows(call: Kwargs) -> pd.DataFrame:
    engine, domain = call["execution_engine"], call["metric_domain_kwargs"]
    rows: pd.DataFrame = engine.get_compute_domain(domain, domain_type=MetricDomainTypes.TABLE)[0]
    return rows


def _features(rows: pd.DataFrame) -> Iterator[tuple[str, NDArray[np.float32]]]:
    return ((str(name), column.to_numpy()) for name, column in rows.items() if name not in KEY)


class FeatureRates(TableMetricProvider):
    """For each feature with a reading, the share of rows in which it has one."""

    metric_name = "table.feature_rates"

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(cls, **call: Any) -> Kwargs:
        rows = _rows(call)
        counts = {name: len(rows) - np.count_nonzero(np.isnan(values)) for name, values in _features(rows)}
        return {name: int(count) / len(rows) for name, count in counts.items() if count}


class Arrivals(TableMetricProvider):
    """The features that are new against `known`, and the rows in which they are read beside others."""

    metric_name = "table.arrivals"
    value_keys = ("known",)

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(cls, **call: Any) -> Kwargs:
        rows = _rows(call)
        observed = {name: ~np.isnan(values) for name, values in _features(rows)}
        rates = {name: np.count_nonzero(mask) / len(rows) for name, mask in observed.items() if mask.any()}
        change = arrivals(call["metric_value_kwargs"]["known"], rates)
        new, sides = set(change.features), np.zeros((2, len(rows)), bool)
        for name, mask in observed.items():
            sides[int(name in new)] |= mask
        paired = int(sides.all(axis=0).sum())
        return {"share": float(change.share), "features": list(change.features), "paired_rows": paired}


class ReadingsOutside(TableMetricProvider):
    """The number of readings, and for each feature how many are infinite or out of range."""

    metric_name = "table.readings_outside"
    value_keys = ("min_value", "max_value")

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(cls, **call: Any) -> Kwargs:
        largest = float(np.finfo(np.float32).max)
        low, high = (call["metric_value_kwargs"].get(bound) for bound in ("min_value", "max_value"))
        low, high = -largest if low is None else low, largest if high is None else high
        readings, outside = 0, {}
        for name, values in _features(_rows(call)):
            readings += values.size - int(np.count_nonzero(np.isnan(values)))
            if count := int(np.count_nonzero((values < low) | (values > high))):
                outside[name] = count
        return {"readings": readings, "outside": outside}


class BadKeys(TableMetricProvider):
    """The number of rows whose id or time is missing, or whose pair of them repeats."""

    metric_name = "table.bad_keys"

    @metric_value(engine=PandasExecutionEngine)
    def _pandas(cls, **call: Any) -> int:
        keys = _rows(call)[list(KEY)]
        return int((keys.isna().any(axis=1) | keys.duplicated()).sum())
