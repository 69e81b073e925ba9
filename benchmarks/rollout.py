"""Times the nights of a long rollout beside those of a stable stream with the same rows, training aside.

Each day the same share of the ids gets a new sensor, with one day of overlap. Times are CPU seconds.
The streams take turns, so that a change of the machine's speed meets both.
"""

import argparse
import tempfile
import time
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

from benchmarks.tables import table_stream
from fdesl_tasks.night.running import run_day
from fdesl_tasks.registry.days import read_scores
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.stream import Stream

ROWS_AN_ID, FIRST_VISIT = 4, 3
TRAINING = {"train", "export", "gate"}


def land(folder: Path, number: int, visits: np.typing.NDArray[np.int64]) -> tuple[date, pl.Series]:
    """Gives the day, and its labels in the order of its rows."""
    day, rng = date(2026, 1, 1) + timedelta(days=number), np.random.default_rng(number)
    level, visit = rng.normal(size=len(visits) * ROWS_AN_ID), np.tile(visits, ROWS_AN_ID)
    times = [datetime(day.year, day.month, day.day, hour, tzinfo=UTC) for hour in range(ROWS_AN_ID)]
    keys = pl.DataFrame({"time": times}).join(
        pl.DataFrame({"id": [f"box-{box:06d}" for box in range(len(visits))]}), how="cross"
    )
    rows = keys.with_columns(
        old=np.where(number <= visit, rng.normal(level, 0.2), np.nan),
        new=np.where(number >= visit, rng.normal(-3 * level, 0.6), np.nan),
        humidity=rng.normal(size=len(level)),
    ).fill_nan(None)
    labels = keys.with_columns(label=np.where(level > 0, "high", "low"))
    for area, table in {"landing": rows, **({} if number else {"labels": labels})}.items():
        (folder / area / str(day)).mkdir(parents=True)
        table.write_parquet(folder / area / str(day) / "part.parquet")
    return day, labels["label"]


def night(stream: Stream, day: date, labels: pl.Series) -> tuple[float, float]:
    """Its seconds outside training, and its accuracy."""
    starts: list[tuple[str, float]] = []
    entry = run_day(stream, day, on_step=lambda step: starts.append((step, time.process_time())))
    ends = [*(start for _, start in starts[1:]), time.process_time()]
    taken = sum(end - start for (step, start), end in zip(starts, ends, strict=True) if step not in TRAINING)
    if entry.scores is None:
        return taken, float("nan")
    return taken, float(
        np.mean(read_scores(stream.store, day, entry.scores)["prediction"].to_numpy() == labels.to_numpy())
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ids", type=int, default=10_000)
    parser.add_argument("--days", type=int, default=60)
    asked = parser.parse_args()
    visits = FIRST_VISIT + np.arange(asked.ids) * asked.days // asked.ids
    schedules = {"stable": visits + asked.days + 9, "rollout": visits}
    with tempfile.TemporaryDirectory() as scratch:
        streams, nights = {}, defaultdict(list)
        for name in schedules:
            (folder := Path(scratch, name)).mkdir()
            streams[name] = table_stream(folder, training={"max_rows": 2000}, labelling={"rows": 0})
        for number, name in product(range(FIRST_VISIT + asked.days + 1), schedules):
            nights[name].append(night(streams[name], *land(Path(scratch, name), number, schedules[name])))

        print("| stream | median night | slowest | ledger | lowest accuracy | verdicts |")
        print("| --- | ---: | ---: | ---: | ---: | --- |")
        for name, stream in streams.items():
            seconds, accuracies = zip(*nights[name][FIRST_VISIT:], strict=True)
            verdicts = Counter(entry.verdict.value for entry in read_ledger(stream.store).days.values())
            size = len(stream.store.read("ledger.json")) / 1000
            told = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
            times = f"{median(seconds):.2f} s | {max(seconds):.2f} s"
            print(f"| {name} | {times} | {size:.0f} kB | {min(accuracies):.1%} | {told} |")


if __name__ == "__main__":
    main()
