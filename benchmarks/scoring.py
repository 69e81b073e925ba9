"""Times the score step, stored rows to stored scores, beside a minimal loop over the same files and model.

Each try runs in a process of its own, so that its peak memory can be told. Imports are not timed.
"""

import argparse
import json
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.tables import land, signals, table_stream
from benchmarks.timing import Cost, cost, in_fresh_process
from fdesl_tasks.model.runtime import usable_cpus
from fdesl_tasks.night.score import score
from fdesl_tasks.registry.days import part_key
from fdesl_tasks.registry.ledger import Ledger, read_ledger, update_ledger
from fdesl_tasks.rows.files import write_table
from fdesl_tasks.storage import keys

EVE, DAY = date(2026, 3, 1), date(2026, 3, 2)
FEATURES, BATCH = 64, 4096


def prepare(folder: Path, rows: int) -> None:
    """A trained model, and a day whose rows are swapped for many, written part by part."""
    from fdesl_tasks.night.running import run_day

    stream = table_stream(folder)
    for day in (EVE, DAY):
        land(folder, day, 2000, FEATURES, labelled=day == EVE)
        run_day(stream, day)
    size = stream.settings.split.score_cells // (FEATURES + 2)
    starts, run = range(0, rows, size), read_ledger(stream.store).accepted()[DAY].rows.run
    for number, start in enumerate(starts):
        part = signals(DAY, min(size, rows - start), FEATURES, start)[0]
        write_table(stream.store, part_key(keys.ROWS, DAY, run, number), part)

    def swap(ledger: Ledger) -> Ledger:
        accepted = ledger.accepted()[DAY]
        many = accepted.rows.replace(parts=len(starts), count=rows)
        return ledger.with_day(DAY, ledger.days[DAY].replace(accepted=accepted.replace(rows=many)))

    update_ledger(stream.store, swap)


def with_fdesl(folder: Path) -> Cost:
    stream = table_stream(folder)
    update_ledger(stream.store, lambda ledger: ledger.with_day(DAY, ledger.days[DAY].replace(scores=None)))
    return cost(lambda: score(stream, DAY))


def with_a_loop(folder: Path) -> Cost:
    store = table_stream(folder).store
    model = store.url(keys.ModelFiles(str(read_ledger(store).live)).onnx)

    def loop() -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = usable_cpus()
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        about = session.get_modelmeta().custom_metadata_map
        names, classes = json.loads(about["feature_names"]), json.loads(about["classes"])
        for file in Path(store.url(keys.day_folder(keys.ROWS, DAY))).glob("*/*.parquet"):
            rows = pq.ParquetFile(file).read()
            values = np.stack([rows[name].to_numpy() for name in names]).T
            batches = (np.ascontiguousarray(values[at : at + BATCH]) for at in range(0, len(values), BATCH))
            found = np.concatenate(
                [session.run(["probabilities"], {"features": batch})[0] for batch in batches]
            )
            scores = {
                "id": rows["id"],
                "time": rows["time"],
                "prediction": pa.array(classes).take(found.argmax(1)),
            }
            pq.write_table(pa.table(scores | dict(zip(classes, found.T, strict=True))), folder / file.name)

    pa.array(["a"]).take(np.zeros(1, int)).to_numpy(zero_copy_only=False)  # pyarrow imports on first use
    return cost(loop)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--tries", type=int, default=3, help="the quickest counts")
    args = parser.parse_args()
    for rows in args.rows:
        with tempfile.TemporaryDirectory() as name:
            in_fresh_process(prepare, Path(name), rows)
            tries = [
                [in_fresh_process(way, Path(name)) for way in (with_fdesl, with_a_loop)]
                for _ in range(args.tries)
            ]
        ours, peer = zip(*tries, strict=True)
        for way, costs in (("fdesl", ours), ("loop", peer)):
            print(
                f"{rows:>11,} rows  {way:<6}{min(costs).seconds:6.2f} s "
                f"{max(each.peak_gb for each in costs):5.2f} GB"
            )
        print(f"{min(peer).seconds / min(ours).seconds:.2f} of the loop's speed")


if __name__ == "__main__":
    main()
