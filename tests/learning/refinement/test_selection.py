"""Which rows a model asks for."""

import numpy as np
import pandas as pd
import pytest

from fdesl_tasks.errors import InputError
from tests.learning.streams import CLASSES, NEW, draw

ROWS, TRUTH = draw(30, 500, NEW, mix=(20, 20, 1))


def test_gives_positions_best_first_whatever_the_index_or_the_order_of_columns(supervised):
    chosen = supervised.rows_to_label(ROWS, 50)
    assert len(set(chosen)) == 50
    disguised = ROWS[NEW[::-1]].assign(note="x").set_index(np.zeros(len(ROWS)))
    np.testing.assert_array_equal(supervised.rows_to_label(disguised, 10), chosen[:10])


def test_reaches_a_rare_class_and_leans_to_doubt(supervised):
    chosen = supervised.rows_to_label(ROWS, 20)
    assert set(TRUTH[chosen]) == set(CLASSES)
    doubt = 1 - supervised.predict_proba(ROWS).max(axis=1)
    assert doubt[chosen].mean() > 1.5 * doubt.mean()


def test_finds_the_few_distinct_rows_among_many_copies_and_blanks(supervised):
    rows = pd.concat([ROWS.iloc[np.zeros(20_000, int)], ROWS[:100] * np.nan, ROWS[1:20]])
    chosen = rows.iloc[supervised.rows_to_label(rows, 25)]
    assert len(chosen) == 25
    assert len(chosen[:20].dropna().drop_duplicates()) == 20


@pytest.mark.parametrize(("size", "count"), [(0, 5), (1, 5), (7, 0), (500, 450), (30, 99)])
def test_gives_as_many_rows_as_there_are_to_give(supervised, size, count):
    chosen = supervised.rows_to_label(ROWS[:size], count)
    assert len(chosen) == len(set(chosen) & set(range(size))) == min(size, count)


def test_a_second_request_looks_elsewhere(supervised):
    first = supervised.rows_to_label(ROWS, 50)
    second = supervised.rows_to_label(ROWS, 50, labelled=ROWS.iloc[first])
    refined = supervised.refine(ROWS.iloc[first], TRUTH[first], current=ROWS)
    assert not set(first) & {*second, *refined.rows_to_label(ROWS, 50)}

    docks = draw(31, 200, NEW, mix=(1, 0, 0))[0]
    docks_asked = [
        np.sum(TRUTH[supervised.rows_to_label(ROWS, 10, labelled=one)] == "dock") for one in (None, docks)
    ]
    assert docks_asked[1] < docks_asked[0]


@pytest.mark.parametrize(
    ("rows", "count", "message"),
    [
        (ROWS, -1, "whole number"),
        (ROWS, 2.5, "whole number"),
        (ROWS.add_prefix("x"), 5, "none of the model's"),
        (ROWS.to_numpy(), 5, "pandas frame"),
    ],
)
def test_unusable_requests_are_refused_with_the_cause(supervised, rows, count, message):
    with pytest.raises(InputError, match=message):
        supervised.rows_to_label(rows, count)
