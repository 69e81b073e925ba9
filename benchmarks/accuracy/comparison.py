"""EDM beside the baselines, and beside itself with one part changed."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace

import pandas as pd
from rich.console import Console
from rich.progress import track

from benchmarks.accuracy import baselines
from benchmarks.accuracy.evolutions import Evolution
from fdesl_tasks.learning import EDMClassifier, Recipe

Families = Mapping[str, Callable[[int], Evolution]]

DEFAULT = Recipe()
UNGUIDED = replace(DEFAULT, guidance=0)
VARIANTS = {
    "default": DEFAULT,
    "no previous-to-evolving term": replace(DEFAULT, previous_term=False),
    "no alignment term": replace(DEFAULT, alignment_term=False),
    "no evolving-to-current term": replace(DEFAULT, current_term=False),
    "no input noise": replace(DEFAULT, noise=0),
    "no survivors": replace(DEFAULT, survivors=False),
    "with importance weights": replace(DEFAULT, importance=True),
    "no self-training": UNGUIDED,
    "no self-training, no previous-to-evolving term": replace(UNGUIDED, previous_term=False),
    "no self-training, no alignment term": replace(UNGUIDED, alignment_term=False),
    "no self-training, no evolving-to-current term": replace(UNGUIDED, current_term=False),
}


def fit(task: Evolution, seed: int, preset: str | Recipe = "default") -> EDMClassifier:
    """Trains on the three stages, which hold no current labels."""
    model = EDMClassifier(preset=preset, random_state=seed)
    return model.fit(task.previous, task.labels, evolving=task.evolving, current=task.current)


def compare(families: Families, seeds: range, preset: str) -> pd.DataFrame:
    """Gives each method's accuracy, and how good EDM's estimate of its own was. A row is a family."""

    def measure(task: Evolution, seed: int) -> dict[str, float]:
        rivals = {name: task.accuracy(classes) for name, classes in baselines.predictions(task, seed).items()}
        started = time.process_time()
        model = fit(task, seed, preset)
        seconds = time.process_time() - started
        accuracy = task.accuracy(model.predict(task.current))
        low, high = model.accuracy_interval_
        return (
            {"guess": task.accuracy(pd.Series(task.labels).mode()[0])}
            | rivals
            | {
                "EDM": accuracy,
                "estimate error": abs(100 * model.estimated_accuracy_ - accuracy),
                "in interval, %": 100 * (low <= accuracy / 100 <= high),
                "width": 100 * (high - low),
                "in doubt, %": 100 * bool(model.estimate(task.current).doubts),
                "CPU seconds": seconds,
            }
        )

    return family_means(families, seeds, measure)


def ablate(families: Families, seeds: range, *, empty_current: bool) -> pd.DataFrame:
    """Gives each variant's accuracy. A row is a variant."""

    def measure(task: Evolution, seed: int) -> dict[str, float]:
        known = replace(task, current=task.current[:0]) if empty_current else task
        models = {name: fit(known, seed, recipe) for name, recipe in VARIANTS.items()}
        return {name: task.accuracy(model.predict(task.current)) for name, model in models.items()}

    return family_means(families, seeds, measure).T


def family_means(
    families: Families, seeds: range, measure: Callable[[Evolution, int], dict[str, float]]
) -> pd.DataFrame:
    """Averages a measurement over the seeds of each family, and then over the families."""
    rows = {}
    for name, family in families.items():
        runs = [measure(family(seed), seed) for seed in track(seeds, name, console=Console(stderr=True))]
        rows[name] = pd.DataFrame(runs).mean()
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    return table
