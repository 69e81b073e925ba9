"""Simulated presses, whose new sensors are moved to their final place only after the overlap."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from fdesl_tasks.demo.warehouse import write_csv

STATES = ("idle", "running", "worn")
OLD = {"current": (2.0, 9.0, 11.0), "noise": (55.0, 60.0, 66.0)}
"""Each sensor's mean reading in each state."""
ON_TRIAL = {"shake_x": (1.0, 5.0, 5.0), "shake_y": (1.0, 1.0, 5.0), "shake_z": (1.0, 1.5, 2.0)}
IN_PLACE = {"shake_x": (4.5, 1.0, 1.5), "shake_y": (1.0, 5.5, 1.0), "shake_z": (5.0, 5.0, 6.5)}
PRESSES = 400


def write_presses(folder: Path, days: Sequence[date], seed: int = 0) -> pl.DataFrame:
    """Two labelled days, one of overlap, then the new sensors alone. Returns the truth of all days."""
    truth = []
    for number, day in enumerate(days):
        rng = np.random.default_rng([seed, number])
        sensors = OLD if number < 2 else OLD | ON_TRIAL if number == 2 else IN_PLACE
        states, opening = rng.integers(len(STATES), size=PRESSES), datetime.combine(day, time(8), UTC)
        labels = pl.DataFrame(
            {"id": [f"press-{press:03d}" for press in range(PRESSES)], "label": np.array(STATES)[states]}
        )
        readings = {
            name: rng.normal(np.array(means)[states], 0.8).round(2) for name, means in sensors.items()
        }
        times = [opening + timedelta(minutes=press) for press in range(PRESSES)]
        write_csv(
            pl.DataFrame({"id": labels["id"], "time": times, **readings}),
            folder / "landing" / str(day) / "presses.csv",
        )
        if number < 2:
            write_csv(labels, folder / "labels" / str(day) / "labels.csv")
        truth.append(labels.with_columns(day=day))
    return pl.concat(truth)
