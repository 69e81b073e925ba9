"""Sparse rows, and rows in blocks, give what one plain table gives."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.faults import Conversion, SensorFault
from fdesl_tasks.features.profiling import Profiler, profile
from fdesl_tasks.features.repairs import apply_aliases, repair
from fdesl_tasks.kinds.pivoting import pivot, pivot_compactly
from fdesl_tasks.rows import tables
from fdesl_tasks.rows.files import read_sparse, write_table
from fdesl_tasks.rows.sparse import SparseRows
from fdesl_tasks.rows.tables import as_dense, as_sparse, cut, matrix, observed, stack, thinned, with_features
from fdesl_tasks.storage.local import LocalStore
from fdesl_tasks.training.stages import Labelled

START, DAY = datetime(2026, 3, 1, tzinfo=UTC), date(2026, 3, 1)
NAMES = ["^a.*$", "b", "places", "d"]


def rows(count=61, names=NAMES, seed=0):
    """Zeros are among the readings, and some rows have none."""
    rng = np.random.default_rng(seed)
    keys = {
        "id": [f"t{row}" for row in range(count)],
        "time": [START + timedelta(minutes=n) for n in range(count)],
    }
    values = np.where(
        rng.random((len(names), count)) < 0.3, rng.integers(3, size=(len(names), count)), np.nan
    )
    features = (pl.Series(n, v, pl.Float32, nan_to_null=True) for n, v in zip(names, values, strict=True))
    return pl.DataFrame(keys, {"id": pl.String, "time": pl.Datetime("us", "UTC")}).hstack(list(features))


FAULTS = [
    SensorFault(feature="b", kind="renamed", since=DAY, new_name="d"),
    SensorFault(feature="places", kind="stuck", since=DAY, value=1),
    SensorFault(
        feature="^a.*$",
        kind="jump",
        since=DAY,
        start=START + timedelta(minutes=20),
        conversion=Conversion(name="", scale=1.8, offset=32),
    ),
]
CHANGES = {
    "none": lambda table: table,
    "positions": lambda table: table[np.array([5, 2, 2, 60])],
    "no rows": lambda table: table[:0],
    "filter": lambda table: table.filter(np.arange(61) % 3 == 0),
    "features": lambda table: with_features(table, ["d", "absent", "b"]),
    "no features": lambda table: with_features(table, []),
    "stack": lambda table: stack([table, pl.DataFrame(), rows(7, ["z", "b"], 1)]),
    "aliases": lambda table: apply_aliases(table, {"d": "b", "places": "new", "absent": "b"}),
    "repair": lambda table: repair(table, FAULTS),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_both_forms_agree(change, tmp_path):
    wanted, found = change(rows()), change(as_sparse(rows()))
    assert isinstance(found, SparseRows)
    write_table(LocalStore(tmp_path), "part", found)
    found = read_sparse(LocalStore(tmp_path), "part")
    assert as_dense(found).equals(wanted)
    assert as_dense(found).schema == wanted.schema
    assert profile(found) == profile(wanted)
    np.testing.assert_array_equal(
        matrix(found, ["b", "absent", "^a.*$"]), matrix(wanted, ["b", "absent", "^a.*$"])
    )
    np.testing.assert_array_equal(observed(found, ["b", "absent"]), observed(wanted, ["b", "absent"]))


def test_the_sparse_pivot_gives_the_plain_ones_rows(monkeypatch):
    rng = np.random.default_rng(0)
    observations = pl.DataFrame(
        {
            "id": rng.choice(list("abcdefgh"), 400),
            "time": [START + timedelta(minutes=int(n)) for n in rng.integers(9, size=400)],
            "feature": [None if n > 90 else f"f{n // 2}" for n in rng.integers(100, size=400)],
            "value": pl.Series(rng.choice([0, 0.1, -7, np.nan], 400), nan_to_null=True),
        }
    )
    wanted = pivot(observations)
    monkeypatch.setattr(tables, "_FEWEST_CELLS", 0)
    monkeypatch.setattr(tables, "_MOST_FILLED", 1)
    found = pivot_compactly(observations)
    assert isinstance(found, SparseRows)
    assert_frame_equal(as_dense(found), wanted, check_exact=True)


@pytest.mark.parametrize("form", [as_dense, as_sparse])
@pytest.mark.parametrize("height", [1, 10, 61, 100])
def test_blocks_of_any_height_are_the_whole(form, height, monkeypatch):
    monkeypatch.setattr("fdesl_tasks.features.blocks._READINGS_AT_ONCE", 30)
    whole = rows().with_columns(pl.col("b") + 1e6)
    parts = list(cut([form(whole[:25]), form(whole[:0]), form(whole[25:])], height))
    assert [part.height for part in parts] == [len(part) for part in whole.iter_slices(height)]
    profiler, blocks = Profiler(NAMES), Blocks.of(*parts)
    for part in parts:
        profiler.add(part)
    assert profiler.profile() == profile(whole)
    assert as_dense(blocks.gather_every(7, ["d"])).equals(whole["id", "time", "d"].gather_every(7))
    found = {
        name: list(zip(times, values, strict=True)) for name, times, values in blocks.readings(NAMES[1:])
    }
    assert found == {name: whole["time", name].drop_nulls().rows() for name in NAMES[1:]}


def test_a_sample_of_sparse_rows_is_bounded_and_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(tables, "_MOST_CELLS", 600)
    table, labels = as_sparse(rows(1000)), np.array(["rare"] * 3 + ["usual"] * 997)
    assert thinned(table).height == 100
    kept = Labelled(table, labels).thinned()
    assert kept.rows.height <= 113
    assert kept.rows.keys.filter(kept.labels == "rare")["id"].to_list() == ["t0", "t1", "t2"]
