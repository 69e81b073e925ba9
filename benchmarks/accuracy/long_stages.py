"""What more rows buy, on evolutions whose stages are longer than the usual thousand rows or so."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy import datasets
from benchmarks.accuracy.evolutions import Evolution, cut
from benchmarks.accuracy.field import ACCELEROMETER
from fdesl_tasks.learning import EDMClassifier, SupervisedClassifier

LIMITS = (10_000, 200_000)
_SIMULATED_STAGES = np.repeat(range(3), (200_000, 50_000, 50_000))


def wifi_months(folder: Path, seed: int) -> Evolution:
    """Eight months of scans are labelled. The steady access points are split at random into old and new."""
    about, signals = datasets.wifi(folder)
    masks = [about["month"].between(*months) for months in ((13, 20), (21, 23), (24, 25))]
    is_steady = np.all([signals[mask].notna().mean() > 0.15 for mask in masks], axis=0)
    steady = np.random.default_rng(seed).permutation(signals.columns[is_steady].to_numpy())
    return cut(signals, about["zone"], steady[::2], steady[1::2], [np.flatnonzero(mask) for mask in masks])


def ward_trials(folder: Path, seed: int) -> Evolution:
    """Every read of one room. A tag's radio replaces its accelerometer, or the reverse."""
    reads = datasets.ward(folder, room=1)
    trials = np.random.default_rng(seed).permutation(reads["trial"].unique())
    stages = [np.flatnonzero(reads["trial"].isin(part)) for part in np.split(trials, (30, 45))]
    radio = reads.columns[reads.columns.str.startswith(("rssi", "phase", "frequency"))]
    old, new = (radio, ACCELEROMETER) if seed % 2 else (ACCELEROMETER, radio)
    return cut(reads, reads["activity"], old, new, stages)


def many_clumps(seed: int) -> Evolution:
    """Four classes of 32 clumps each, seen through saturating sensors. Their border is intricate."""
    rng, rows = np.random.default_rng(seed), len(_SIMULATED_STAGES)
    clump = rng.integers(128, size=rows)
    state = 1.6 * rng.normal(size=(128, 6))[clump] + 0.5 * rng.normal(size=(rows, 6))
    readings = np.tanh(state @ rng.normal(size=(6, 24)) / 5) + 0.08 * rng.normal(size=(rows, 24))
    return _halves(readings, clump % 4)


def weak_sensors(seed: int) -> Evolution:
    """Twenty classes, and 64 sensors on each side, of which each says little."""
    rng, rows = np.random.default_rng(seed), len(_SIMULATED_STAGES)
    labels = rng.integers(20, size=rows)
    return _halves(rng.normal(0, 0.25, (20, 128))[labels] + rng.normal(size=(rows, 128)), labels)


def _halves(readings: np.ndarray, labels: np.ndarray) -> Evolution:
    table = pd.DataFrame(readings.astype(np.float32)).add_prefix("sensor_")
    old, new = np.split(table.columns.to_numpy(), 2)
    return cut(table, labels, old, new, [np.flatnonzero(stage == _SIMULATED_STAGES) for stage in range(3)])


def gains(folder: Path, seeds: range) -> pd.DataFrame:
    """Gives each estimator's accuracy and CPU seconds at each `max_rows`."""
    families: dict[str, Callable[[int], Evolution]] = {
        "wifi": partial(wifi_months, folder),
        "ward": partial(ward_trials, folder),
        "clumps, simulated": many_clumps,
        "weak sensors, simulated": weak_sensors,
    }
    rows = {}
    for name, family in families.items():
        figures = [_measure(family(seed), seed) for seed in seeds]
        for method in ("supervised", "EDM"):
            rows[f"{name}: {method}"] = pd.DataFrame([each[method] for each in figures]).mean()
    return pd.DataFrame(rows).T


def _measure(task: Evolution, seed: int) -> dict[str, dict[str, float]]:
    """The supervised model learns from three quarters of the previous stage, and predicts the last."""
    end = len(task.labels) * 3 // 4
    figures: dict[str, dict[str, float]] = {"supervised": {}, "EDM": {}}
    for limit in LIMITS:
        started = time.process_time()
        plain = SupervisedClassifier(random_state=seed, max_rows=limit)
        plain.fit(task.previous[:end], task.labels[:end])
        between = time.process_time()
        model = EDMClassifier(random_state=seed, max_rows=limit)
        model.fit(task.previous, task.labels, evolving=task.evolving, current=task.current)
        ended = time.process_time()
        figures["supervised"] |= {
            f"accuracy, {limit:,} rows": 100 * plain.score(task.previous[end:], task.labels[end:]),
            f"CPU seconds, {limit:,}": between - started,
        }
        figures["EDM"] |= {
            f"accuracy, {limit:,} rows": task.accuracy(model.predict(task.current)),
            f"CPU seconds, {limit:,}": ended - between,
        }
    return figures
