"""Times the search for one thing on a day of a million rows, from the store to the finished page.

Each id comes again and again, so it lies in every part of the day. `first` is the first search of a process.
"""

import argparse
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks.scoring import DAY, FEATURES, prepare
from benchmarks.tables import table_stream
from benchmarks.timing import in_fresh_process, seconds
from fdesl_tasks.registry.days import part_key
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.rows.files import read_table, write_table
from fdesl_tasks.storage import keys


def score_with_ids(folder: Path, ids: int) -> None:
    from fdesl_tasks.night.score import rescore

    stream, start = table_stream(folder), 0
    stored = read_ledger(stream.store).accepted()[DAY].rows
    for number in range(stored.parts):
        part = read_table(stream.store, key := part_key(keys.ROWS, DAY, stored.run, number))
        row, step = pl.int_range(start, start + part.height), 86_400_000 * ids // stored.count
        times = pl.col("time").dt.truncate("1d") + pl.duration(milliseconds=row // ids * step)
        write_table(
            stream.store, key, part.with_columns(id=(row % ids).cast(pl.String).str.zfill(24), time=times)
        )
        start += part.height
    rescore(stream, DAY)


def search(folder: Path) -> dict[str, float]:
    started = time.perf_counter()
    from fdesl_tasks.monitoring.rendering import Links
    from fdesl_tasks.monitoring.thing_pages import explanation_page

    def page(thing: str) -> str:
        return explanation_page(table_stream(folder), Links("", ""), thing, DAY)

    known = "0".zfill(24)
    assert 'id="rows"' in page(known)
    first = time.perf_counter() - started
    return {
        "first": first,
        "found": seconds(lambda: page(known), 3),
        "not found": seconds(lambda: page("x"), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        in_fresh_process(prepare, folder := Path(name), rows)
        for ids in 10_000, 10:
            in_fresh_process(score_with_ids, folder, ids)
            taken = ", ".join(
                f"{what} {took:.2f} s" for what, took in in_fresh_process(search, folder).items()
            )
            print(f"{rows:,} rows of {FEATURES} features and {ids:,} ids: {taken}")


if __name__ == "__main__":
    main()
