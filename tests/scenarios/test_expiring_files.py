"""A lifecycle rule removes a day's files one by one. What it has left must not replace the day."""

import shutil

import pytest

from fdesl_tasks.registry.drafts import open_draft
from tests.support.site import OLD, day, sensed


@pytest.fixture
def shrunk(site):
    """Day 3 was read from two files, and has lost the first."""
    site.start()
    rows, _ = sensed(3, OLD)
    first = site.write(3, rows[:100].write_csv(), "a.csv")
    site.write(3, rows[100:].write_csv(), "b.csv")
    site.run(3)
    first.unlink()
    return site


def test_a_day_keeps_the_rows_of_expired_files(shrunk):
    for number in 1, 2:
        shutil.rmtree(shrunk.folder / "landing" / str(day(number)))
    shrunk.land(4)
    shrunk.run(4)
    assert shrunk.manifest(3)["flags"] == []
    shrunk.run(3)
    assert shrunk.scores(3).height == 150
    assert open_draft(shrunk.stream).days == (day(4),)
    shrunk.run(3, force=True)
    assert shrunk.scores(3).height == 50


def test_removing_a_file_while_older_ones_stay_is_a_correction(shrunk):
    shrunk.run(3)
    assert shrunk.scores(3).height == 50


@pytest.mark.parametrize(("is_input_gone", "labelled"), [(True, 150), (False, 50)])
def test_so_it_is_with_label_files(site, is_input_gone, labelled):
    site.start()
    first = site.write(2, site.truth[2][:100].write_csv(), "a.csv", "labels")
    site.write(2, site.truth[2][100:].write_csv(), "b.csv", "labels")
    site.land(3)
    site.run(3)
    first.unlink()
    if is_input_gone:
        shutil.rmtree(site.folder / "landing" / str(day(2)))
    site.land(4)
    site.run(4)
    assert site.day(2).labelled_rows == labelled
