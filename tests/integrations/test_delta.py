"""The Delta table, read with polars as a consumer would."""

import polars as pl
import pytest
from deltalake import DeltaTable
from polars.testing import assert_frame_equal

from tests.support.site import day

pytestmark = pytest.mark.integrations


@pytest.fixture
def lake(site):
    site.configure(publish={"delta": "lake/scores"})
    return str(site.folder / "lake/scores")


def assert_holds(site, location, *numbers, options=None):
    """The table has the published scores of these days, and nothing else."""
    table = pl.read_delta(location, storage_options=options)
    published = pl.concat(
        (site.scores(number).with_columns(day=day(number)) for number in numbers), how="diagonal"
    )
    assert_frame_equal(table.select(published.columns), published, check_row_order=False)


def test_a_rerun_and_a_rescore_each_replace_their_day_in_one_commit(site, lake, fdesl):
    site.land_a_replacement()
    first = site.run(1, 2).model_version
    site.run(3, 4)
    assert_holds(site, lake, 2, 3, 4)
    commits = DeltaTable(lake).version()

    site.run(4)
    assert DeltaTable(lake).version() == commits
    site.land(4, ["b1", "b2", "b3", "b4"], rows=120)
    site.run(4)
    assert fdesl("rescore", "site", "--day", day(3), "--version", first)[0] == 0

    assert_holds(site, lake, 2, 3, 4)
    assert DeltaTable(lake).version() == commits + 2
    assert pl.read_delta(lake).filter(day=day(3))["model_version"].unique().to_list() == [first]
    assert pl.read_delta(lake, version=commits).filter(day=day(4)).height == 150
