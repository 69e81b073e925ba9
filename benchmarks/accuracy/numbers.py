"""Evolutions in time order whose target is a number, cut as those of `timelines` are."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.accuracy import datasets, timelines
from benchmarks.accuracy.timelines import KEY, Family, Recording, by_id, by_time, shuffled, staged
from fdesl_tasks.learning import EDMRegressor


def _table(folder: Path, name: str, target: str = "target") -> pd.DataFrame:
    rows = datasets.recording(folder, name).rename(columns={"step": "time"})
    return rows.assign(target=rows[target]).drop(columns=[] if target == "target" else target)


def _road(target: str, survivors: tuple[str, ...], offset: int) -> Family:
    def family(folder: Path, seed: int) -> Recording:
        rows = _table(folder, "air-quality", target).dropna(subset=["target", "T"]).assign(id="road")
        sensors = shuffled(rows.filter(like="PT08").columns, seed + offset)
        return by_time(rows), [(*sensors[:2], *survivors), (*sensors[2:], *survivors)]

    return family


def _beacon(survey: str, offset: int) -> Family:
    def family(folder: Path, seed: int) -> Recording:
        rows = _table(folder, "ble-office", "x").query(f"survey == '{survey}'")
        receivers = shuffled(rows.filter(like="sensor").columns, seed + offset)
        return by_id(rows.assign(id=rows["take"].astype(str)), 1400 + seed), [receivers[:6], receivers[6:]]

    return family


def _cut(name: str, target: str, old: tuple[str, ...], new: tuple[str, ...]) -> Family:
    return lambda folder, _: (by_time(_table(folder, name, target)), [old, new])


def _dust(folder: Path, seed: int) -> Recording:
    rows = _table(folder, "airsenseur-pm10")
    stages = np.digitize(rows["time"].rank(pct=True), (0.4, 0.55))
    return rows.assign(stage=stages), [("opcn3", "sht31"), ("pms5003", "sht31")]


def _no2(folder: Path, seed: int) -> Recording:
    boxes = shuffled(["box40641B", "box4065D0", "box4065E0"], seed)
    return by_time(_table(folder, "airsenseur-no2")), [boxes[:1], boxes[1:2]]


def _wheat(folder: Path, seed: int) -> Recording:
    return by_id(_table(folder, "nir-wheat"), 1500 + seed), [(f"a{1 + seed // 2 % 3}",), ("b_",)]


def _sonar(folder: Path, seed: int) -> Recording:
    sonars = shuffled(_table(folder, "wall-robot").filter(like="range").columns, seed + 6)
    return by_time(_table(folder, "wall-robot", sonars[0])), [sonars[1:12], sonars[12:]]


def _tilt(folder: Path, seed: int) -> Recording:
    rows, _ = timelines.ward(folder, seed)
    return rows.assign(target=rows["vertical"]), [("frontal", "lateral"), ("rssi_",)]


_COMPRESSOR = "compressor", "generator", "ambient"
TUNED: dict[str, Family] = {
    "wind": _cut("wind-mast-lidar", "target", ("mast",), ("lidar",)),
    "dust": _dust,
    "no2": _no2,
    "wheat": _wheat,
    "carbon_monoxide": _road("CO(GT)", ("T", "RH"), 0),
    "position": _beacon("tracks", 0),
    "turbine": _cut("gas-turbine", "target", ("turbine", "ambient"), _COMPRESSOR),
}
LEFT_OUT: dict[str, Family] = {
    "road_no2": _road("NO2(GT)", ("T", "RH"), 12),
    "humidity": _road("AH", ("T",), 20),
    "sonar": _sonar,
    "fixed_points": _beacon("set_1", 14),
    "tilt": _tilt,
    "wind_aloft": _cut("wind-mast-lidar", "lidar_speed142m", ("mast",), ("lidar_speed5", "lidar_speed6")),
    "exhaust": _cut("gas-turbine", "turbine_after_temp", ("turbine", "ambient"), _COMPRESSOR),
}
"""No choice of the method has looked at these."""


def compare(folder: Path, seeds: range, families: dict[str, Family]) -> pd.DataFrame:
    """Gives each family's means, and theirs."""
    runs = {
        name: [_measure(family(folder, seed), seed) for seed in seeds] for name, family in families.items()
    }
    table = pd.DataFrame({name: pd.DataFrame(found).mean() for name, found in runs.items()}).T
    table.loc["mean"] = table.mean()
    return table


def _measure(recording: Recording, seed: int) -> dict[str, float]:
    (before, both, after), old, new = staged(recording, seed)
    truth, current, labels = after["target"].to_numpy(float), after[KEY + new], before["target"]
    guessing = np.abs(truth - labels.median())

    def skill(predicted: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        return float(100 * (1 - np.abs(predicted - truth)[rows].mean() / guessing[rows].mean()))

    teacher, student = (
        make_pipeline(
            SimpleImputer(keep_empty_features=True), StandardScaler(), RidgeCV(np.logspace(-3, 3, 7))
        )
        for _ in range(2)
    )
    student.fit(both[new], teacher.fit(before[old], labels).predict(both[old]))

    model, started = EDMRegressor(random_state=seed, id_column="id", time_column="time"), time.process_time()
    model.fit(before[KEY + old], labels, evolving=both[list(dict.fromkeys(KEY + old + new))], current=current)
    seconds, predicted = time.process_time() - started, model.predict(current)
    (low, high), error = model.predict_interval(current).T, np.abs(predicted - truth).mean()
    estimate, asked = model.estimate(current), model.rows_to_label(current, 50)
    refined = model.refine(current.iloc[asked], truth[asked], current=current)
    return {
        "linear": skill(student.predict(after[new])),
        "fdesl": skill(predicted),
        "50 labels": skill(refined.predict(current), np.setdiff1d(np.arange(len(truth)), asked)),
        "covered": 100 * np.mean((low <= truth) & (truth <= high)),
        "width": np.mean(high - low) / error,
        "estimate off by": np.exp(abs(np.log(estimate.error / error))),
        "its interval held": 100 * (estimate.interval[0] <= error <= estimate.interval[1]),
        "fit seconds": seconds,
    }
