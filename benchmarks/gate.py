"""Measures the promotion gate on the real evolutions, with good candidates and with spoiled ones.

Each evolution is landed as a stream and run through the pipeline's own steps. The live model is the one
trained on the previous stage's labels. The candidate is that of the night when the old features have gone.
"""

import argparse
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.accuracy.datasets import data_folder
from benchmarks.accuracy.evolutions import FAMILIES, Evolution
from benchmarks.tables import table_stream
from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.model.batch import predict
from fdesl_tasks.night.running import Night, run_day
from fdesl_tasks.night.table import STEPS
from fdesl_tasks.registry.days import read_rows
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.registry.versions import load_scorer
from fdesl_tasks.stream import Stream

LABELLED, FIRST_MODEL, OVERLAP, CURRENT = (date(2026, 3, number) for number in (1, 2, 3, 4))


def land(folder: Path, area: str, day: date, table: pd.DataFrame) -> None:
    (folder / area / str(day)).mkdir(parents=True, exist_ok=True)
    ids = pl.Series("id", [f"{row:05d}" for row in range(len(table))])
    pl.from_pandas(table).insert_column(0, ids).write_parquet(folder / area / str(day) / "part.parquet")


def spoil(task: Evolution, how: str, seed: int) -> Evolution:
    if how == "shuffled pairs":
        evolving, new = task.evolving.copy(), task.current.columns.difference(task.previous.columns)
        evolving[new] = evolving[new].to_numpy()[np.random.default_rng(seed).permutation(len(evolving))]
        return replace(task, evolving=evolving)
    if how == "flipped labels":
        classes, codes = np.unique(task.labels, return_inverse=True)
        return replace(task, labels=classes[(codes + 1) % len(classes)])
    return task


def run_without_training(stream: Stream, day: date) -> None:
    night = Night(stream, day)
    if night.take(STEPS["ingest"]):
        for name in ("validate", "take_labels", "detect", "promote", "score"):
            night.take(STEPS[name])


def trial(folder: Path, task: Evolution) -> dict[str, object]:
    """Carries a stream that has its first model through the change, and grades both models."""
    stream = table_stream(folder)
    land(folder, "labels", LABELLED, pd.DataFrame({"label": task.labels.astype(str)}))
    land(folder, "landing", OVERLAP, task.evolving)
    land(folder, "landing", CURRENT, task.current)
    run_without_training(stream, OVERLAP)
    with suppress(DayFailedError):  # after a refusal, the live model may have no feature left
        run_day(stream, CURRENT)
    accepted = read_ledger(stream.store).accepted()[CURRENT]
    if accepted.attempt is None or accepted.attempt.parent is None:
        raise SystemExit(f"There was no candidate on a day that was {accepted.verdict}.")
    rows, attempt = read_rows(stream.store, CURRENT, accepted.rows), accepted.attempt
    candidate, live = (
        100 * float(np.mean(predict(load_scorer(stream.store, str(version)), rows) == task.truth.astype(str)))
        for version in (attempt.version, attempt.parent)
    )
    return {"passed": attempt.outcome == "promoted", "candidate": candidate, "live": live}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="default: FDESL_DATA_DIR")
    parser.add_argument("--family", action="append", choices=FAMILIES, help="default: all")
    parser.add_argument("--evolutions", type=int, default=4)
    args = parser.parse_args()
    trials = []
    for family in args.family or FAMILIES:
        for seed in range(args.evolutions):
            task = FAMILIES[family](data_folder(args.data), seed)
            with tempfile.TemporaryDirectory() as name:
                start = Path(name, "start")
                land(start, "labels", LABELLED, pd.DataFrame({"label": task.labels.astype(str)}))
                for day in (LABELLED, FIRST_MODEL):
                    land(start, "landing", day, task.previous)
                    run_day(table_stream(start), day)
                for how in ("good", "shuffled pairs", "flipped labels"):
                    found = trial(shutil.copytree(start, Path(name, how)), spoil(task, how, seed))
                    trials.append({"family": family, "made with": how, **found})
                    print(seed, trials[-1], flush=True)
    table = pd.DataFrame(trials)
    lead = table["candidate"] - table["live"]
    table["passed, 2 points worse"] = table["passed"] & (lead < -2)
    table["refused, 2 points better"] = ~table["passed"] & (lead > 2)
    counts = dict.fromkeys(table.select_dtypes(bool).columns, "sum")
    summary = table.groupby("made with", sort=False).agg(
        {"family": "size", **counts, "candidate": "mean", "live": "mean"}
    )
    print(summary.rename(columns={"family": "trials"}).round(1).to_string())


if __name__ == "__main__":
    main()
