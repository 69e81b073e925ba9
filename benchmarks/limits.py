"""Times files at and past the limits, each in a process of its own, to rows or to their refusal."""

import gzip
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.ingest import DAY
from benchmarks.timing import cost, in_fresh_process
from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.kinds.reading import make_rows, read_batch


def lines(header: str, line: str, count: int) -> Callable[[], bytes]:
    return lambda: (header + "".join(line.replace("#", str(n)) + "\n" for n in range(count))).encode()


KEYS = ("", '{"id":"r#","c#":1}')
SENSORS = ("id,time,sensor,value\n", "r#,2026-03-01T08:00:00Z,s#,#.5")
ANTENNAS = ("epc,time,reader,antenna,rssi\n", "AB#,2026-03-01T08:00:00Z,dock,#,-50")
FILES: dict[str, tuple[str, Callable[[], bytes]]] = {
    **{f"{n:,} JSON keys": ("table", lines(*KEYS, n)) for n in (10_000, 49_000, 100_000)},
    **{f"{n:,} sensors": ("table", lines(*SENSORS, n)) for n in (50_000, 100_000)},
    **{f"{n:,} antennas": ("rfid", lines(*ANTENNAS, n)) for n in (50_000, 100_000)},
    "a thousandfold gzip": ("table", lambda: gzip.compress(b"id,a\n" + b"x,1\n" * 10**8)),
    "100,000 nested [": ("table", lambda: b"[" * 100_000 + b"]" * 100_000),
    "a gzip in a gzip": ("table", lambda: gzip.compress(gzip.compress(b"id,a\n" + b"x,1\n" * 10**7))),
}


def write(name: str, path: Path) -> None:
    path.write_bytes(FILES[name][1]())


def measure(name: str, path: Path) -> str:
    kind, outcome = kind_of(InputSettings(kind=FILES[name][0])), []

    def read() -> None:
        try:
            observations = read_batch(kind, [LandedFile(path.name, path)], DAY).observations
            rows, _ = make_rows(kind, observations, DAY, [], {})
            outcome.append(f"{rows.height:,} rows × {len(rows.columns) - 2:,}")
        except InputError as error:
            outcome.append(str(error))

    taken = cost(read)
    return f"{name:<20}{taken.seconds:6.2f} s {taken.peak_gb:5.2f} GB  {outcome[0]}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in FILES:
            in_fresh_process(write, name, path := Path(folder, "file"))
            print(in_fresh_process(measure, name, path), flush=True)


if __name__ == "__main__":
    main()
