"""The second job: which features came and went? The results of this suite drive the verdict."""

from datetime import date

from great_expectations.core import ExpectationValidationResult

from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.lifecycle import Comparison, FeatureState, Finding
from fdesl_tasks.validation.engine import StoredResult, run_suite
from fdesl_tasks.validation.expectations import ExpectFewNewFeatures, ExpectFewSilentFeatures


def compare_features(
    rows: Blocks, day: date, state: FeatureState, share: float, stream: str
) -> tuple[Comparison, StoredResult]:
    """On a first day the features are compared with themselves."""
    rates = rows.profile.rates
    known, old = state.known or dict(rates), state.old or dict(rates)
    suite = [
        ExpectFewNewFeatures(
            known=old,
            share=share,
            description=f"New features bring under {share:.0%} of the readings.",
            meta={"finding": "arrived"},
        ),
        ExpectFewSilentFeatures(
            known=known,
            share=share,
            description=f"Silent features brought under {share:.0%} of the readings.",
            meta={"finding": "silent"},
        ),
    ]
    if state.open_window and old != known:
        suite.append(
            ExpectFewSilentFeatures(
                known=old,
                share=share,
                description="The open window's old features are still there.",
                meta={"finding": "retired"},
            )
        )
    outcome = run_suite(f"{stream}.features", suite, rows)
    results = {(result.expectation.meta or {})["finding"]: result for result in outcome.results}
    comparison = Comparison(
        day=day,
        rates=rates,
        rows=rows.height,
        arrived=_finding(results["arrived"]),
        silent=_finding(results["silent"]),
        retired=_finding(results.get("retired", results["silent"])),
    )
    return comparison, StoredResult(result=outcome.to_json_dict())


def _finding(result: ExpectationValidationResult) -> Finding:
    if not result.result:
        raise RuntimeError(f"Great Expectations could not compare the features: {result.exception_info}")
    found = result.result
    return Finding(tuple(found["details"]["features"]), found["observed_value"], real=not result.success)
