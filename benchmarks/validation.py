"""Times the validate and detect steps, from stored rows, beside one range expectation for each column."""

import argparse
import tempfile
from datetime import date
from pathlib import Path

from benchmarks.tables import land, table_stream
from benchmarks.timing import seconds
from fdesl_tasks.night.detect import detect
from fdesl_tasks.night.ingest import ingest
from fdesl_tasks.night.labels import take_labels
from fdesl_tasks.night.running import run_day
from fdesl_tasks.night.validate import validate
from fdesl_tasks.registry.days import open_rows
from fdesl_tasks.validation.engine import run_suite

EVE, DAY = date(2026, 3, 1), date(2026, 3, 2)


def main() -> None:
    from great_expectations.expectations import ExpectColumnValuesToBeBetween

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--features", type=int, default=200)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        land(folder, EVE, 1000, args.features, labelled=False)
        land(folder, DAY, args.rows, args.features, labelled=False)
        stream = table_stream(folder)
        run_day(stream, EVE)
        ingested = ingest(stream, DAY)
        if ingested is None:
            raise SystemExit("No rows were stored.")
        run, batch = ingested
        intake = take_labels(stream, run)
        ours = seconds(lambda: validate(stream, run, batch), 3)
        ours += seconds(lambda: detect(stream, run, batch, intake), 3)
        rows = open_rows(stream.store, DAY, batch.rows)
        each = [
            ExpectColumnValuesToBeBetween(column=name, min_value=-130, max_value=0)
            for name in rows.profile.features
        ]
        peer = seconds(lambda: run_suite("each column", each, rows), 2)
    print(f"validate and detect       {ours:6.2f} s\none expectation a column  {peer:6.2f} s")
    print(f"{peer / ours:.1f} times as fast, on {args.rows:,} rows × {args.features}")


if __name__ == "__main__":
    main()
