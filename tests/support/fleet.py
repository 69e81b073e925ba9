"""Boxes that each have their own sensors, and are visited on different days."""

from datetime import UTC, datetime, time, timedelta

import numpy as np
import polars as pl

from tests.support.site import day

STEPS = 48
GAINS = {"old": 3.0, "new": -0.5, "humidity": 0.0}


def readings(number, boxes, steps=STEPS):
    """Both instruments see a level, which decides the class. `humidity` says nothing."""
    rng, midnight = np.random.default_rng(number), datetime.combine(day(number), time(), UTC)
    is_high = rng.random(boxes * steps) < 0.5
    level = np.where(is_high, 40.0, 20.0) + rng.normal(0, 2, is_high.size)
    return pl.DataFrame(
        {
            "id": [f"box-{box}" for box in range(boxes)] * steps,
            "time": [midnight + timedelta(days=step / steps) for step in range(steps) for _ in range(boxes)],
            **{
                name: (gain * level + rng.normal(0, 0.3, level.size)).round(2) for name, gain in GAINS.items()
            },
            "class": np.where(is_high, "high", "low"),
            "number": level.round(2),
        }
    )


def land(site, number, visits, *, target="class", labelled=False, change=None):
    """A visit is a box's first day with the new instrument and its last with the old, or None."""
    rows = readings(number, len(visits))
    spans = {f"box-{box}": visit or (999, 999) for box, visit in enumerate(visits)}
    has_new = pl.col("id").is_in([box for box, (first, _) in spans.items() if first <= number])
    has_old = pl.col("id").is_in([box for box, (_, last) in spans.items() if number <= last])
    site.truth[number] = rows.select("id", "time", label=target)
    rows = rows.drop("class", "number").with_columns(
        old=pl.when(has_old).then("old"), new=pl.when(has_new).then("new")
    )
    site.write(number, (change(rows) if change else rows).write_csv())
    if labelled:
        site.label(number)


def play(site, visits, days, **options):
    """The first day has labels."""
    for number in range(1, days + 1):
        land(site, number, visits, labelled=number == 1, **options)
        site.run(number)


def graded(site, number):
    return site.scores(number).join(site.truth[number], on=["id", "time"])


def accuracy(site, number):
    rows = graded(site, number)
    return (rows["prediction"] == rows["label"]).mean()
