"""Loaders for the public data sets. docs/benchmarks.md credits them, and says where to get each file."""

import gzip
import io
import json
import os
import tarfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.io import loadmat

from fdesl_tasks.errors import InputError

NOT_HEARD = 100

Labels = NDArray[Any]


def data_folder(given: Path | None = None) -> Path:
    """Gives the folder of the data sets: `given`, or else FDESL_DATA_DIR."""
    folder = given or os.environ.get("FDESL_DATA_DIR")
    if not folder:
        raise InputError("Name the folder of the data sets with --data or FDESL_DATA_DIR.")
    return Path(folder)


@cache
def wifi(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Gives the scans in time order: their month, time and zone, and their dBm with NaN where not heard."""
    files = _members(folder, "uji-library-wifi.tar.xz")
    stems = sorted(name.removesuffix("rss.csv") for name in files if name.endswith("rss.csv"))

    def table(kind: str, dtype: str) -> pd.DataFrame:
        lines = b"".join(files[f"{stem}{kind}.csv"].rstrip() + b"\n" for stem in stems)
        return pd.read_csv(io.BytesIO(lines), header=None, dtype=dtype)

    places, signals = table("crd", "float64"), table("rss", "int8").to_numpy()
    sizes = [len(files[f"{stem}crd.csv"].splitlines()) for stem in stems]
    side = np.where(places[1] > 23, "-high-y", "-low-y")
    about = pd.DataFrame(
        {
            "month": np.repeat([int(stem.split("/")[1]) for stem in stems], sizes),
            "time": pd.to_datetime(table("tms", "str")[0], format="%Y%m%d%H%M%S%f"),
            "zone": [f"floor{floor:.0f}{half}" for floor, half in zip(places[2], side, strict=True)],
        }
    )
    about = about[places[2] > 0].sort_values("time", kind="stable")
    values = signals[about.index].astype(np.float32)
    values[values == NOT_HEARD] = np.nan
    names = [f"ap{number:03d}" for number in range(values.shape[1])]
    return about.reset_index(drop=True), pd.DataFrame(values, columns=names)


@cache
def gas(folder: Path) -> dict[int, tuple[pd.DataFrame, Labels]]:
    """Maps each batch's number to its readings and gases. Gas 6 is dropped, as several batches lack it."""
    names = [f"sensor{sensor:02d}_{feature}" for sensor in range(16) for feature in range(8)]
    batches = {}
    for name, content in _members(folder, "gas-sensor-drift.tar.xz").items():
        lines = content.decode().splitlines()
        rows = np.array([[cell.split(":")[-1] for cell in line.split()] for line in lines], float)
        rows = rows[rows[:, 0] < 6]
        number = int(Path(name).stem.removeprefix("batch"))
        batches[number] = pd.DataFrame(rows[:, 1:], columns=names), rows[:, 0].astype(int)
    return batches


@cache
def digits(folder: Path) -> tuple[dict[str, pd.DataFrame], Labels]:
    """Gives the six aligned views by name, and the digit."""
    tables = {
        Path(name).stem.removeprefix("mfeat-"): pd.read_csv(io.BytesIO(content)).to_numpy()
        for name, content in _members(folder, "multiple-features.tar.xz").items()
    }
    views = {name: pd.DataFrame(table[:, :-1]).add_prefix(f"{name}_") for name, table in tables.items()}
    return views, tables["fac"][:, -1].astype(int)


@cache
def reuters(folder: Path) -> tuple[dict[str, pd.DataFrame], Labels]:
    """Gives the aligned term weights by language, and the topic."""
    content = loadmat(_existing(folder, "reuters-1200.mat"))
    languages = zip(("en", "fr", "de", "es", "it"), content["fea"].ravel(), strict=True)
    views = {name: pd.DataFrame(view.toarray()).add_prefix(f"{name}_") for name, view in languages}
    return views, content["gt"].ravel().astype(int)


@cache
def reviews(folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    """Gives the reviews, and whether each product's helpfulness-weighted rating is above the median."""
    with gzip.open(_existing(folder, "amazon-instruments-2014.json.gz")) as lines:
        rows = pd.DataFrame([json.loads(line) for line in lines])
    votes = pd.DataFrame(rows["helpful"].tolist(), columns=["up", "all"]).groupby(rows["reviewerID"]).sum()
    weight = rows["reviewerID"].map((votes["up"] + 1) / (votes["all"] + 2))
    quality = (rows["overall"] * weight).groupby(rows["asin"]).sum() / weight.groupby(rows["asin"]).sum()
    return rows, (quality > quality.median()).map({True: "high", False: "low"})


@cache
def recording(folder: Path, name: str) -> pd.DataFrame:
    """Gives one of the field recordings, in time order. Callers share it, and must not change it."""
    return pd.read_parquet(_existing(folder, f"{name}.parquet"))


@cache
def ward(folder: Path, room: int) -> pd.DataFrame:
    """Gives one room's tag reads, each with every antenna's mean strength over the last two seconds."""
    reads = recording(folder, "rfid-ward")
    reads = reads[reads["room"] == room]
    strengths = reads.pivot(columns="antenna", values="rssi").add_prefix("rssi_")
    strengths.index = pd.to_timedelta(reads["seconds"].to_numpy(), unit="s")
    recent = strengths.groupby(reads["trial"].to_numpy(), sort=False).rolling("2s").mean()
    return reads.drop(columns="rssi").join(recent.set_index(reads.index))


def air(folder: Path, gas: str, edges: tuple[float, ...]) -> tuple[pd.DataFrame, pd.Series]:
    """Gives the hours that the reference analyser measured, and the band that it found `gas` in."""
    hours = recording(folder, "air-quality").dropna(subset=[gas, "T"])
    return hours, pd.Series(np.digitize(hours[gas], edges), hours.index)


def _existing(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise InputError(f"{folder / name} is missing. docs/benchmarks.md says where to get it.")
    return folder / name


def _members(folder: Path, name: str) -> dict[str, bytes]:
    with tarfile.open(_existing(folder, name)) as archive:
        return {member.name: file.read() for member in archive if (file := archive.extractfile(member))}
