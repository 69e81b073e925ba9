"""Times a day of many small files, from the files to rows, beside pyarrow reading them one by one."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import polars as pl
from pyarrow import csv, json

from benchmarks.ingest import DAY, SETTINGS, write_reads
from benchmarks.timing import cpu_seconds
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.kinds.reading import read_batch

FORMATS: dict[str, tuple[Callable[..., object], Callable[..., object]]] = {
    "csv": (pl.DataFrame.write_csv, csv.read_csv),
    "jsonl": (pl.DataFrame.write_ndjson, json.read_json),
}


def write_files(folder: Path, form: str, files: int, lines: int) -> list[LandedFile]:
    write_reads(folder / "all", files * lines)
    landed = [LandedFile(f"{number:05d}.{form}", folder / f"{number}.{form}") for number in range(files)]
    for file, reads in zip(landed, pl.read_csv(folder / "all").iter_slices(lines), strict=True):
        FORMATS[form][0](reads, file.path)
    return landed


def with_fdesl(files: list[LandedFile], reads: int) -> None:
    kind = kind_of(SETTINGS)
    batch = read_batch(kind, files, DAY)
    kind.build_rows(batch.observations, DAY, [], {})
    if batch.accepted != reads:
        raise SystemExit(f"Only {batch.accepted:,} of {reads:,} reads were accepted.")


def compare(form: str, count: int, lines: int, tries: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        files = write_files(Path(folder), form, count, lines)
        ours = cpu_seconds(lambda: with_fdesl(files, count * lines), tries)
        peer = cpu_seconds(lambda: [FORMATS[form][1](file.path) for file in files], tries)
    return f"{form:<6} fdesl {ours:.2f} CPU s, pyarrow {peer:.2f} CPU s: {ours / peer:.1f} times as long"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--lines", type=int, default=20)
    parser.add_argument("--tries", type=int, default=3, help="the quickest counts")
    args = parser.parse_args()
    for form in FORMATS:
        print(compare(form, args.files, args.lines, args.tries))


if __name__ == "__main__":
    main()
