from datetime import date

import numpy as np
import polars as pl

from fdesl_tasks.features.overlap import find_overlap
from fdesl_tasks.features.windows import Window


def table(**spans):
    position = np.arange(300)
    return pl.DataFrame(
        {name: np.where((position >= a) & (position < b), 1.0, np.nan) for name, (a, b) in spans.items()}
    )


def overlap(earlier, rows):
    window = Window(
        days=(date(2026, 3, 1),), old=dict.fromkeys(earlier.columns, 1.0), new=("new",), paired_rows=1
    )
    return find_overlap(earlier, rows, window, 0.1)


def test_the_overlap_ends_where_old_features_stop_although_others_survive():
    earlier = table(dead=(0, 300), old=(0, 300), survivor=(0, 300))
    found = overlap(earlier, table(dead=(0, 100), old=(0, 200), survivor=(0, 300), new=(100, 300)))
    assert list(np.flatnonzero(found.after)) == list(range(200, 300))
    assert (found.stopped_early, found.stopped) == ({"dead"}, {"dead", "old"})


def test_a_feature_that_is_quiet_every_afternoon_has_not_stopped():
    usual = {"morning": (0, 150), "always": (0, 300)}
    found = overlap(table(**usual), table(**usual, new=(0, 300)))
    assert not found.after.any()
    assert not found.stopped
