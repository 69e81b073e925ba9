"""Takes 100 million RFID reads, in one file, through a whole night that trains and scores.

The night runs twice. First each mapped task of the DAG has a process of its own, and one more does the rest.
Then one process does it all, as `fdesl run` does. Both must give the same scores. It needs 20 GB of disk.
"""

import argparse
import hashlib
import shutil
import tempfile
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.sites import night, site_stream
from benchmarks.timing import cost, cpu_seconds, in_fresh_process
from fdesl_tasks.ingest.landing import Listing
from fdesl_tasks.night.partitions import build_part, partition_tasks
from fdesl_tasks.night.shards import count_shards, ingest_part
from fdesl_tasks.registry.days import part_key
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.storage import keys

EVE, DAY = date(2026, 3, 1), date(2026, 3, 2)
ZONES, PORTS, READS_A_ROW, TAGS = 8, 4, 10, 100_000
SLICE = 1_000_000


def land(folder: Path, day: date, reads: int) -> None:
    """In order of time. A tag stays in its zone, whose reader hears it about ten times a minute."""
    rng, in_view = np.random.default_rng(day.day), max(reads // READS_A_ROW // 1440, 1)
    tags = pl.Series([f"3008{tag:020X}" for tag in range(TAGS)])
    readers = pl.Series([f"dock-{zone}" for zone in range(ZONES)])
    for area in ("landing", "labels") if day == EVE else ("landing",):
        (folder / area / str(day)).mkdir(parents=True)
    with (folder / "landing" / str(day) / "reads.csv").open("wb") as file:
        for first in range(0, reads, SLICE):
            size = min(SLICE, reads - first)
            millis = np.sort(rng.uniform(first, first + size, size) / reads * 86_400e3).astype(np.int64)
            tag = (millis // 60_000 * 67 + rng.integers(in_view, size=size)) % TAGS
            table = {
                "timestamp": np.datetime64(day, "ms") + millis,
                "reader": readers.gather(tag % ZONES),
                "antenna": rng.integers(1, PORTS + 1, size),
                "rssi": rng.integers(-160, -80, size) / 2,
                "epc": tags.gather(tag),
            }
            pl.DataFrame(table).write_csv(file, include_header=not first, datetime_format="%FT%T%.3fZ")
    if day == EVE:
        labels = pl.DataFrame({"id": tags, "label": readers.gather(np.arange(TAGS) % ZONES)})
        labels.write_csv(folder / "labels" / str(day) / "labels.csv")


def task(folder: Path, step: Callable[..., Any], number: int) -> tuple[float, float]:
    """Its CPU seconds and its peak memory."""
    taken = []
    peak = cost(lambda: taken.append(cpu_seconds(lambda: step(site_stream(folder), DAY, number)))).peak_gb
    return taken[0], peak


def share(folder: Path, step: Callable[..., Any], tasks: range) -> None:
    costs = [in_fresh_process(task, folder, step, number) for number in tasks] or [(0, 0)]
    seconds, peak = sum(each[0] for each in costs), max(each[1] for each in costs)
    print(f"{step.__name__:<12} {len(tasks)} tasks  {seconds:.1f} CPU s  {peak:.2f} GB", flush=True)


def digest_of_scores(folder: Path) -> str:
    store, digest = site_stream(folder).store, hashlib.sha256()
    if (scores := read_ledger(store).days[DAY].scores) is None:
        raise SystemExit("The day has no scores.")
    for number in range(scores.rows.parts):
        part = pl.read_parquet(store.read(part_key(keys.SCORES, DAY, scores.run, number)))
        digest.update(part.hash_rows().to_numpy().tobytes())
    return digest.hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reads", type=int, default=100_000_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        stream = site_stream(folder := Path(name))
        in_fresh_process(land, folder, EVE, args.reads // 50)
        in_fresh_process(land, folder, DAY, args.reads)
        in_fresh_process(night, folder, EVE)
        shutil.copytree(folder / "store", folder / "eve")

        share(folder, ingest_part, range(count_shards(stream, Listing.of(stream.input, DAY))))
        share(folder, build_part, partition_tasks(stream, DAY))
        print(f"the rest     {in_fresh_process(night, folder, DAY)}", flush=True)
        shared = in_fresh_process(digest_of_scores, folder)

        shutil.rmtree(folder / "store")
        (folder / "eve").rename(folder / "store")
        print(f"one process  {in_fresh_process(night, folder, DAY)}")
        if in_fresh_process(digest_of_scores, folder) != shared:
            raise SystemExit("The two nights' scores differ.")
        print("The scores are the same.")


if __name__ == "__main__":
    main()
