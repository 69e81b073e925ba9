import polars as pl

from fdesl_tasks.features.labels import label_rows
from fdesl_tasks.ingest.labels import LABELS
from tests.ingest.landing import at

ROWS = pl.DataFrame({"id": ["x", "y", "x", "x"], "time": [at(1), at(1), at(2), at(3)], "a": 0.0})


def labelled(*labels):
    return label_rows(ROWS, pl.DataFrame(labels, LABELS, orient="row")).rows()


def test_an_interval_beats_the_whole_day_and_excludes_its_end():
    assert labelled(("x", "dock", None, None), ("x", "shelf", at(2), at(3)), ("z", "dock", None, None)) == [
        ("x", at(1), "dock"),
        ("x", at(2), "shelf"),
        ("x", at(3), "dock"),
    ]


def test_a_row_gets_one_label_from_intervals_that_agree_and_none_from_those_that_do_not():
    assert labelled(("x", "dock", None, at(4)), ("x", "dock", at(1), at(2)), ("x", "shelf", at(3), None)) == [
        ("x", at(1), "dock"),
        ("x", at(2), "dock"),
    ]


def test_no_labels_cover_no_rows():
    assert labelled() == []
