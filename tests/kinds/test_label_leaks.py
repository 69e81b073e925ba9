"""The labels never become a feature, under whichever name the stream knows them."""

import pytest

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.night.ingest import ingest
from fdesl_tasks.registry.days import open_rows
from tests.support.site import OLD, day, sensed

ROWS, LABELS = sensed(1, OLD)
CODES = LABELS["label"].rank("dense")


def features(site):
    return open_rows(site.stream.store, day(1), ingest(site.stream, day(1))[1].rows).columns[2:]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Zone No", {"label_columns": {"label": "Zone No"}}),
        ("class", {"labels": "landing/{day}/"}),
        ("class", {"labels": "./landing/{day}/checked/"}),
    ],
)
def test_the_column_of_labels_is_refused_until_it_is_ignored(site, name, settings):
    site.configure(**settings)
    site.write(1, ROWS.with_columns(CODES.alias(name)).write_csv(), "checked/rows.csv")
    with pytest.raises(DayFailedError, match="must not become a feature"):
        features(site)
    site.configure(ignore_columns=[name])
    assert list(features(site)) == OLD


def test_so_is_a_sensor_of_that_name_among_readings_one_to_a_line(site):
    site.write(1, ROWS.with_columns(label=CODES).unpivot(index=["id", "time"]).write_csv())
    with pytest.raises(DayFailedError, match="must not become a feature"):
        features(site)


def test_class_is_a_feature_where_the_labels_lie_elsewhere(site):
    site.write(1, ROWS.with_columns(CODES.alias("class")).write_csv())
    assert list(features(site)) == [*OLD, "class"]
