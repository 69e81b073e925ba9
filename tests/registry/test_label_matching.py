import polars as pl
import pytest

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.registry.labels import labels_of
from tests.support.site import day


def taken_in(site, number):
    found = labels_of(site.stream.store, site.ledger, day(number), site.scores(number, "rows"))
    return dict(found.select(pl.col("id").cast(pl.String), "label").rows())


def test_later_labels_take_the_spelling_of_the_classes_and_ids_that_are_there(site):
    for number in (1, 2, 3):
        site.write(number, "id,a\n007,1\n12,2\n")
    site.run(1, 2)
    site.write(1, "id,label\n007,True\n12,False\n", area="labels")
    site.write(2, "id,label\n7,0\n12.0,1.0\n", area="labels")
    site.run(3)
    assert taken_in(site, 2) == {"007": "False", "12": "True"}


def test_labels_that_match_no_row_are_reported(site):
    for number in (1, 2):
        site.write(number, "id,a\npump-1,1\n")
    site.write(1, "id,label\nPump 1,worn\n", area="labels")
    with pytest.raises(DayFailedError, match=r"No label matches a row.*'Pump 1'.*'pump-1'"):
        site.run(1, 2)
