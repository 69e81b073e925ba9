"""Runs the nights of a warehouse with 2,000 antennas, beside the same readings over 200.

Each tag is heard by the four antennas nearest to it, so both sites have the same number of rows and of
readings. The second night trains on labels. With `--replace`, two more follow in which a quarter of the
antennas are replaced, and EDM trains. Each night runs in a process of its own. Imports are not counted.
"""

import argparse
import tempfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.sites import night, site_stream
from benchmarks.timing import in_fresh_process
from fdesl_tasks.registry.days import read_scores
from fdesl_tasks.registry.ledger import read_ledger

FIRST = date(2026, 3, 1)
ZONES, HEARD_BY, ROWS_A_TAG, PORTS = 4, 4, 10, 4


def land(folder: Path, number: int, rows: int, antennas: int) -> pl.DataFrame:
    """Writes a day's reads, and its labels if it is the first. Gives each tag's zone, which is its label."""
    rng, day, tags = np.random.default_rng(number), FIRST + timedelta(days=number), rows // ROWS_A_TAG
    place = rng.random(tags)
    truth = pl.DataFrame(
        {
            "id": [f"3008{number:04X}{tag:016X}" for tag in range(tags)],
            "label": [f"zone-{zone}" for zone in (place * ZONES).astype(int)],
        }
    )
    tag, step, near = (each.ravel() for each in np.indices((tags, ROWS_A_TAG, HEARD_BY)))
    minute = rng.integers(1440 - ROWS_A_TAG, size=tags)[tag] + step
    spot = place[tag] * (antennas - HEARD_BY + 1)
    antenna = spot.astype(int) + near
    reads = pl.DataFrame(
        {
            "timestamp": np.datetime64(day, "ms") + (minute * 60_000 + rng.integers(60_000, size=len(tag))),
            "reader": antenna // PORTS,
            "antenna": antenna % PORTS + 1,
            "rssi": (-45 - 8 * abs(antenna - spot - 1) + rng.normal(0, 2, len(tag))).round(1),
            "epc": truth["id"].gather(tag),
        }
    )
    is_replaced = pl.col("reader") % 4 == 0
    old = reads.filter(~is_replaced | (number < 3)).with_columns(reader=pl.format("old-{}", "reader"))
    new = reads.filter(is_replaced).with_columns(reader=pl.format("new-{}", "reader"))
    files = {f"landing/{day}/reads.csv": pl.concat([old, new] if number >= 2 else [old]).sort("timestamp")}
    for name, table in (files | ({} if number else {f"labels/{day}/labels.csv": truth})).items():
        (folder / name).parent.mkdir(parents=True)
        table.write_csv(folder / name, datetime_format="%FT%T%.3fZ")
    return truth


def accuracy(folder: Path, day: date, truth: pl.DataFrame) -> str:
    store = site_stream(folder).store
    if (scores := read_ledger(store).days[day].scores) is None:
        return "no scores"
    both = read_scores(store, day, scores).join(truth, on="id")
    return f"{(both['prediction'] == both['label']).sum() / both.height:.1%} right"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--antennas", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--replace", action="store_true")
    args = parser.parse_args()
    totals = []
    for antennas in args.antennas:
        with tempfile.TemporaryDirectory() as name:
            costs = []
            for number in range(4 if args.replace else 2):
                folder, day = Path(name), FIRST + timedelta(days=number)
                truth = in_fresh_process(land, folder, number, args.rows, antennas)
                costs.append(found := in_fresh_process(night, folder, day))
                right = in_fresh_process(accuracy, folder, day, truth)
                print(f"{antennas:>5,} antennas  night {number + 1}  {found}  {right}", flush=True)
        totals.append(total := sum(found.cpu_seconds for found in costs))
        print(f"{antennas:>5,} antennas  {total:.1f} CPU s, {max(found.peak_gb for found in costs):.2f} GB")
    print(f"{totals[-1] / totals[0]:.2f} times the CPU of {args.antennas[0]:,} antennas")


if __name__ == "__main__":
    main()
