"""Families that had no part in choosing the method or its constants. Keep them out of any tuning.

Three are data sets that come with scikit-learn. The others ask new questions of the field recordings.
Those in time order come from recordings that have served only the regressor.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits

from benchmarks.accuracy import datasets, numbers
from benchmarks.accuracy.evolutions import Evolution, two_views
from benchmarks.accuracy.field import BODY_UNITS, swap
from benchmarks.accuracy.timelines import Family, Recording


def half_digits(folder: Path, seed: int) -> Evolution:
    """One half of an 8 by 8 image of a digit replaces the other."""
    pixels, digits = load_digits(return_X_y=True, as_frame=True)
    is_old = (np.arange(64) // (1, 8)[seed % 2] % 8 < 4) == (seed % 4 < 2)
    old, new = pixels.loc[:, is_old], pixels.loc[:, ~is_old]
    return two_views(old, new, digits.to_numpy(), np.random.default_rng(1200 + seed), 700)


def tumours(folder: Path, seed: int) -> Evolution:
    """Malignant or benign. Five measures of cell nuclei replace five others."""
    measures, kinds = load_breast_cancer(return_X_y=True, as_frame=True)
    rng = np.random.default_rng(1300 + seed)
    old, new = rng.permutation(measures.columns)[:10].reshape(2, 5)
    return two_views(measures[old], measures[new], kinds.to_numpy(), rng, 180)


def diabetes(folder: Path, seed: int) -> Evolution:
    """Whether the disease advances faster than the median. Five weak predictors replace the other five."""
    patients, advance = load_diabetes(return_X_y=True, as_frame=True)
    rng = np.random.default_rng(1400 + seed)
    old, new = rng.permutation(patients.columns).reshape(2, 5)
    return two_views(patients[old], patients[new], (advance > advance.median()).to_numpy(), rng, 120)


def air_nox(folder: Path, seed: int) -> Evolution:
    """Whether nitrogen oxides are high, which they are far more often in winter."""
    hours, bands = datasets.air(folder, "NOx(GT)", (250,))
    rng = np.random.default_rng(1500 + seed)
    month = (hours["time"] - hours["time"].min()).dt.days // 30 - seed % 8
    sensors = rng.permutation(hours.filter(like="PT08").columns)
    return swap(hours, bands, (sensors[:2], sensors[2:]), (month.isin((0, 1)), month == 2, month == 4), rng)


def body_posture(folder: Path, seed: int) -> Evolution:
    """Six of the activities, with other people in each stage. One unit replaces another."""
    segments, rng = datasets.recording(folder, "daily-sports"), np.random.default_rng(1600 + seed)
    segments = segments[segments["activity"].isin(rng.permutation(segments["activity"].unique())[:6])]
    units = rng.permutation(BODY_UNITS)
    masks = [segments["subject"].isin(people) for people in np.split(rng.permutation(8) + 1, (3, 5))]
    return swap(segments, segments["activity"], (units[:1], units[1:2]), masks, rng)


def room_in_use(folder: Path, seed: int) -> Evolution:
    """Whether anyone is in, as one desk node replaces another. Most of the last days are empty."""
    readings, rng = datasets.recording(folder, "room-occupancy"), np.random.default_rng(1700 + seed)
    desks, day = rng.permutation(["S1", "S2", "S3", "S4"]), readings["time"].dt.strftime("%m-%d")
    masks = day == "12-23", day == "12-22", ~day.isin(("12-22", "12-23"))
    return swap(readings, readings["people"] > 0, (desks[:1], desks[1:2]), masks, rng)


HELD_OUT: dict[str, Callable[[Path, int], Evolution]] = {
    family.__name__: family for family in (half_digits, tumours, diabetes, air_nox, body_posture, room_in_use)
}


def _in_thirds(family: Family) -> Family:
    """Whether a number is low, usual or high, by the thirds of its labelled stage."""

    def banded(folder: Path, seed: int) -> Recording:
        rows, sides = family(folder, seed)
        edges = rows["target"][rows["stage"] == 0].quantile([1 / 3, 2 / 3])
        return rows.assign(target=np.digitize(rows["target"], edges)), sides

    return banded


HELD_OUT_IN_TIME = {name: _in_thirds(each) for name, each in (numbers.TUNED | numbers.LEFT_OUT).items()}
