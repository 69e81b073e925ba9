import numpy as np
import polars as pl
import pytest

from fdesl_tasks.config.stream import Lifecycle
from fdesl_tasks.features.drift import drift, pool
from fdesl_tasks.features.profiling import profile

THRESHOLD = Lifecycle().drift_threshold


def rows(seed, count=500, mean=0.0, spread=1.0, rate=0.8):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((count, 6)) < rate, rng.normal(mean, spread, (count, 6)), np.nan)
    return pl.DataFrame(values.astype(np.float32)).with_columns(constant=pl.lit(0.1, pl.Float32))


@pytest.mark.parametrize("count", [3, 20, 500, 20_000])
def test_a_steady_stream_raises_no_alarm_whatever_its_size(count):
    reference = pool([profile(rows(0)), profile(rows(1))])
    assert max(drift(reference, profile(rows(seed, count))).size for seed in range(2, 40)) < THRESHOLD


@pytest.mark.parametrize("change", [{"mean": 0.8}, {"spread": 2.0}, {"rate": 0.45}])
def test_a_shift_in_level_spread_or_presence_is_drift(change):
    found = drift(profile(rows(0)), profile(rows(1, **change)))
    assert found.size > THRESHOLD
    assert "constant" not in found.features


def test_pooled_profiles_are_the_profile_of_all_rows():
    tables = rows(0, 100, mean=5), rows(1, 300)
    pooled, whole = pool([profile(table) for table in tables]), profile(pl.concat(tables))
    assert pooled.rows == whole.rows
    assert pooled.features["column_0"] == pytest.approx(whole.features["column_0"], rel=1e-4)
