import io

import polars as pl
import pytest

from fdesl_tasks.errors import InputError
from fdesl_tasks.kinds.table.wide import read_wide
from tests.ingest.landing import at, landed

ROWS = pl.DataFrame(
    {"id": ["007", "007", "NA"], "note": ["x"] * 3, "Dock:1": [1.5, 1.5, None], "dock:1": [2, 2, None]}
)


def wide(content, features):
    with landed(content) as (file,):
        return read_wide(file, features)


@pytest.mark.parametrize("write", ["write_csv", "write_parquet"])
def test_every_row_is_kept_in_order_with_the_features_asked_for(write):
    getattr(ROWS, write)(buffer := io.BytesIO())
    rows = wide(buffer.getvalue(), ["dock:1", "absent", "Dock:1"])
    assert rows.equals(ROWS.select("id", pl.col("dock:1", "Dock:1").cast(pl.Float32)))
    assert rows.dtypes == [pl.String, pl.Float32, pl.Float32]


def test_json_lines_may_leave_features_out():
    rows = wide('{"a": 1, "A": 3}\n{}\n{"b": 2}\n', ["a", "A", "b"])
    assert rows.rows() == [(1, 3, None), (None, None, None), (None, None, 2)]


def test_typed_times_pass_through():
    pl.DataFrame({"time": [at(14)], "a": [1]}).write_parquet(buffer := io.BytesIO())
    assert wide(buffer.getvalue(), ["a"]).rows() == [(at(14), 1)]


def test_without_ids_a_row_of_empty_cells_is_still_a_row():
    assert wide("Flow Rate\tb\n1\t2\n\t\n\n3\t4\n", ["flow_rate"])["flow_rate"].to_list() == [1, None, 3]


def test_a_word_is_no_reading_as_at_night_but_a_column_of_words_is_an_error():
    assert wide("id,a\nx,1 V\ny,Bad\n", ["a"]).rows() == [("x", 1), ("y", None)]
    with pytest.raises(InputError, match="line 2: 'a' is not a number: 'loud'"):
        wide("id,a\nx,loud\n", ["a"])


def test_features_may_be_named_by_numbers():
    assert wide("0,1\n5,6\n", ["0", "1"]).rows() == [(5, 6)]


@pytest.mark.parametrize(
    ("row", "cause"), [("y,1.2.3", "'a' is not a number: '1.2.3'"), ("y,1,2", "has 3 fields")]
)
def test_a_bad_row_is_an_error_with_its_line(row, cause):
    with pytest.raises(InputError, match=f"in.csv, line 3: {cause}"):
        wide(f"id,a\nx,1\n{row}\n", ["a"])
