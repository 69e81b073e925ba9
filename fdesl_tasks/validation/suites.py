"""Finds and reads the suites that a stream's rows must meet."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

from great_expectations.core.suite_parameters import build_suite_parameters
from great_expectations.exceptions import GreatExpectationsError, SuiteParameterError
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.expectations.registry import list_registered_expectation_implementations

from fdesl_tasks.common.packages import shipped
from fdesl_tasks.config import Config
from fdesl_tasks.config.inputs import BUILT_IN
from fdesl_tasks.config.loading import read_yaml
from fdesl_tasks.errors import ConfigError
from fdesl_tasks.validation import expectations  # noqa: F401  (registers the custom types)

_SUFFIXES = (".yaml", ".yml", ".json")
_SQL_ONLY = {
    "unexpected_rows_expectation": "UnexpectedRowsExpectation",
    "UnexpectedRowsExpectation": "UnexpectedRowsExpectation",
    "expect_query_results_to_match_comparison": "ExpectQueryResultsToMatchComparison",
}


def own_suites(config: Config) -> Path:
    """The folder of the user's suites. Only the default one may be missing, or days would pass unchecked."""
    place = config.resolve(config.expectations)
    if config.expectations != Config.model_fields["expectations"].default and not Path(place).is_dir():
        raise ConfigError(
            f"The setting `expectations` names {place}, which is no folder on this machine. "
            "Put the suites there, or remove the setting."
        )
    return Path(place)


def load_expectations(folder: Path, stream: str, kind: str) -> list[Expectation]:
    """The suites `rows`, `KIND` and `streams/STREAM` or `STREAM`. One in `folder` replaces a shipped one."""
    names = ["rows", kind, f"streams/{stream}"]
    if stream.lower() not in {"rows", kind.lower(), *BUILT_IN}:
        names.append(stream)
    found = (_files(folder / name) or _files(shipped("expectations") / name) for name in names)
    return [expectation for files in found for file in files for expectation in _read_suite(file)]


def _files(stem: Path) -> list[Path]:
    """With any of the suffixes, and in any letter case."""
    wanted = {f"{stem.name}{suffix}".lower() for suffix in _SUFFIXES}
    return sorted(file for file in stem.parent.glob("*") if file.name.lower() in wanted)


def _read_suite(file: Path) -> list[Expectation]:
    suite = read_yaml(file)
    if not isinstance(suite, dict) or not isinstance(suite.get("expectations"), list):
        raise ConfigError(f"{file} must hold a list under the key `expectations`.")
    parameters = suite.get("suite_parameters") or {}
    if not isinstance(parameters, dict):
        raise ConfigError(f"{file}: `suite_parameters` must hold a value for each name.")
    entries = enumerate(suite["expectations"], 1)
    return [_build(entry, parameters, f"{file}, expectation {place}") for place, entry in entries]


def _build(entry: Any, parameters: dict[str, Any], where: str) -> Expectation:
    if not isinstance(entry, dict) or not isinstance(entry.get("type"), str):
        raise ConfigError(f"{where}: it needs a `type`, and its arguments under `kwargs`.")
    if entry["type"] in _SQL_ONLY:
        raise ConfigError(
            f"{where}: {_SQL_ONLY[entry['type']]} runs a SQL query, but the rows are "
            "checked in memory. Use a column expectation with a `row_condition` in its place."
        )
    types = list_registered_expectation_implementations()
    if entry["type"] not in types:
        close = get_close_matches(entry["type"], types, n=1)
        raise ConfigError(
            f"{where}: unknown type {entry['type']!r}." + (f" Did you mean {close[0]!r}?" if close else "")
        )
    try:
        kwargs, _ = build_suite_parameters(entry.get("kwargs") or {}, parameters)
        fields: dict[str, Any] = entry | {"kwargs": kwargs, "id": None}
        return ExpectationConfiguration(**fields).to_domain_obj()
    except SuiteParameterError as error:
        raise ConfigError(f"{where}: {error} Give it under the suite's `suite_parameters`.") from None
    except (GreatExpectationsError, AttributeError, TypeError, ValueError) as error:
        raise ConfigError(f"{where}: {' '.join(str(error).split())}") from None
