"""Times a night on day 1,000 beside one on day 30, and counts their S3 requests.

The history is made of real nights in a folder, each with labels, and is then copied to the bucket. So that
this takes minutes, only its first nights train. Two nights are measured at each age: one that trains on new
labels, and one that keeps its model. Each runs as the command `fdesl run`, and in a process that has
imported everything already, which shows any growth most sharply.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.tables import land, table_stream
from benchmarks.timing import seconds
from fdesl_tasks.config import S3Settings
from fdesl_tasks.night.running import run_day
from fdesl_tasks.storage import Store
from fdesl_tasks.storage.s3 import S3Store, default_client
from fdesl_tasks.stream import Stream

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

ROWS, FEATURES, TRIES = 1000, 32, 5


def nth(number: int) -> date:
    return date(2023, 1, 1) + timedelta(days=number - 1)


def upload(folder: Path, store: Store, pattern: str) -> None:
    files = [file for file in folder.glob(pattern) if file.is_file()]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda file: store.put(str(file.relative_to(folder)), file.read_bytes()), files))


def as_a_command(stream: Stream, day: date) -> None:
    fdesl = Path(sys.executable).with_name("fdesl")
    command = [str(fdesl), "run", stream.name, f"--day={day}", f"--config={stream.config.path}"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def measure(folder: Path, age: int, client: "S3Client", root: str) -> dict[str, tuple[float, int]]:
    """The quickest night of each kind and, where this process ran it, its requests."""
    bucket, requests = S3Store(client, root), list[None]()
    upload(folder, bucket, "**/*")
    config = table_stream(folder, root, {"s3": {"endpoint_url": client.meta.endpoint_url}}).config
    stream = Stream(config, "bench", lambda _: client)
    client.meta.events.register("before-send.s3", lambda **_: requests.append(None))
    ways: dict[str, Callable[[Stream, date], object]] = {"warm process": run_day, "command": as_a_command}
    # The first night is not counted: it learns the bucket's names for its files.
    turns = ["warm process", *(way for way in ways for _ in range(2 * TRIES))]
    nights = defaultdict(list)
    with tempfile.TemporaryDirectory() as name:
        for step, way in enumerate(turns):
            day = nth(age + step - 1)
            land(Path(name), day, ROWS, FEATURES, labelled=step % 2 == 0)
            upload(Path(name), bucket, f"*/{day}/*")
            requests.clear()
            taken = seconds(partial(ways[way], stream, day))
            if step:
                nights[f"{'trains' if step % 2 else 'keeps'}, {way}"].append((taken, len(requests)))
    bucket.delete(entry.key for entry in bucket.list())
    return {kind: min(found) for kind, found in nights.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bucket", help="an s3:// prefix to work under; it is left as it was")
    parser.add_argument("--endpoint-url")
    parser.add_argument("--days", type=int, nargs=2, default=[30, 1000])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        growing, done = Path(name, "growing"), 0
        for age in args.days:
            for number in range(done + 1, age - 1):
                land(growing, nth(number), ROWS, FEATURES, labelled=True)
                training = {"min_labelled_rows": 20 if number < 4 else 10**9}
                run_day(table_stream(growing, training=training), nth(number))
            done = age - 2
            shutil.copytree(growing, Path(name, str(age)))
        settings, root = S3Settings(endpoint_url=args.endpoint_url), args.bucket.rstrip("/")
        found = [
            measure(Path(name, str(age)), age, default_client(settings), f"{root}/{uuid.uuid4().hex}")
            for age in args.days
        ]
    for kind in found[0]:
        (young_time, young_requests), (old_time, old_requests) = (each[kind] for each in found)
        times = f"{young_time:5.2f} s to {old_time:5.2f} s ({old_time / young_time:.2f} times)"
        print(f"{kind:<22}{times}", f"{young_requests} to {old_requests} requests" if young_requests else "")


if __name__ == "__main__":
    main()
