"""Times RFID reads from CSV to rows, checks included, beside what a user would write for pandas or DuckDB.

Each try runs in a process of its own, so that its peak memory can be told. Imports are not timed.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
import polars as pl

from benchmarks.timing import cost, in_fresh_process
from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.kinds.reading import read_records

DAY = date(2026, 3, 1)
SETTINGS = InputSettings(kind="rfid")
READERS, ANTENNAS, TAGS, TAGS_A_MINUTE = 8, 4, 2_000, 100
SLICE = 1_000_000


class Result(NamedTuple):
    seconds: float
    peak_gb: float
    cpu_seconds: float
    shape: tuple[int, int]
    mean_rssi: float


def write_reads(path: Path, reads: int) -> None:
    """A day of reads in order of time. The tags in view change from minute to minute."""
    rng = np.random.default_rng(0)
    tags = pl.Series([f"3008{tag:020X}" for tag in range(TAGS)])
    readers = pl.Series([f"dock-{reader}" for reader in range(READERS)])
    midnight = int(SETTINGS.day_span(DAY)[0].timestamp()) * 10**6
    with path.open("wb") as file:
        for first in range(0, reads, SLICE):
            size = min(SLICE, reads - first)
            micros = np.sort(rng.uniform(first, first + size, size) / reads * 86_400e6).astype(np.int64)
            pl.DataFrame(
                {
                    "timestamp": pl.Series(midnight + micros)
                    .cast(pl.Datetime("us"))
                    .dt.to_string("%FT%T%.6fZ"),
                    "reader": readers.gather(rng.integers(0, READERS, size)),
                    "antenna": rng.integers(1, ANTENNAS + 1, size),
                    "rssi": rng.integers(-160, -80, size) / 2,
                    "epc": tags.gather(
                        (micros // 60_000_000 * 7 + rng.integers(0, TAGS_A_MINUTE, size)) % TAGS
                    ),
                }
            ).write_csv(file, include_header=not first)


def with_pandas(path: Path) -> pd.DataFrame:
    reads = pd.read_csv(path, dtype={"epc": str})
    reads["window"] = pd.to_datetime(reads["timestamp"], format="ISO8601").dt.floor("60s")
    return reads.groupby(["window", "epc", "reader", "antenna"])["rssi"].mean().unstack(["reader", "antenna"])


def with_duckdb(path: Path) -> pl.DataFrame:
    database = duckdb.connect()
    database.execute("set enable_progress_bar = false")
    database.execute(
        """create table means as
        select epoch_us(timestamp) // 60000000 as minute, epc, reader, antenna, avg(rssi) as rssi
        from read_csv(?, types = {'epc': 'varchar'}) group by all""",
        [str(path)],
    )
    rows = database.sql("pivot means on reader || ':' || antenna using first(rssi) order by minute, epc")
    return pl.DataFrame(rows.pl()).drop("minute", "epc")


def with_fdesl(path: Path) -> pl.DataFrame:
    kind = kind_of(SETTINGS)
    stretches = read_records(kind, [LandedFile(path.name, path)], DAY).observations(DAY)
    rows = [kind.build_rows(observations, DAY, [], {}).table for observations in stretches]
    return pl.concat(rows, how="diagonal").drop("id", "time")


def measure(ingest: Callable[[Path], pd.DataFrame | pl.DataFrame], path: Path) -> Result:
    with path.open("rb") as file, tempfile.NamedTemporaryFile() as few:  # all three import on first use
        Path(few.name).write_bytes(b"".join(file.readlines(1000)))
        ingest(Path(few.name))
    made, started = [], time.process_time()
    taken = cost(lambda: made.append(ingest(path)))
    cpu = time.process_time() - started
    return Result(*taken, cpu, made[0].shape, float(np.nanmean(made[0].to_numpy(), dtype=np.float64)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reads", type=int, default=10_000_000)
    parser.add_argument("--tries", type=int, default=3, help="the quickest counts")
    parser.add_argument("--without-pandas", action="store_true", help="for sizes that pandas cannot hold")
    args = parser.parse_args()
    ways: dict[str, Callable[[Path], pd.DataFrame | pl.DataFrame]] = {
        "fdesl": with_fdesl,
        "DuckDB": with_duckdb,
    }
    ways |= {} if args.without_pandas else {"pandas": with_pandas}
    tries: dict[str, list[Result]] = {name: [] for name in ways}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "reads.csv")
        in_fresh_process(write_reads, path, args.reads)
        for _ in range(args.tries):
            for name, ingest in ways.items():
                tries[name].append(in_fresh_process(measure, ingest, path))
    best = {name: min(results) for name, results in tries.items()}
    for name, result in best.items():
        peak = max(each.peak_gb for each in tries[name])
        times = f"{result.seconds:6.2f} s {result.cpu_seconds:6.2f} CPU s"
        print(f"{name:<7}{times} {peak:5.2f} GB  {result.shape[0]:,} rows × {result.shape[1]}")
    ours = best.pop("fdesl")
    for name, peer in best.items():
        if peer.shape != ours.shape or abs(peer.mean_rssi - ours.mean_rssi) > 1e-3:
            raise SystemExit(f"The result differs from that of {name}.")
        print(f"{peer.seconds / ours.seconds:.1f} times as fast as {name}")


if __name__ == "__main__":
    main()
