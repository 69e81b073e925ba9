"""Simulated particle counters beside a reference instrument, whose readings are the labels."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from fdesl_tasks.demo.warehouse import write_csv

ROWS = 288
"""One every five minutes."""


def write_dust(folder: Path, days: Sequence[date], seed: int = 0) -> pl.DataFrame:
    """A labelled day, one of overlap, then the new counter alone. Returns the truth of all days."""
    truth, hours = [], np.arange(ROWS) * 24 / ROWS
    for number, day in enumerate(days):
        rng = np.random.default_rng([seed, number])
        traffic, weather = (np.sin(2 * np.pi * (hours / period + rng.random())) for period in (8, 6))
        pm10, humidity = 28 + 14 * traffic + rng.normal(0, 4, ROWS), 60 + 15 * weather
        readings = {"humidity": humidity + rng.normal(0, 1, ROWS)}
        if number < 2:  # Damp air swells the particles.
            readings["old_counts"] = 9 * pm10 * (0.7 + humidity / 200) + rng.normal(0, 12, ROWS)
        if number > 0:
            readings["new_counts"] = 30 + 2.5 * pm10 + rng.normal(0, 3, ROWS)
        times = [datetime.combine(day, time(), UTC) + timedelta(hours=hour) for hour in hours.tolist()]
        keys = pl.DataFrame({"id": "roadside", "time": times})
        rows = keys.hstack([pl.Series(name, values.round(1)) for name, values in readings.items()])
        write_csv(rows, folder / "landing" / str(day) / "counter.csv")
        labels = keys.with_columns(label=pm10.round(1))
        if number == 0:
            write_csv(
                labels.rename({"label": "label (ug/m3)"}), folder / "labels" / str(day) / "reference.csv"
            )
        truth.append(labels.with_columns(day=day))
    return pl.concat(truth)
