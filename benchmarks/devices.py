"""Trains and scores on the CPU and, if there is one, on the GPU, and checks that the two agree.

It also sets the default model's rows a second beside the paper preset's. It needs only the packages of
`learning` and `serving`: torch, onnx, onnxruntime-gpu, pandas, scikit-learn and safetensors.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
import torch

from benchmarks.timing import seconds
from fdesl_tasks.learning import EDMClassifier
from fdesl_tasks.model.runtime import Scorer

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="rows to score")
    parser.add_argument("--training-rows", type=int, default=5000, help="labelled rows, and current ones")
    args = parser.parse_args()
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    print(
        f"GPU: {torch.cuda.get_device_name() if 'cuda' in devices else 'none, so only the CPU is measured'}"
    )
    rng = np.random.default_rng(0)
    previous, labels = stage(rng, args.training_rows, "old")
    evolving, current = stage(rng, 500, "old", "new")[0], stage(rng, args.training_rows, "new")[0]
    unseen, truth = stage(rng, args.rows, "new")

    speeds = {}
    for preset in ("default", "paper"):
        for trained_on in devices:
            model = EDMClassifier(preset=preset, random_state=0, device=trained_on)
            taken = seconds(partial(model.fit, previous, labels, evolving=evolving, current=current))
            accuracy = np.mean(model.predict(unseen[:20_000]) == truth[:20_000])
            print(f"{preset:<8} trained on {model.device_:<5}{taken:7.1f} s, accuracy {accuracy:.1%}")
        onnx, found = model.to_onnx_bytes(), []
        for device in devices:
            scorer = Scorer(onnx, device)
            values = np.ascontiguousarray(unseen[scorer.feature_names].to_numpy())
            found.append(scorer.answers(values))
            speeds[preset, device] = args.rows / seconds(partial(scorer.answers, values), 3)
            print(f"{preset:<8} scored on  {device:<5}{speeds[preset, device]:12,.0f} rows/s")
        if len(found) > 1:
            print(
                f"{preset:<8} CUDA and the CPU differ by at most "
                f"{(gap := np.abs(found[1] - found[0]).max()):.1e}"
            )
            if gap > TOLERANCE:
                raise SystemExit("The devices disagree.")
    print(
        f"On the CPU the default scores {speeds['default', 'cpu'] / speeds['paper', 'cpu']:.1f} "
        "times as fast."
    )


if __name__ == "__main__":
    main()
