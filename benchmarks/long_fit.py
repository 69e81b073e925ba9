"""Fits both classifiers to 200,000 labelled rows: how much runs on the chosen device, and what a core adds.

The share is that of the CPU time, on one core, of the functions that hold only tensors. The clock's times
need a machine with two idle cores. The peer is matrix products that share nothing, which shows what a second
core can add on this machine.
"""

import argparse
import cProfile
import os
import pstats
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from benchmarks.devices import stage
from benchmarks.timing import seconds
from fdesl_tasks.learning import EDMClassifier, SupervisedClassifier
from fdesl_tasks.learning.devices import one_thread, side_by_side

ON_DEVICE = {"committee.py": ("__init__", "vote"), "training.py": ("train",), "supervised.py": ("train",)}
ON_HOST_WITHIN_THOSE = "draw_batches"
TRIES = 4


def device_share(fit: Callable[[], object]) -> float:
    with cProfile.Profile(time.process_time) as profile:
        fit()
    found, spent = pstats.Stats(profile), 0.0
    for (file, _, name), (*_, cumulative, _) in found.stats.items():  # type: ignore[attr-defined]
        if "fdesl_tasks" in file:
            spent += cumulative * (
                (name in ON_DEVICE.get(Path(file).name, ())) - (name == ON_HOST_WITHIN_THOSE)
            )
    return float(spent / found.total_tt)  # type: ignore[attr-defined]


def products() -> None:
    square = torch.ones(1000, 1000)
    with one_thread():
        side_by_side([lambda: (square @ square).sum()] * 60)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    count, rng, cores = parser.parse_args().rows, np.random.default_rng(0), sorted(os.sched_getaffinity(0))
    previous, labels = stage(rng, count, "old")
    evolving, current = stage(rng, count // 20, "old", "new")[0], stage(rng, count, "new")[0]
    edm, plain = (
        EDMClassifier(random_state=0, device="cpu"),
        SupervisedClassifier(random_state=0, device="cpu"),
    )
    fits: dict[str, Callable[[], object]] = {
        "EDM": lambda: edm.fit(previous, labels, evolving=evolving, current=current),
        "supervised": lambda: plain.fit(previous, labels),
        "the peer": products,
    }
    edm.fit(previous[:200], labels[:200], evolving=evolving[:100])  # the first fit also imports
    for name, fit in fits.items():
        taken = []
        for used in (2, 1) * TRIES:
            os.sched_setaffinity(0, cores[:used])
            taken.append(seconds(fit))
        share, two, one = device_share(fit), min(taken[::2]), min(taken[1::2])
        print(f"{name:<11}{share:.0%} on the device. One core {one:.1f} s, two {two:.1f} s ({one / two:.2f})")


if __name__ == "__main__":
    main()
