from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from fdesl_tasks.rows.sampling import Sampler, in_runs


def read_in_turn(ids, steps):
    """In time order, with each id about every ten seconds."""
    step, own = np.divmod(np.arange(ids * steps), ids)
    micros = (1e7 * step + np.random.default_rng(0).uniform(0, 1e6, len(step))).astype(int)
    table = pl.DataFrame({"id": own.astype(str), "step": step, "micros": micros}).sort("micros")
    return table.with_columns(time=datetime(2026, 3, 1, tzinfo=UTC) + pl.duration(microseconds="micros"))


def following(sample):
    """The share of the rows whose id's row before is there too."""
    return sample.select((pl.col("step").diff().over("id") == 1).fill_null(False).mean()).item()


@pytest.mark.parametrize(("ids", "steps"), [(1, 40_000), (20, 2000), (400, 100)])
@pytest.mark.parametrize("blocks", [1, 10])
def test_a_sample_keeps_each_rows_neighbours_and_spreads_over_the_day(ids, steps, blocks):
    rows, sampler = read_in_turn(ids, steps), Sampler(4000, ids * steps)
    sample = pl.concat(block[sampler.positions(block)] for block in rows.iter_slices(rows.height // blocks))
    assert sample.height == 4000
    assert sample["time"].is_sorted()
    assert following(sample) > 0.9
    assert sample["step"].mean() == pytest.approx(steps / 2, rel=0.25)


def test_rows_that_are_taken_singly_have_neighbours_only_by_chance():
    rows = read_in_turn(20, 2000)
    assert following(rows[Sampler(4000, rows.height, singly=True).positions(rows)]) < 0.15


@pytest.mark.parametrize("has_times", [True, False])
def test_ids_that_are_seen_once_are_drawn_at_random(has_times):
    rows = read_in_turn(10_000, 1)
    rows = rows if has_times else rows.with_columns(time=pl.lit(None, rows["time"].dtype))
    assert np.bincount(in_runs(rows, 2000, 2000) // 1000) == pytest.approx([200] * 10, abs=45)


def test_a_short_event_keeps_its_share():
    rows = read_in_turn(20, 2000)
    labels = rows.select((pl.col("id") == "3") & pl.col("step").is_between(500, 549)).to_series()
    assert labels.gather(in_runs(rows, 4000, 4000, labels)).sum() == 5
