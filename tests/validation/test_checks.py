import json
from datetime import UTC, datetime

import great_expectations as gx
import numpy as np
import polars as pl
import pytest

from fdesl_tasks.common.packages import shipped
from fdesl_tasks.errors import ConfigError
from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.rows.tables import as_dense, as_sparse, cut
from fdesl_tasks.validation.checks import check_rows

RANGE = "expectations:\n- type: expect_column_values_to_be_between\n  kwargs: {column: f0, max_value: -80}\n"


def rows(features=3, count=200, value=-60.0):
    keys = {"id": [f"{row:024X}" for row in range(count)], "time": [datetime(2026, 3, 1, tzinfo=UTC)] * count}
    table = keys | {f"f{n}": np.full(count, value, np.float32) for n in range(features)}
    return pl.DataFrame(table, schema_overrides={"id": pl.String, "time": pl.Datetime("us", "UTC")})


@pytest.fixture
def check(tmp_path):
    def check(table, kind="rfid", **suites):
        for name, text in suites.items():
            file = tmp_path / ("streams/dock.yaml" if name == "dock" else f"{name}.yaml")
            file.parent.mkdir(exist_ok=True)
            file.write_text(text)
        return check_rows(Blocks.of(table), tmp_path, "dock", kind)

    return check


def test_the_suite_does_not_grow_with_the_features(check):
    narrow, wide = check(rows(2)), check(rows(500))
    assert not narrow.failures
    assert not wide.failures
    assert len(wide.stored.result["results"]) == len(narrow.stored.result["results"])


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (rows(count=0), "at least one row"),
        (rows(value=np.nan), "0 of 0 readings"),
        (rows(value=np.inf), "finite"),
        (rows(value=-5400), "600 of 600 readings are out of range, in f0, f1, f2"),
        (pl.concat([rows(), rows(count=2)]), "2 rows lack a key"),
    ],
)
def test_unfit_rows_fail_with_the_reason(check, table, words):
    assert words in " ".join(check(table).failures)


def test_a_streams_suite_adds_to_the_shipped_ones(check):
    [failure] = check(rows(), dock=RANGE).failures
    assert failure.startswith(
        "expect_column_values_to_be_between on f0 failed: 200 unexpected, such as -60.0"
    )


def test_a_suite_replaces_its_shipped_namesake(check):
    assert check(rows(value=200)).failures
    assert not check(rows(value=200), rfid="expectations: []").failures


def test_a_warning_rejects_nothing(check):
    checked = check(rows(), dock=(shipped("expectations") / "streams/dock.yaml.example").read_text())
    assert not checked.failures
    assert "at least 500 rows" in checked.warnings[0]


def test_an_expectation_on_an_absent_column_says_so(check):
    [failure] = check(rows(), dock=RANGE.replace("f0", "f9")).failures
    assert "could not run" in failure
    assert "f9" in failure


def test_a_suite_saved_by_great_expectations_is_read(check):
    import great_expectations as gx

    suite = gx.ExpectationSuite("mine", [gx.expectations.ExpectTableRowCountToEqual(value=1)])
    assert "found 200" in check(rows(), dock=json.dumps(suite.to_json_dict())).failures[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RANGE.replace("between", "betwen"), "Did you mean 'expect_column_values_to_be_between'"),
        (RANGE.replace("max_value", "maximum"), "maximum"),
        ("- type: x", "under the key `expectations`"),
    ],
)
def test_a_faulty_suite_is_named(check, text, message):
    with pytest.raises(ConfigError, match=r"dock\.yaml") as error:
        check(rows(), dock=text)
    assert message in str(error.value)


def test_a_saved_suite_may_have_parameters(check):
    suite = gx.ExpectationSuite(
        "dock",
        [gx.expectations.ExpectTableRowCountToBeBetween(min_value={"$PARAMETER": "least * 2"})],
        suite_parameters={"least": 75},
    ).to_json_dict()
    assert not check(rows(count=150), dock=json.dumps(suite)).failures
    assert "found 149" in check(rows(count=149), dock=json.dumps(suite)).failures[0]
    with pytest.raises(ConfigError, match=r"least.*`suite_parameters`"):
        check(rows(), dock=json.dumps(suite | {"suite_parameters": {}}))


def test_an_expectation_that_needs_sql_is_refused_with_the_reason(check):
    query = gx.expectations.UnexpectedRowsExpectation(unexpected_rows_query="SELECT * FROM {batch}")
    with pytest.raises(ConfigError, match="UnexpectedRowsExpectation runs a SQL query"):
        check(rows(), dock=json.dumps(gx.ExpectationSuite("dock", [query]).to_json_dict()))


ON_THE_WHOLE_DAY = """expectations:
- {type: expect_column_mean_to_be_between, kwargs: {column: f0, max_value: -90}}
- {type: expect_column_unique_value_count_to_be_between, kwargs: {column: id, max_value: 3}}
- {type: expect_table_column_count_to_equal, kwargs: {value: 1}}
- {type: expect_table_row_count_to_equal, kwargs: {value: 1}}
- {type: expect_column_to_exist, kwargs: {column: f2}}
- {type: expect_column_pair_values_to_be_equal, kwargs: {column_A: f0, column_B: f1}}
- {type: expect_readings_to_be_between, kwargs: {min_value: -70}}
- type: expect_table_row_count_to_equal
  kwargs: {value: 2, row_condition: "`gate:1` < -70", condition_parser: pandas}
"""


@pytest.mark.parametrize("form", [as_dense, as_sparse])
def test_a_suite_judges_the_whole_day_however_it_is_held(tmp_path, form):
    (tmp_path / "rfid.yaml").write_text(ON_THE_WHOLE_DAY)
    day = pl.concat([rows(count=30), rows(count=40, value=-80.0)[29:]])
    day = day.with_columns(pl.lit(-60, pl.Float32).alias("f1"), pl.col("f2").alias("gate:1"))
    found = check_rows(Blocks.of(*cut([form(day)], 10)), tmp_path, "dock", "rfid").failures
    evidence = ["1 rows lack", "found -65.36", "found 40.", "found 6.", "found 41.", "11 unexpected"]
    evidence += ["33 of 164 readings", "found 11."]
    assert len(found) == len(evidence)
    assert [words for words in evidence if words not in " ".join(found)] == []


@pytest.mark.parametrize("name", ["dock.yaml", "streams/Dock.YAML", "streams/dock.yml"])
def test_no_suite_of_the_stream_is_passed_over(check, tmp_path, name):
    assert not check(rows(), dock="expectations: []").failures
    (tmp_path / name).write_text(RANGE)
    assert len(check(rows()).failures) == 1


@pytest.mark.parametrize("folder", ["checks", "s3://acme-ml/checks"])
def test_no_day_passes_while_the_named_folder_of_suites_is_missing(site, folder):
    site.configure({"expectations": folder})
    site.land(1)
    with pytest.raises(ConfigError, match="checks, which is no folder"):
        site.run(1)
