"""Checks the forecast for the new features alone against the truth, on the real evolutions.

It is made from 50, 100 and 200 rows of overlap, before any row of the current stage exists. The truth
is the accuracy on that stage of the model that is trained after the switch. The peer is the plain agreement
of old and new features on held-out overlap rows.
"""

import argparse
from datetime import date
from pathlib import Path

import pandas as pd

from benchmarks.accuracy.datasets import data_folder
from benchmarks.accuracy.evolutions import FAMILIES, Evolution
from fdesl_tasks import EDMClassifier
from fdesl_tasks.learning.devices import one_thread
from fdesl_tasks.training.forecasting import assess

# Reviewers are no hardware, and get no forecast.
HARDWARE = [name for name in FAMILIES if name != "reviews"]
PAIRS = (50, 100, 200)


def trial(task: Evolution, pairs: int, seed: int) -> dict[str, float]:
    overlap = task.evolving[:pairs]
    early, late = EDMClassifier(random_state=seed), EDMClassifier(random_state=seed)
    forecast = assess(early, date.min, task.previous, task.labels, overlap, task.current[:0])
    late.fit(task.previous, task.labels, evolving=overlap, current=task.current)
    truth, (low, high) = task.accuracy(late.predict(task.current)), forecast.interval
    return {
        "forecast": 100 * forecast.accuracy,
        "truth": truth,
        "error": abs(100 * forecast.accuracy - truth),
        "peer's error": abs(100 * early.overlap_agreement_ - truth),
        "in interval": 100.0 * (low <= truth / 100 <= high),
        "still helping": forecast.still_helping,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of the data sets (default: FDESL_DATA_DIR)")
    parser.add_argument("--family", nargs="+", choices=HARDWARE, default=HARDWARE)
    parser.add_argument("--evolutions", type=int, default=2, help="seeds for each family")
    args = parser.parse_args()
    results: dict[tuple[str, int, int], dict[str, float]] = {}
    with one_thread():
        for name in args.family:
            for seed in range(args.evolutions):
                task = FAMILIES[name](data_folder(args.data), seed)
                results |= {(name, seed, pairs): trial(task, pairs, seed) for pairs in PAIRS}

    trials = pd.DataFrame(list(results.values()), pd.MultiIndex.from_tuples(list(results)))
    helping = trials.pop("still helping")
    table = trials.groupby(level=0, sort=False).mean()
    table.loc["all"] = trials.mean()
    print(table.round(1).to_string())
    print(f"The largest error of {len(trials)} is {trials['error'].max():.1f} points.")
    gains = trials["truth"].groupby(level=[0, 1]).shift(-1) - trials["truth"]
    for said, found in gains.dropna().groupby(helping):
        print(
            f"After '{'still helping' if said else 'has stopped helping'}', {len(found)} times, twice the "
            f"overlap brought {found.mean():+.1f} points ({found.min():+.1f} to {found.max():+.1f})."
        )


if __name__ == "__main__":
    main()
