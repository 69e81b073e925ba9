"""Times interval labels, from their file to labelled rows, beside a tenth as many for the same tags."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.ingest import DAY, SETTINGS
from benchmarks.timing import cpu_seconds
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.labels.files import read_labels
from fdesl_tasks.labels.rows import label_rows

TAGS = 10
LENGTHS = {"end to end": 1.0, "overlapping": 1.5}
"""An interval's length, over the time from its start to the next one's."""


def visits(count: int, length: float) -> pl.DataFrame:
    """Each tag changes its zone after every tenth interval."""
    turn, tag = np.divmod(np.arange(count), TAGS)
    step = 86_000 * 10**6 // (count // TAGS)
    start = int(SETTINGS.day_span(DAY)[0].timestamp()) * 10**6 + turn * step
    columns = {"id": tag, "label": turn // 10 % 4, "start": start, "end": start + int(step * length)}
    return pl.DataFrame(columns).with_columns(
        pl.format("3008AB{}", "id"),
        pl.format("zone-{}", "label"),
        pl.col("start", "end").cast(pl.Datetime("us", "UTC")),
    )


def measure(count: int, length: float, tries: int) -> float:
    intervals = visits(count, length)
    rows = intervals.select("id", time=pl.col("start") + (pl.col("end") - pl.col("start")) / 2)

    def label(file: LandedFile) -> None:
        labels = read_labels(kind_of(SETTINGS), [file], DAY)
        if len(label_rows(rows, labels.table)) != count - labels.quarantined:
            raise SystemExit("Some rows got no label.")

    with tempfile.TemporaryDirectory() as folder:
        intervals.write_csv(path := Path(folder, "labels.csv"))
        return cpu_seconds(lambda: label(LandedFile(path.name, path)), tries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--intervals", type=int, default=200_000)
    parser.add_argument("--tries", type=int, default=5, help="the quickest counts")
    args = parser.parse_args()
    for name, length in LENGTHS.items():
        few, many = (measure(count, length, args.tries) for count in (args.intervals // 10, args.intervals))
        print(f"{name:<12} {many:.3f} CPU s, a tenth {few:.3f} CPU s: {many / few:.1f} times as long")


if __name__ == "__main__":
    main()
