"""What labels buy after a change of features, what skewed ones risk, and what asking and refining cost."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import recall_score

from benchmarks.accuracy.comparison import Families, family_means, fit
from benchmarks.accuracy.evolutions import Evolution
from fdesl_tasks.learning import SupervisedClassifier
from fdesl_tasks.model.runtime import Scorer

REQUEST = 50
COUNTS = (10, 20, REQUEST, 200)
LONG_DAY, COLUMNS, CLASSES = 1_000_000, 64, 6


def gains(families: Families, seeds: range) -> pd.DataFrame:
    """Takes labels from one half of the current stage, and grades on the other. A row is a family."""

    def measure(task: Evolution, seed: int) -> dict[str, float]:
        half, carried = len(task.truth) // 2, fit(task, seed)
        pool, graded = task.current[:half], (task.current[half:], task.truth[half:])
        asked, classes = carried.rows_to_label(pool, half), np.unique(task.truth)
        spoiled = task.truth.copy()
        wrong = asked[:REQUEST:10]
        spoiled[wrong] = np.roll(classes, -1)[np.searchsorted(classes, spoiled[wrong])]

        sets = {str(count): (asked[:count], task.truth) for count in COUNTS} | {
            "all": (asked, task.truth),
            "50 at random": (np.arange(REQUEST), task.truth),
            "50, 5 wrong": (asked[:REQUEST], spoiled),
        }
        models = {"none": carried} | {
            name: carried.refine(pool.iloc[rows], labels[rows], current=task.current)
            for name, (rows, labels) in sets.items()
        }
        forest = ExtraTreesClassifier(random_state=0).fit(pool[:REQUEST], task.truth[:REQUEST])
        result = {name: model.score(*graded) for name, model in (models | {"50 alone": forest}).items()}
        usual, accuracy = models[str(REQUEST)], result[str(REQUEST)]
        low, high = usual.accuracy_interval_
        result["estimate error"] = abs(usual.estimated_accuracy_ - accuracy)
        result |= {"in interval, %": low <= accuracy <= high, "width": high - low}
        return {name: 100 * float(value) for name, value in result.items()}

    return family_means(families, seeds, measure)


def risks(families: Families, seeds: range) -> pd.DataFrame:
    """Gives what skewed sets of true labels do to balanced accuracy on the current stage, in points."""
    changes = []
    for family in families.values():
        for seed in seeds:
            task = family(seed)
            carried = fit(task, seed)
            predicted = carried.predict(task.current)
            balanced = partial(recall_score, task.truth, labels=np.unique(task.truth), average="macro")
            for name, rows in _skewed_sets(task, predicted != task.truth, np.random.default_rng(seed)):
                if len(rows) >= COUNTS[0]:
                    refined = carried.refine(task.current.iloc[rows], task.truth[rows], current=task.current)
                    changes.append(
                        (name, 100 * (balanced(refined.predict(task.current)) - balanced(predicted)))
                    )
    by_set = pd.DataFrame(changes, columns=["set", "change"]).groupby("set", sort=False)
    return by_set.agg(sets=("change", "count"), mean=("change", "mean"), worst=("change", "min"))


def _skewed_sets(
    task: Evolution, is_wrong: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[str, np.ndarray]]:
    def some(among: np.ndarray, count: int = REQUEST) -> np.ndarray:
        return np.sort(rng.permutation(np.flatnonzero(among))[:count])

    yield "mistakes", some(is_wrong)
    rank = task.current.iloc[:, 0].rank(method="first", pct=True, na_option="top").to_numpy()
    for quarter in (rank <= 0.25, rank > 0.75):
        yield "one region", some(quarter)
    for label in np.unique(task.truth):
        yield "one class", some(task.truth == label)
        if len(missed := some(is_wrong & (task.truth == label))) >= COUNTS[0]:
            yield "mistakes of one class", missed
            yield "the same, and 20 at random", np.union1d(missed, some(np.ones_like(is_wrong), 20))


def costs() -> pd.DataFrame:
    """Gives CPU seconds on a simulated day of a million rows. A row is a number of labels."""
    rng = np.random.default_rng(0)
    truth = rng.integers(CLASSES, size=LONG_DAY)
    readings = rng.standard_normal((LONG_DAY, COLUMNS), np.float32)
    readings += rng.normal(scale=0.3, size=(CLASSES, COLUMNS)).astype(np.float32)[truth]
    day = pd.DataFrame(readings, copy=False).add_prefix("sensor_")
    carried = SupervisedClassifier(random_state=0).fit(day[-500:], truth[-500:])

    result = {}
    for count in (0, REQUEST, 500, 50_000):
        started = time.process_time()
        model = carried.refine(day[:count], truth[:count], current=day) if count else carried
        result[f"{count:,} labels"] = {
            "refine": time.process_time() - started,
            "rows_to_label": _cpu_seconds(partial(model.rows_to_label, day, REQUEST)),
            "scoring in onnxruntime": _cpu_seconds(
                partial(Scorer(model.to_onnx_bytes(), "cpu").answers, readings)
            ),
        }
    return pd.DataFrame(result).T


def _cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started
