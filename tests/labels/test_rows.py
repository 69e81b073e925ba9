import random

import polars as pl
import pytest

from fdesl_tasks.labels.files import LABELS
from fdesl_tasks.labels.rows import label_rows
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


@pytest.mark.parametrize("seed", range(20))
def test_rows_get_the_label_that_comparing_each_with_every_label_gives(seed):
    rng, hours = random.Random(seed), [None, *map(at, range(6))]
    labels = [(rng.choice("xy"), rng.choice("abc"), *rng.choices(hours, k=2)) for _ in range(seed)]
    labels += [(rng.choice("xyz"), rng.choice("ab"), None, None) for _ in range(3)]
    rows = rng.sample([(tag, at(hour)) for tag in "wxyz" for hour in range(6)], 24)

    def label_of(tag, time):
        own = [each[1:] for each in labels if each[0] == tag]
        found = {name for name, a, b in own if (a or b) and (a or time) <= time < (b or at(23))}
        found = found or {name for name, a, b in own if not (a or b)}
        return found.pop() if len(found) == 1 else None

    table = pl.DataFrame(rows, ["id", "time"], orient="row")
    assert label_rows(table, pl.DataFrame(labels, LABELS, orient="row")).rows() == [
        (*row, label_of(*row)) for row in rows if label_of(*row)
    ]
