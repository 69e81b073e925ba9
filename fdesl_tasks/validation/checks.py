"""The first job: are the day's rows fit to use?"""

from dataclasses import dataclass
from pathlib import Path

from great_expectations.core import ExpectationValidationResult
from great_expectations.expectations.metadata_types import FailureSeverity

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.validation.engine import StoredResult, run_suite
from fdesl_tasks.validation.suites import load_expectations


@dataclass(frozen=True)
class Checked:
    stored: StoredResult
    failures: tuple[str, ...]
    """Critical expectations that were not met, in words."""
    warnings: tuple[str, ...]


def check_rows(rows: Blocks, folder: Path, stream: str, kind: str) -> Checked:
    outcome = run_suite(f"{stream}.rows", load_expectations(folder, stream, kind), rows)
    unmet = [(_is_critical(result), _words(result)) for result in outcome.results if not result.success]
    return Checked(
        StoredResult(result=outcome.to_json_dict()),
        failures=tuple(words for critical, words in unmet if critical),
        warnings=tuple(words for critical, words in unmet if not critical),
    )


def _is_critical(result: ExpectationValidationResult) -> bool:
    return result.expectation.severity == FailureSeverity.CRITICAL


def _words(result: ExpectationValidationResult) -> str:
    expectation, found = result.expectation, result.result
    subject = expectation.expectation_type
    if column := getattr(expectation, "column", None):
        subject += f" on {column}"
    if not found:
        problems = [info for info in (result.exception_info or {}).values() if isinstance(info, dict)]
        messages = [
            info["exception_message"]
            for info in (*problems, result.exception_info or {})
            if "exception_message" in info
        ]
        evidence = f"it could not run: {abbreviate([str(message) for message in messages], 1)}"
    elif "unexpected_count" in found:
        examples = abbreviate([str(value) for value in found.get("partial_unexpected_list", [])[:3]])
        evidence = f"{found['unexpected_count']:,} unexpected, such as {examples}"
    else:
        evidence = f"found {found.get('observed_value')}"
        if features := found.get("details", {}).get("features"):
            evidence += f", in {abbreviate(features)}"
    return f"{subject} failed: {evidence}. {expectation.description or ''}".strip()
