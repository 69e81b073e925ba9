"""What a few labels do to the pipeline after the real replacement of access points.

Each set of labels is for one day, and the six days with data after it are graded. In the last two trials the
access points are then replaced again, by noisy copies of themselves, with one day of overlap.
"""

import argparse
import logging
import shutil
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import datasets
from benchmarks.streams import answer_request, grade, land_wifi, place
from benchmarks.tables import table_stream
from fdesl_tasks.night.labels import ask_for_labels
from fdesl_tasks.night.running import run_day

LABELLED_DAY = date(2017, 6, 2)


def label_sets(truth: pd.DataFrame) -> dict[str, pd.DataFrame]:
    shuffled, classes = truth.sample(frac=1, random_state=0), sorted(set(truth["label"]))
    spoiled = shuffled[:50].copy()
    spoiled.loc[spoiled.index[::10], "label"] = spoiled["label"][::10].map(
        dict(zip(classes, np.roll(classes, 1), strict=True))
    )
    two_classes = shuffled[shuffled["label"].isin(classes[:2])][:40]
    return {
        "none": shuffled[:0],
        "30 at random": shuffled[:30],
        "50 at random": shuffled[:50],
        "50, five of them wrong": spoiled,
        "40 from two classes": two_classes,
        "50 from fdesl ask": shuffled[:0],
        "none, replaced again": shuffled[:0],
        "40 from two classes, replaced again": two_classes,
    }


def replace_again(folder: Path, days: list[date]) -> None:
    """The first of the days has both sets."""
    rng = np.random.default_rng(0)
    for day in days:
        old = pd.read_csv(file := place(folder, "landing", day, "reads.csv"), dtype={"epc": str})
        new = old.assign(reader="successor", rssi=(old["rssi"] + rng.normal(-3, 2, len(old))).round())
        pd.concat([old, new] if day == days[0] else [new]).to_csv(file, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="default: FDESL_DATA_DIR")
    data = datasets.data_folder(parser.parse_args().data)
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as temporary:
        truth = land_wifi(data, start := Path(temporary, "start"), only_replaced=True)
        days = sorted(date.fromisoformat(path.name) for path in (start / "landing").iterdir())
        later = [day for day in days if day > LABELLED_DAY][:6]
        for day in (day for day in days if day <= LABELLED_DAY):
            run_day(table_stream(start, kind="rfid"), day)
        known = truth[truth["day"] == LABELLED_DAY]
        for number, (name, labels) in enumerate(label_sets(known).items()):
            folder, graded = shutil.copytree(start, Path(temporary, str(number))), later
            stream = table_stream(folder, kind="rfid")
            if len(labels):
                labels[["id", "label"]].to_csv(
                    place(folder, "labels", LABELLED_DAY, "labels.csv"), index=False
                )
            if name.endswith("ask"):
                ask_for_labels(stream, LABELLED_DAY, 50)
                answer_request(stream, folder, LABELLED_DAY, known)
            if name.endswith("again"):
                replace_again(folder, later[2:])
                graded = later[3:]
            for day in later:
                run_day(stream, day)
            print(f"{name:<38}{grade(stream, truth[truth['day'].isin(graded)]):.1%}", flush=True)


if __name__ == "__main__":
    main()
