"""Sorts any number of features into a few bands, so that a replacement shows at a glance."""

from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

Fate = Literal["left", "stayed", "came"]

# Up to this many features each get a band of their own.
_MOST_SINGLES = 24
# Features that were observed on the same days make a band, if they stand out among so many such cohorts.
_MOST_COHORTS = 14
_COHORT_SHARE = 0.04
# The rest, in the order of their time, get one band for each such share of an ordinary day's readings.
_BAND_SHARE = 0.06
# Below this part of its peak, a feature or a band counts as silent.
_FAINT = 0.1
_NAMED = 3


@dataclass(frozen=True)
class Band:
    names: tuple[str, ...]
    """Its weightiest features."""
    size: int
    shares: NDArray[np.float64]
    """Its share of each day's readings."""
    strength: NDArray[np.float64]
    """Its readings a row on each day, against their peak. Newcomers do not thin it out."""
    measured: NDArray[np.bool_]
    """The days with any readings. A rejected day has none, and says nothing of a feature's fate."""

    @property
    def fate(self) -> Fate:
        observed = self.strength[self.measured] >= _FAINT
        return "left" if not observed[-1] else "stayed" if observed[0] else "came"

    @property
    def centre(self) -> float:
        observed = np.flatnonzero(self.strength >= _FAINT)
        return float(observed[0] + observed[-1]) / 2


def bands(days: pl.DataFrame) -> list[Band]:
    """From `features` and their `rates`, a row a day. Those that left come first, and newcomers last."""
    readings = (
        days.select("features", "rates")
        .with_row_index("place")
        .filter(pl.col("features").list.len() > 0)
        .explode("features", "rates")
        .select(
            "place",
            name=pl.col("features").cast(pl.Categorical(pl.Categories.random())),
            share=pl.col("rates") / pl.col("rates").sum().over("place"),
        )
    )
    if readings.is_empty():
        return []
    observed = pl.col("place").filter(pl.col("share") >= _FAINT * pl.col("share").max())
    lives = readings.group_by("name").agg(
        first=observed.min(), last=observed.max(), days=observed.len(), weight=pl.col("share").sum()
    )
    lives = lives.sort(-pl.col("weight"), pl.col("name").cast(pl.String))
    lives = lives.with_row_index("band") if lives.height <= _MOST_SINGLES else _banded(lives, readings)

    cells = readings.join(lives["name", "band"], on="name").group_by("band", "place").agg(pl.sum("share"))
    shares = np.zeros((lives["band"].to_numpy().max() + 1, days.height))
    shares[cells["band"].to_numpy(), cells["place"].to_numpy()] = cells["share"].to_numpy()
    members = lives.group_by("band").agg(pl.col("name").head(_NAMED).cast(pl.String), pl.len())
    rates = shares * days["rates"].list.sum().fill_null(0).to_numpy()
    found = [
        Band(tuple(names), size, shares[band], rates[band] / rates[band].max(), shares.sum(axis=0) > 0)
        for band, names, size in members.iter_rows()
    ]
    return sorted(found, key=lambda band: (band.centre, band.size == 1, -band.size, band.names))


def _banded(lives: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
    """Gives each feature its `band`, and keeps their order."""
    lives = lives.with_columns(cohort=pl.struct("first", "last", "days").rank("dense"))
    peaks = (
        readings.join(lives["name", "cohort"], on="name")
        .group_by("cohort", "place")
        .agg(pl.sum("share"))
        .group_by("cohort")
        .agg(pl.max("share"))
        .sort("share", descending=True)
    )
    crowd = peaks["share"][_MOST_COHORTS] if peaks.height > _MOST_COHORTS else 0.0
    cohorts = peaks.filter(pl.col("share") >= max(_COHORT_SHARE, 2 * crowd))["cohort"].sort()
    own = pl.col("cohort").replace_strict(cohorts, range(len(cohorts)), default=None, return_dtype=pl.UInt32)
    lives = lives.with_columns(band=own).with_row_index("rank")

    rest = lives.filter(pl.col("band").is_null()).sort(pl.col("first") + pl.col("last"), "rank")
    count = ceil(float(rest["weight"].sum()) / float(lives["weight"].sum()) / _BAND_SHARE)
    before = (pl.col("weight").cum_sum() - pl.col("weight")) / pl.sum("weight")
    rest = rest.with_columns(band=(len(cohorts) + before * count).cast(pl.UInt32))
    return pl.concat([lives.drop_nulls("band"), rest]).sort("rank")
