import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fdesl_tasks.kinds import pivoting
from tests.ingest.landing import DAY, RFID_HEADER, at, bound, read


def rows(kind, content, **settings):
    observations = read(kind, content, **settings).observations
    return bound(kind, **settings).build_rows(observations, DAY, [], {}).table


def test_a_row_is_a_tag_in_a_window_with_its_mean_rssi():
    lines = ["14:01:00Z,d,1,-70,AA", "14:00:59Z,d,1,-50,BB", "14:00:00Z,d,1,-55,BB", "14:00:30Z,d,2,-60,AA"]
    table = rows("rfid", RFID_HEADER + "".join(f"2026-03-01T{line}\n" for line in lines))
    assert table.columns == ["id", "time", "d:1", "d:2"]
    assert table.dtypes == [pl.String, pl.Datetime("us", "UTC"), pl.Float32, pl.Float32]
    assert table.rows() == [
        ("AA", at(14), None, -60),
        ("BB", at(14), -52.5, None),
        ("AA", at(14, 1), -70, None),
    ]


def test_windows_count_from_the_start_of_the_local_day():
    table = rows(
        "rfid", RFID_HEADER + "2026-03-01 10:10,d,1,-50,AA\n", timezone="Asia/Kolkata", window_seconds=3600
    )
    assert table["time"].to_list() == [at(4, 30)]


def test_a_table_row_without_readings_is_still_a_row():
    assert rows("table", "id,a,silent\ny,,\nx,2,\n").rows() == [("x", at(), 2), ("y", at(), None)]
    assert rows("table", "id,a\ny,\n").rows() == [("y", at())]


@pytest.mark.parametrize("cells_at_once", [1, 500, 10**6])
def test_the_pivot_agrees_with_that_of_polars(cells_at_once, monkeypatch):
    monkeypatch.setattr(pivoting, "_CELLS_AT_ONCE", cells_at_once)
    rng = np.random.default_rng(0)
    observations = pl.DataFrame(
        {
            "id": rng.integers(0, 30, 2000).astype(str),
            "time": [at(hour) for hour in rng.integers(0, 5, 2000)],
            "feature": rng.integers(0, 12, 2000).astype(str),
            "value": rng.normal(size=2000),
        }
    )
    expected = observations.pivot(
        "feature", index=["id", "time"], aggregate_function="mean", sort_columns=True
    )
    assert_frame_equal(
        pivoting.pivot(observations), expected.sort("time", "id").cast({pl.Float64: pl.Float32})
    )


@pytest.mark.parametrize("kind", ["rfid", "table", "reviews", "documents"])
def test_every_kind_copes_with_an_empty_day_and_has_a_recipe(kind):
    assert rows(kind, "").select("id", "time").is_empty()
    assert json.loads(json.dumps(bound(kind).row_recipe({})))["kind"] == kind
    assert bound(kind).history_days == (29 if kind == "reviews" else 0)
