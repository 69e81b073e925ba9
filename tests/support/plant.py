"""A machine whose sensors are healthy, and in which an event shows in one of them."""

import numpy as np
import polars as pl

from tests.support.site import day

ROWS = 240
NOON, EVENING, ALWAYS, NEVER = slice(96, 144), slice(168, None), slice(None), slice(0)


def land(site, number, event=NEVER, *, usual=(20, 1.5), unusual=(70, 2), change=None, labelled=False):
    """`usual` and `unusual` are the mean and spread of `level`, without the event and with it."""
    rng, is_event = np.random.default_rng(number), np.zeros(ROWS, bool)
    is_event[event] = True
    rows = pl.DataFrame(
        {
            "id": [f"d{number}-{row}" for row in range(ROWS)],
            "time": [f"{day(number)}T{row // 10:02d}:{row % 10 * 6:02d}:00Z" for row in range(ROWS)],
            "level": np.where(is_event, rng.normal(*unusual, ROWS), rng.normal(*usual, ROWS)).round(2),
            "humidity": rng.normal(45, 4, ROWS).round(2),
            "supply": rng.normal(230, 2, ROWS).round(2),
        }
    )
    site.truth[number] = rows.select("id", label=pl.Series(np.where(is_event, "event", "normal")))
    site.write(number, (change(rows) if change else rows).write_csv())
    if labelled:
        site.label(number)


def start(site, **readings):
    """Two labelled days with an event each, and a quiet one. The labels of the second land on the third."""
    for number in (1, 2):
        land(site, number, NOON, labelled=True, **readings)
    land(site, 3, **readings)
    return site.run(1, 2, 3)
