"""Reruns the measurements of docs/benchmarks.md, and prints them as Markdown tables."""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.accuracy import (
    comparison,
    cost,
    daily,
    diagnostics,
    few_labels,
    long_stages,
    numbers,
    own_model,
    timelines,
)
from benchmarks.accuracy.datasets import data_folder
from benchmarks.accuracy.evolutions import FAMILIES
from benchmarks.accuracy.field import FIELD
from benchmarks.accuracy.held_out import HELD_OUT, HELD_OUT_IN_TIME
from benchmarks.accuracy.simulated import SIMULATED
from fdesl_tasks.errors import FdeslError
from fdesl_tasks.learning import PRESETS
from fdesl_tasks.learning.devices import one_thread

EXPERIMENTS = (
    "compare",
    "own-model",
    "daily",
    "labels",
    "label-risk",
    "label-cost",
    "ablation",
    "shifts",
    "curves",
    "speed",
    "rows",
    "history",
    "timelines",
    "numbers",
)
DENSE = [name for name in FAMILIES | FIELD if name not in ("reuters", "reviews", "sib_topics")]
GROUPS = {"plain": [*FAMILIES], "field": [*FIELD], "dense": DENSE, "held-out": [*HELD_OUT]}
REAL = FAMILIES | FIELD | HELD_OUT


def main() -> None:
    """Runs one experiment."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("experiment", nargs="?", choices=EXPERIMENTS, default="compare")
    parser.add_argument("--data", type=Path, help="the folder of the data sets (default: FDESL_DATA_DIR)")
    parser.add_argument("--family", nargs="+", choices=[*GROUPS, *REAL, *SIMULATED], default=["plain"])
    parser.add_argument("--evolutions", type=int, default=10, help="seeds for each family")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--preset", choices=PRESETS, default="default", help="for compare and curves")
    parser.add_argument("--empty-current", action="store_true", help="for ablation: train during the overlap")
    parser.add_argument("--image", type=Path, default=Path("training-curves.png"), help="for curves")
    arguments = parser.parse_args()
    try:
        with one_thread():
            table = _run(arguments)
    except FdeslError as error:
        raise SystemExit(str(error)) from None
    print(_markdown(table, digits=3 if arguments.experiment == "shifts" else 1))


def _run(arguments: argparse.Namespace) -> pd.DataFrame:
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.evolutions)
    if arguments.experiment == "shifts":
        return diagnostics.shifts(seeds)
    if arguments.experiment == "history":
        return cost.long_history()
    if arguments.experiment == "label-cost":
        return few_labels.costs()
    if arguments.experiment == "daily":
        return daily.left_alone(data_folder(arguments.data))
    if arguments.experiment == "timelines":
        chosen = HELD_OUT_IN_TIME if "held-out" in arguments.family else timelines.FAMILIES
        return timelines.compare(data_folder(arguments.data), seeds, chosen)
    if arguments.experiment == "numbers":
        chosen = numbers.LEFT_OUT if "held-out" in arguments.family else numbers.TUNED
        return numbers.compare(data_folder(arguments.data), seeds, chosen)
    if arguments.experiment == "rows":
        return long_stages.gains(data_folder(arguments.data), seeds)
    families = {
        name: SIMULATED[name] if name in SIMULATED else partial(REAL[name], data_folder(arguments.data))
        for chosen in arguments.family
        for name in GROUPS.get(chosen, [chosen])
    }
    if arguments.experiment == "ablation":
        return comparison.ablate(families, seeds, empty_current=arguments.empty_current)
    if arguments.experiment == "own-model":
        return own_model.compare(families, seeds)
    if arguments.experiment == "labels":
        return few_labels.gains(families, seeds)
    if arguments.experiment == "label-risk":
        return few_labels.risks(families, seeds)
    if arguments.experiment == "speed":
        return cost.scoring_speed(families)
    if arguments.experiment == "curves":
        tasks = {name: family(seeds.start) for name, family in families.items()}
        return diagnostics.draw_curves(tasks, arguments.preset, arguments.image)
    return comparison.compare(families, seeds, arguments.preset)


def _markdown(table: pd.DataFrame, digits: int) -> str:
    lines = [["", *table.columns], ["---", *["---:"] * table.shape[1]]]
    lines += [[str(name), *(f"{value:.{digits}f}" for value in row)] for name, row in table.iterrows()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


if __name__ == "__main__":
    main()
