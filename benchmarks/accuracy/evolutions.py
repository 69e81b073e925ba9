"""Evolutions cut from real data. A family maps the data folder and a seed to one evolution."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from benchmarks.accuracy import datasets
from benchmarks.accuracy.datasets import Labels
from fdesl_tasks.model.blueprint import Indices

STAGE_ROWS = (600, 200, 600)


@dataclass(frozen=True)
class Evolution:
    """Three stages with named columns, and NaN for no reading. Only grading may read `truth`."""

    previous: pd.DataFrame
    labels: Labels
    evolving: pd.DataFrame
    current: pd.DataFrame
    truth: Labels

    def accuracy(self, predictions: ArrayLike) -> float:
        """Grades predictions for the current stage, in percent."""
        return 100 * float(np.mean(np.asarray(predictions) == self.truth))


def cut(
    table: pd.DataFrame, labels: ArrayLike, old: Iterable[str], new: Iterable[str], stages: Sequence[Indices]
) -> Evolution:
    """Takes the three stages' row positions, and shows each stage only its own columns."""
    classes, old, new = np.asarray(labels), list(old), list(new)
    previous, evolving, current = (
        table.iloc[rows][list(dict.fromkeys(columns))].reset_index(drop=True)
        for rows, columns in zip(stages, (old, old + new, new), strict=True)
    )
    return Evolution(previous, classes[stages[0]], evolving, current, classes[stages[2]])


def wifi_replaced(folder: Path, seed: int) -> Evolution:
    """The real replacement of May 2017, without the access points that survived it."""
    about, signals = datasets.wifi(folder)
    month = about["month"]
    before, after = (signals[month.isin(months)].notna().mean() for months in ((9, 10), (13, 14)))
    old = signals.columns[(before >= 0.05) & (after < 0.005)]
    new = signals.columns[(after >= 0.05) & (before < 0.005)]
    masks = month.isin((9, 10)), about["time"].between("2017-05-02", "2017-05-04"), month == 12 + seed % 10
    return cut(signals, about["zone"], old, new, draw(np.random.default_rng(seed), masks))


def wifi_split(folder: Path, seed: int) -> Evolution:
    """Five months of real drift. The steady access points are split at random into old and new."""
    about, signals = datasets.wifi(folder)
    rng = np.random.default_rng(100 + seed)
    masks = [about["month"] == 2 + seed % 4 + later for later in (0, 2, 5)]
    is_steady = np.all([signals[mask].notna().mean() > 0.15 for mask in masks], axis=0)
    steady = rng.permutation(signals.columns[is_steady].to_numpy())
    return cut(signals, about["zone"], steady[::2], steady[1::2], draw(rng, masks))


def gas(folder: Path, seed: int) -> Evolution:
    """Real sensor drift between batches. Eight sensors replace the other eight."""
    rng = np.random.default_rng(400 + seed)
    numbers = ((1, 2, 3), (2, 3, 6), (2, 3, 5), (6, 8, 9))[seed % 4]
    readings, gases = zip(*(datasets.gas(folder)[number] for number in numbers), strict=True)
    table = pd.concat(readings, ignore_index=True)
    stage = np.repeat(range(3), [len(batch) for batch in gases])
    sensors = rng.permutation(table.columns.to_numpy().reshape(16, 8))
    rows = draw(rng, [stage == number for number in range(3)])
    return cut(table, np.concatenate(gases), sensors[:8].ravel(), sensors[8:].ravel(), rows)


def digits(folder: Path, seed: int) -> Evolution:
    """One description of handwritten digits replaces another."""
    views, labels = datasets.digits(folder)
    old, new = (("fac", "kar"), ("fou", "pix"), ("pix", "fou"), ("zer", "fac"))[seed % 4]
    return two_views(views[old], views[new], labels, np.random.default_rng(300 + seed), 800)


def reuters(folder: Path, seed: int) -> Evolution:
    """One language replaces another."""
    views, labels = datasets.reuters(folder)
    old, new = (("en", "fr"), ("fr", "es"), ("de", "it"), ("it", "de"))[seed % 4]
    return two_views(views[old], views[new], labels, np.random.default_rng(200 + seed), 500)


def reviews(folder: Path, seed: int) -> Evolution:
    """Products rated by earlier, then by later reviewers. Three summary columns survive the turnover."""
    rows, labels = datasets.reviews(folder)
    ratings = rows.pivot_table(index="asin", columns="reviewerID", values="overall")
    active = rows.groupby("reviewerID")["unixReviewTime"].median()
    old, new = active.index[active <= active.median()], active.index[active > active.median()]
    rated_by_both = np.flatnonzero(ratings[old].notna().any(axis=1) & ratings[new].notna().any(axis=1))
    order = np.random.default_rng(500 + seed).permutation(rated_by_both)
    task = cut(ratings, labels[ratings.index], old, new, np.split(order, [330, 530]))
    previous, evolving, current = map(_summarised, (task.previous, task.evolving, task.current))
    return replace(task, previous=previous, evolving=evolving, current=current)


FAMILIES: dict[str, Callable[[Path, int], Evolution]] = {
    family.__name__: family for family in (wifi_replaced, wifi_split, gas, digits, reuters, reviews)
}


def draw(rng: np.random.Generator, masks: Iterable[ArrayLike]) -> list[Indices]:
    """Draws each stage's rows in random order. In time order, neighbours would give the label away."""
    pools = [np.flatnonzero(mask) for mask in masks]
    return [
        rng.choice(pool, min(size, len(pool)), replace=False)
        for pool, size in zip(pools, STAGE_ROWS, strict=True)
    ]


def two_views(
    old: pd.DataFrame, new: pd.DataFrame, labels: Labels, rng: np.random.Generator, stage_rows: int
) -> Evolution:
    """Follows the paper's Reuters protocol, in which the overlap has another class mix than the stages."""
    codes = np.unique(labels, return_inverse=True)[1]
    odds = np.exp(rng.permutation(np.linspace(-0.8, 0.8, codes.max() + 1)))[codes]
    evolving = rng.choice(len(labels), STAGE_ROWS[1], replace=False, p=odds / odds.sum())
    rest = rng.permutation(np.setdiff1d(np.arange(len(labels)), evolving))
    stages = rest[:stage_rows], evolving, rest[stage_rows : 2 * stage_rows]
    return cut(pd.concat([old, new], axis=1), labels, old.columns, new.columns, stages)


def _summarised(ratings: pd.DataFrame) -> pd.DataFrame:
    summary = {
        "mean_rating": ratings.mean(axis=1),
        "min_rating": ratings.min(axis=1),
        "log_count": np.log(ratings.count(axis=1)),
    }
    return pd.concat([ratings, pd.DataFrame(summary)], axis=1)
