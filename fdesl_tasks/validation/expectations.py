"""The custom expectations. Importing this module registers them under their snake-case names."""

from typing import Any, ClassVar

from great_expectations.expectations.expectation import BatchExpectation

from fdesl_tasks.features.changes import silences
from fdesl_tasks.validation import metrics as measures

Result = dict[str, Any]
Keys = tuple[str, ...]

_WORST_SHOWN = 20


class ExpectReadingsToBeBetween(BatchExpectation):
    """There are readings, and at least `mostly` of them, over all features, are finite and in range."""

    min_value: float | None = None
    max_value: float | None = None
    mostly: float = 1.0

    metric_dependencies: ClassVar[Keys] = (measures.ReadingsOutside.metric_name,)
    success_keys: ClassVar[Keys] = ("min_value", "max_value", "mostly")

    def _validate(self, metrics: Result, *_: Any, **__: Any) -> Result:
        found = metrics[measures.ReadingsOutside.metric_name]
        readings, outside = found["readings"], sum(found["outside"].values())
        worst = sorted(found["outside"], key=found["outside"].get, reverse=True)[:_WORST_SHOWN]
        return {
            "success": readings > 0 and (readings - outside) / readings >= self.mostly,
            "result": {
                "observed_value": f"{outside:,} of {readings:,} readings are out of range",
                "details": {"features": worst},
            },
        }


class ExpectRowsToHaveUniqueKeys(BatchExpectation):
    """`(id, time)` is whole and unique."""

    metric_dependencies: ClassVar[Keys] = (measures.BadKeys.metric_name,)

    def _validate(self, metrics: Result, *_: Any, **__: Any) -> Result:
        bad = metrics[measures.BadKeys.metric_name]
        return {"success": bad == 0, "result": {"observed_value": f"{bad:,} rows lack a key of their own"}}


class ExpectFewNewFeatures(BatchExpectation):
    """Features that are new against the `known` rates bring less than `share` of the readings."""

    known: dict[str, float]
    share: float

    metric_dependencies: ClassVar[Keys] = (measures.Arrivals.metric_name,)
    success_keys: ClassVar[Keys] = ("known", "share")

    def _validate(self, metrics: Result, *_: Any, **__: Any) -> Result:
        found = dict(metrics[measures.Arrivals.metric_name])
        share = found.pop("share")
        return {"success": share < self.share, "result": {"observed_value": share, "details": found}}


class ExpectFewSilentFeatures(BatchExpectation):
    """Those of the `known` features that are silent used to bring less than `share` of the readings."""

    known: dict[str, float]
    share: float

    metric_dependencies: ClassVar[Keys] = (measures.FeatureRates.metric_name, "table.row_count")
    success_keys: ClassVar[Keys] = ("known", "share")

    def _validate(self, metrics: Result, *_: Any, **__: Any) -> Result:
        silent = silences(self.known, metrics[measures.FeatureRates.metric_name], metrics["table.row_count"])
        return {
            "success": silent.share < self.share,
            "result": {"observed_value": silent.share, "details": {"features": list(silent.features)}},
        }
