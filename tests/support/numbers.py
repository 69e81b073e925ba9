"""Days of a site whose labels are a number: two boxes beside a reference instrument."""

from datetime import UTC, datetime, time, timedelta

import numpy as np
import polars as pl

from tests.support.site import day

GAINS = {"a1": 3.0, "a2": -1.0, "b1": 0.5, "b2": 8.0}
OLD, NEW = ["a1", "a2"], ["b1", "b2"]
STEPS = 96
UNIT = "µg/m³"


def level(number, minutes):
    return 30 + 12 * np.sin(minutes / 70 + number) + 6 * np.sin(minutes / 23)


def reference(number, minutes):
    midnight = datetime.combine(day(number), time(), UTC)
    return pl.DataFrame(
        {
            "id": np.repeat(["box-1", "box-2"], len(minutes)),
            "time": [midnight + timedelta(minutes=float(each)) for each in minutes] * 2,
            "label": np.tile(level(number, minutes).round(2), 2),
        }
    )


def land(site, number, features, *, labelled=False, offset=0.0):
    """A row every quarter of an hour. Each sensor errs by about 1.5 in the label's unit."""
    truth = site.truth[number] = reference(number, 15.0 * np.arange(STEPS))
    rng = np.random.default_rng(number)
    readings = {name: GAINS[name] * rng.normal(truth["label"] + offset, 1.5) for name in features}
    rows = truth.drop("label").with_columns(**readings).with_columns(pl.col(features).round(3))
    site.write(number, rows.write_csv())
    if labelled:
        label(site, number)
    return rows


def label(site, number, labels=None):
    table = site.truth[number] if labels is None else labels
    return site.label(number, table.rename({"label": f"label [{UNIT}]"}))


def land_a_recalibration(site):
    for number, features in enumerate((OLD, OLD, OLD + NEW, NEW), 1):
        land(site, number, features, labelled=number < 3)


def graded(site, number):
    """A day's scores beside the truth."""
    return site.scores(number).join(site.truth[number], on=["id", "time"])


def error(site, number):
    rows = graded(site, number)
    return (rows["prediction"] - rows["label"]).abs().mean()
