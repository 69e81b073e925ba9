from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.pairing import on_one_clock
from fdesl_tasks.features.repairs import repair
from fdesl_tasks.rows.tables import as_dense, as_sparse

START = datetime(2026, 3, 1, tzinfo=UTC)


def logged(feature, seconds, thing="a"):
    """Each reading is the second at which it was taken."""
    times = [START + timedelta(seconds=second) for second in seconds]
    return pl.DataFrame({"id": thing, "time": times, feature: pl.Series(list(seconds), dtype=pl.Float32)})


def paired(*tables):
    rows, _ = on_one_clock(pl.concat(tables, how="diagonal").sort("time", "id"), ["old"], ["new"])
    return rows.drop_nulls(["old", "new"])


@pytest.mark.parametrize(("old", "new"), [(60, 60), (2, 60), (60, 2)])
def test_each_new_reading_gets_the_nearest_old_one_at_any_two_paces(old, new):
    pairs = paired(logged("old", range(0, 1201, old)), logged("new", range(7, 1200, new)))
    assert pairs.height == len(range(7, 1200, new))
    assert (pairs["old"] - pairs["new"]).abs().max() <= old / 2


def test_nothing_is_paired_across_a_gap_or_between_ids():
    old = logged("old", [*range(0, 600, 60), *range(1800, 2400, 60)])
    pairs = paired(old, logged("new", range(7, 2400, 60)), logged("new", range(3, 2400, 60), "b"))
    assert (pairs["new"] - pairs["old"]).to_list() == [7] * 20


def test_a_cut_over_is_no_overlap():
    assert paired(logged("old", range(0, 600, 60)), logged("new", range(550, 1200, 60))).is_empty()


@pytest.mark.parametrize("form", [as_dense, as_sparse])
def test_ids_that_are_visited_on_different_days_share_their_new_feature(form):
    def replaced(second, *ids):
        start = START + timedelta(seconds=second)
        return SensorFault(
            feature="gas", kind="replaced", since=START.date(), basis="maintenance", start=start, ids=ids
        )

    rows = pl.concat([logged("gas", range(3), thing) for thing in "ab"])
    rows = as_dense(repair(form(rows), [replaced(1, "a"), replaced(2)]))
    assert rows["gas", "gas#2", "gas#3"].rows() == [
        *[(0, None, None), (None, 1, None), (None, None, 2)],
        *[(0, None, None), (1, None, None), (None, 2, None)],
    ]
