"""Evolutions in time order, with and without each id's history.

A stage is whole ids or one span of each, so no graded row has a neighbour in training. Odd seeds swap the old
and the new sensors.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import recall_score

from benchmarks.accuracy import datasets
from fdesl_tasks.learning import EDMClassifier
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.sequences import Sequences

KEY = ["id", "time"]
MOST_ROWS = 3000, 800, 3000

Recording = tuple[pd.DataFrame, Sequence[Iterable[str]]]
"""Rows with `id`, `time`, `target` and `stage`, and how the names of each side's sensors begin."""


def by_time(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(stage=np.digitize(rows.groupby("id")["time"].rank(pct=True), (0.4, 0.55)))


def by_id(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    ids = np.random.default_rng(seed).permutation(np.array(rows["id"].unique()))
    stages = np.digitize((np.arange(len(ids)) + 0.5) / len(ids), (0.4, 0.6))
    return rows.assign(stage=rows["id"].map(dict(zip(ids, stages, strict=True))))


def shuffled(names: Iterable[str], seed: int) -> list[str]:
    return list(np.random.default_rng(1200 + seed // 2).permutation(list(names)))


def ward(folder: Path, seed: int) -> Recording:
    reads = datasets.ward(folder, room=1)
    rows = reads.assign(
        id=reads["trial"].astype(str), time=reads["seconds"], target=reads["activity"].astype(str)
    )
    return by_id(rows.drop_duplicates(KEY), 1300 + seed), [("frontal", "vertical", "lateral"), ("rssi_",)]


def walks(folder: Path, seed: int) -> Recording:
    scans = datasets.recording(folder, "ble-office").query("survey == 'tracks'")
    zones = 2 * np.digitize(scans["x"], (6.9, 13.8)) + (scans["y"] > 8.8)
    receivers = shuffled(scans.filter(like="sensor").columns, seed)
    return by_id(scans.assign(id=scans["take"].astype(str), target=zones), 1400 + seed), [
        receivers[:6],
        receivers[6:],
    ]


def room(folder: Path, seed: int) -> Recording:
    rows, desks = datasets.recording(folder, "room-occupancy")[::2], shuffled(["S1", "S2", "S3", "S4"], seed)
    stage = rows["time"].dt.strftime("%m-%d").map({"12-22": 0, "12-23": 1, "01-10": 2})
    return rows.assign(id="room", target=rows["people"], stage=stage), [
        (*desks[:2], "S6"),
        (*desks[2:], "S7"),
    ]


def office(folder: Path, seed: int) -> Recording:
    rows = datasets.recording(folder, "office-occupancy")
    return by_time(rows.assign(id="office", target=rows["Occupancy"])), [
        ("Light", "Humidity"),
        ("CO2", "Temperature"),
    ]


def phone_watch(folder: Path, seed: int) -> Recording:
    return by_time(datasets.recording(folder, "phone-watch")), [("phone",), ("watch",)]


def robot(folder: Path, seed: int) -> Recording:
    rows = datasets.recording(folder, "wall-robot").rename(columns={"step": "time"})
    sonars = shuffled(rows.filter(like="range").columns, seed)
    return by_time(rows), [sonars[:12], sonars[12:]]


Family = Callable[[Path, int], Recording]
FAMILIES: dict[str, Family] = {
    each.__name__: each for each in (ward, walks, room, office, phone_watch, robot)
}


def compare(folder: Path, seeds: range, families: dict[str, Family]) -> pd.DataFrame:
    """Gives each family's means, and theirs."""
    runs = {name: [_measure(each(folder, seed), seed) for seed in seeds] for name, each in families.items()}
    table = pd.DataFrame({name: pd.DataFrame(found).mean() for name, found in runs.items()}).T
    table.loc["mean"] = table.mean()
    table["right when sure"] = 100 * table.pop("sure and right") / table["sure"]
    return table


def staged(recording: Recording, seed: int) -> tuple[list[pd.DataFrame], list[str], list[str]]:
    """The three stages, the old columns and the new."""
    rows, sides = recording[0].sort_values(KEY, kind="stable"), recording[1][:: -1 if seed % 2 else 1]
    old, new = ([name for name in rows.columns if name.startswith(tuple(side))] for side in sides)
    stages = [rows[rows["stage"] == number] for number in range(3)]
    step = -(-max(len(stages[0]), len(stages[2])) // MOST_ROWS[0])  # one pace for all stages
    return [s[seed // 2 % step :: step][:n] for s, n in zip(stages, MOST_ROWS, strict=True)], old, new


def _measure(recording: Recording, seed: int) -> dict[str, float]:
    (before, both, after), old, new = staged(recording, seed)
    truth, ids = after["target"].to_numpy(), pd.factorize(after["id"])[0]

    def fitted(keys: list[str]) -> EDMClassifier:
        model = EDMClassifier(random_state=seed, **{f"{key}_column": key for key in keys})  # type: ignore[arg-type]
        evolving = both[list(dict.fromkeys(keys + old + new))]
        return model.fit(before[keys + old], before["target"], evolving=evolving, current=after[keys + new])

    def changes(classes: NDArray[np.generic]) -> int:
        return int(np.sum((ids[1:] == ids[:-1]) & (classes[1:] != classes[:-1])))

    alone, started = fitted([]), time.process_time()
    model, seconds = fitted(KEY), time.process_time() - started
    predicted, rowwise, sure = (
        model.predict(after),
        alone.predict(after),
        model.predict_proba(after).max(axis=1) > 0.9,
    )
    accuracy, (low, high) = np.mean(predicted == truth), model.accuracy_interval_
    return {
        "rows alone": 100 * np.mean(rowwise == truth),
        "with history": 100 * accuracy,
        "balanced": 100 * recall_score(truth, predicted, labels=np.unique(truth), average="macro"),
        "flicker alone": changes(rowwise) / max(changes(truth), 1),
        "flicker": changes(predicted) / max(changes(truth), 1),
        "estimate error": 100 * abs(model.estimated_accuracy_ - accuracy),
        "covered": 100.0 * (low <= accuracy <= high),
        "sure": 100 * sure.mean(),
        "sure and right": 100 * np.mean(sure & (predicted == truth)),
        "fit seconds": seconds,
        "speed": 100 * _scoring_seconds(alone, after) / _scoring_seconds(model, after),
    }


def _scoring_seconds(model: EDMClassifier, rows: pd.DataFrame, copies: int = 30) -> float:
    """For many copies of the rows, as so many ids that are read in turn."""
    scorer = Scorer(model.to_onnx_bytes(), "cpu")
    readings = rows[scorer.feature_names].to_numpy(np.float32).repeat(copies, axis=0)
    steps, ids = np.divmod(np.arange(len(readings)), copies)
    started = time.process_time()
    if scorer.persistence:
        scorer.follow(readings.__getitem__, Sequences.of(ids, steps * scorer.persistence.pace_seconds))
    else:
        scorer.answers(readings)
    return time.process_time() - started
