"""Evolutions cut from field recordings. The drift between stages is real; the change of sensors is a cut."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.accuracy import datasets
from benchmarks.accuracy.evolutions import Evolution, cut, draw, two_views

ACCELEROMETER = ("frontal", "vertical", "lateral")
BODY_UNITS = ("torso", "rightarm", "leftarm", "rightleg", "leftleg")


def swap(
    table: pd.DataFrame,
    labels: ArrayLike,
    sensors: tuple[Iterable[str], Iterable[str]],
    masks: Iterable[ArrayLike],
    rng: np.random.Generator,
) -> Evolution:
    """Replaces the first `sensors` with the second. A sensor's name starts the names of its columns."""
    old, new = (table.columns[table.columns.str.startswith(tuple(side))] for side in sensors)
    return cut(table, labels, old, new, draw(rng, masks))


def rfid_ward(folder: Path, seed: int) -> Evolution:
    """A patient's activity from a worn tag: its radio replaces its accelerometer, or the reverse."""
    reads = datasets.ward(folder, room=1)
    third = np.digitize(reads["trial"].str[3:5].astype(int), (36, 49))
    radio = ("rssi", "phase", "frequency")
    sensors = (radio, ACCELEROMETER) if seed % 2 else (ACCELEROMETER, radio)
    masks = [third == (seed + step) % 3 for step in range(3)]
    return swap(reads, reads["activity"], sensors, masks, np.random.default_rng(600 + seed))


def ble_office(folder: Path, seed: int) -> Evolution:
    """A beacon's zone, out of six, over nine months. Six receivers replace the other six."""
    scans, rng = datasets.recording(folder, "ble-office"), np.random.default_rng(700 + seed)
    zones = 2 * np.digitize(scans["x"], (6.9, 13.8)) + (scans["y"] > 8.8)
    receivers = rng.permutation(scans.filter(like="sensor").columns)
    masks = [scans["survey"] == survey for survey in ("set_1", "tracks", "set_2")]
    return swap(scans, zones, (receivers[:6], receivers[6:]), masks, rng)


def body_sports(folder: Path, seed: int) -> Evolution:
    """Nineteen activities, with other people in each stage. Two worn units replace two others."""
    segments, rng = datasets.recording(folder, "daily-sports"), np.random.default_rng(800 + seed)
    units = rng.permutation(BODY_UNITS)
    masks = [segments["subject"].isin(people) for people in np.split(rng.permutation(8) + 1, (3, 5))]
    return swap(segments, segments["activity"], (units[:2], units[2:4]), masks, rng)


def room_count(folder: Path, seed: int) -> Evolution:
    """The people in a room, on three days. Each side has two desk nodes and a motion sensor."""
    readings, rng = datasets.recording(folder, "room-occupancy"), np.random.default_rng(900 + seed)
    desks, motion = rng.permutation(["S1", "S2", "S3", "S4"]), rng.permutation(["S6", "S7"])
    masks = [readings["time"].dt.normalize() == day for day in ("2017-12-22", "2017-12-23", "2018-01-10")]
    return swap(readings, readings["people"], ([*desks[:2], motion[0]], [*desks[2:], motion[1]]), masks, rng)


def air_quality(folder: Path, seed: int) -> Evolution:
    """The band of carbon monoxide, across seasons. Three sensors replace two; the weather's survive."""
    hours, bands = datasets.air(folder, "CO(GT)", (2, 4))
    names, rng = np.array(["low", "raised", "high"])[bands], np.random.default_rng(1000 + seed)
    month = (hours["time"] - hours["time"].min()).dt.days // 30 - 2 * (seed % 4)
    sensors = rng.permutation(hours.filter(like="PT08").columns)
    masks = month.isin((0, 1)), month == 3, month.isin((5, 6))
    return swap(hours, names, ([*sensors[:2], "T", "RH"], [*sensors[2:], "T", "RH"]), masks, rng)


def sib_topics(folder: Path, seed: int) -> Evolution:
    """The topic of one sentence, out of seven, as the language changes."""
    sentences = datasets.recording(folder, "sib-200")
    languages = (("en", "de"), ("fr", "es"), ("en", "zh"), ("es", "ar"))[seed % 4]
    old, new = (character_grams(sentences, language) for language in languages)
    return two_views(old, new, sentences["category"].to_numpy(), np.random.default_rng(1100 + seed), 400)


def character_grams(sentences: pd.DataFrame, language: str) -> pd.DataFrame:
    """Gives TF-IDF of a language's 2,000 commonest character n-grams."""
    lengths = (1, 2) if language == "zh" else (4, 4)
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=lengths, max_features=2000, sublinear_tf=True)
    weights = grams.fit_transform(sentences[language]).toarray()
    return pd.DataFrame(weights, columns=grams.get_feature_names_out()).add_prefix(f"{language}_")


FIELD: dict[str, Callable[[Path, int], Evolution]] = {
    family.__name__: family
    for family in (rfid_ward, ble_office, body_sports, room_count, air_quality, sib_topics)
}
