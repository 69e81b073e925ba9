"""What the estimator costs: scoring speed by preset and after labels, and training on a long history."""

import time
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.accuracy import simulated
from benchmarks.accuracy.comparison import Families, fit
from benchmarks.accuracy.few_labels import REQUEST
from fdesl_tasks.learning import PRESETS
from fdesl_tasks.model.runtime import Scorer

SCORED_ROWS = 10_000


def scoring_speed(families: Families) -> pd.DataFrame:
    """Gives thousands of rows a CPU second in onnxruntime. Only a network's shape matters to that."""
    presets = {"default": PRESETS["default"], "paper": replace(PRESETS["paper"], steps=1)}
    rows = {}
    for name, family in families.items():
        task = family(0)
        features = np.resize(task.current.to_numpy(np.float32), (SCORED_ROWS, task.current.shape[1]))
        speeds, models = {}, {preset: fit(task, 0, recipe) for preset, recipe in presets.items()}
        asked = models["default"].rows_to_label(task.current, REQUEST)
        models["refined"] = models["default"].refine(
            task.current.iloc[asked], task.truth[asked], current=task.current
        )
        for kind, model in models.items():
            scorer = Scorer(model.to_onnx_bytes(), "cpu")
            times = []
            for _ in range(15):
                started = time.process_time()
                scorer.answers(features)
                times.append(time.process_time() - started)
            speeds[kind] = SCORED_ROWS / min(times) / 1000
        rows[name] = {"columns": features.shape[1], **speeds}
        rows[name]["default over paper"] = speeds["default"] / speeds["paper"]
        rows[name]["refined over default, %"] = 100 * speeds["refined"] / speeds["default"]
    return pd.DataFrame(rows).T


def long_history() -> pd.DataFrame:
    """Gives the time of `fit`, and the peak of the arrays that it allocates beside the caller's frames."""
    task, rng = simulated.warehouse(0), np.random.default_rng(0)
    fit(task, 0)  # the first fit also imports
    rows = {}
    for count in (10_000, 100_000, 1_000_000):
        drawn = rng.integers(len(task.labels), size=count)
        long = replace(task, previous=task.previous.iloc[drawn], labels=task.labels[drawn])
        tracemalloc.start()
        fit(long, 0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        started = time.process_time()
        fit(long, 0)
        rows[f"{count:,} previous rows"] = {
            "CPU seconds": time.process_time() - started,
            "numpy MB": peak / 1e6,
        }
    return pd.DataFrame(rows).T
