import numpy as np
import polars as pl
import pytest

from fdesl_tasks.monitoring.digests import MOST_FEATURES, sample_of
from fdesl_tasks.monitoring.timeline import bands


def bands_of(days):
    kept = [sample_of(rates) for rates in days]
    return bands(
        pl.DataFrame({"features": [list(r) for r in kept], "rates": [list(r.values()) for r in kept]})
    )


def heard(band):
    return np.flatnonzero(band.shares).tolist()


def test_a_few_features_get_a_band_each_in_the_order_of_their_time():
    found = bands_of(
        [{"old": 1.0, "kept": 1.0}, {"new": 1.0, "old": 1.0, "kept": 1.0}, {"new": 1.0, "kept": 1.0}]
    )
    assert [(band.names, band.fate, heard(band)) for band in found] == [
        (("old",), "left", [0, 1]),
        (("kept",), "stayed", [0, 1, 2]),
        (("new",), "came", [1, 2]),
    ]


@pytest.mark.parametrize("change", [100, 197], ids=["long ago", "last night"])
def test_a_replacement_and_an_outage_stand_out_among_620_antennas(change):
    rng = np.random.default_rng(0)
    lives = {"old": range(change + 2), "new": range(change, 200), "kept": range(200)}
    lives["broken"] = [day for day in range(200) if not 50 <= day < 53]
    days = [
        {f"{group}:{port}": 0.5 for group, life in lives.items() if day in life for port in range(30)}
        | {f"stray:{port}": 0.02 for port in rng.choice(500, 50)}
        for day in range(200)
    ]
    found = bands_of(days)
    assert len(found) <= 6
    assert sum(band.size for band in found) == 620
    groups = {band.names[0].partition(":")[0]: heard(band) for band in found if band.size == 30}
    assert groups == {group: list(life) for group, life in lives.items()}


def test_50_000_reviewers_make_a_readable_diagonal():
    days = [{f"r{number}": 0.01 for number in range(500 * day, 500 * day + 5500)} for day in range(90)]
    found = bands_of(days)
    assert 10 <= len(found) <= 32
    assert (found[0].fate, found[-1].fate) == ("left", "came")
    assert all(len(heard(band)) < 30 for band in found)
    assert np.allclose(sum(band.shares for band in found), 1, atol=1e-3)


def test_a_sample_keeps_the_weighty_features_and_the_share_of_the_rest():
    rates = {f"r{number}": 0.001 for number in range(50_000)} | {"summary": 1.0}
    sample = sample_of(rates)
    assert len(sample) == MOST_FEATURES
    assert sample["summary"] == 1.0
    assert sum(sample.values()) == pytest.approx(sum(rates.values()), rel=0.1)


def test_days_without_features_keep_their_place():
    assert heard(bands_of([{"a": 1.0}, {}, {"a": 1.0}])[0]) == [0, 2]
