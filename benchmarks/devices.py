"""Trains and scores each kind of model on the CPU and, if there is one, on the GPU.

It fails if the two score one file differently. It needs no Airflow, Great Expectations or boto3.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.timing import seconds
from fdesl_tasks.learning import EDMClassifier, EDMRegressor, Model, SupervisedClassifier
from fdesl_tasks.model.runtime import Scorer, usable_cpus

FEATURES, CLASSES = 64, 4
TOLERANCE = 1e-3


def stage(
    rng: np.random.Generator, rows: int, *spaces: str
) -> tuple[pd.DataFrame, np.typing.NDArray[np.int64]]:
    labels = rng.integers(CLASSES, size=rows)
    views = []
    for space in spaces:
        means = np.random.default_rng(list(space.encode())).normal(0, 0.4, (CLASSES, FEATURES))
        views.append(pd.DataFrame(rng.normal(means[labels]).astype(np.float32)).add_prefix(space))
    return pd.concat(views, axis=1), labels


def fits(rows: int, device: str) -> dict[str, Callable[[], Model]]:
    """Each gives a model of the new space, from that many labelled rows. The number is the class's code."""
    rng, keys = np.random.default_rng(0), dict[str, Any](random_state=0, device=device)
    (previous, labels), (current, truth) = stage(rng, rows, "old"), stage(rng, rows, "new")
    later: dict[str, Any] = {
        "evolving": stage(rng, max(500, rows // 20), "old", "new")[0],
        "current": current,
    }
    return {
        "EDM": lambda: EDMClassifier(**keys).fit(previous, labels, **later),
        "EDM, paper": lambda: EDMClassifier(preset="paper", **keys).fit(previous, labels, **later),
        "supervised": lambda: SupervisedClassifier(**keys).fit(current, truth),
        "EDM, a number": lambda: EDMRegressor(**keys).fit(previous, labels.astype(float), **later),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows to score")
    parser.add_argument("--training-rows", type=int, default=200_000, help="labelled rows, and current ones")
    args = parser.parse_args()
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    print(f"{usable_cpus()} cores and {torch.cuda.get_device_name() if 'cuda' in devices else 'no GPU'}")
    unseen, truth = stage(np.random.default_rng(1), args.rows, "new")
    for device in devices:
        first = seconds(fits(100, device)["EDM, a number"]) + seconds(fits(100, device)["EDM"])
        print(f"The first small fits on {device}, which load its libraries, take {first:.1f} s.")

    print(f"{'model':<15}{'device':<7}{'fit, s':>7}{'error':>7}{'rows a second':>15}{'scores differ by':>18}")
    work = {device: fits(args.training_rows, device) for device in devices}
    for name in work["cpu"]:
        for device in devices:
            started, model = time.perf_counter(), work[device][name]()
            taken, onnx = time.perf_counter() - started, model.to_onnx_bytes()
            misses = np.abs(model.predict(unseen[:20_000]) - truth[:20_000])
            error = np.mean(misses if isinstance(model, EDMRegressor) else misses > 0)
            scorer = Scorer(onnx, device)
            values = np.ascontiguousarray(unseen[scorer.feature_names].to_numpy())
            speed = args.rows / seconds(partial(scorer.answers, values), 3)
            gap = np.abs(scorer.answers(values[:20_000]) - Scorer(onnx, "cpu").answers(values[:20_000])).max()
            print(f"{name:<15}{device:<7}{taken:7.1f}{error:7.3f}{speed:15,.0f}{gap:18.0e}", flush=True)
            if gap > TOLERANCE:
                raise SystemExit("The devices disagree.")


if __name__ == "__main__":
    main()
