"""Small invented streams, in which a hidden state is seen through any set of sensors."""

import zlib

import numpy as np
import pandas as pd

from fdesl_tasks.learning import EDMClassifier, EDMRegressor, Model, Recipe

OLD = [f"old_{number}" for number in range(6)]
NEW = [f"new_{number}" for number in range(5)]
CLASSES = np.array(["dock", "gate", "shelf"], dtype=object)
CENTRES = 3.0 * np.eye(3)
BRIEF = Recipe(steps=60, width=32)


def draw(seed, rows, columns, mix=(1, 1, 1), drift=0.0):
    """Gives rows and their labels. A sensor's response follows from its name alone."""
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, rows, p=np.divide(mix, sum(mix)))
    state = CENTRES[codes] + 0.6 * rng.normal(size=(rows, 3)) + drift * np.array([1, -1, 0])
    gains = np.array([np.random.default_rng(zlib.crc32(name.encode())).normal(size=3) for name in columns])
    readings = state @ gains.T + 0.2 * rng.normal(size=(rows, len(columns)))
    return pd.DataFrame(readings, columns=columns), CLASSES[codes]


def evolution(pairs=100, old=OLD, new=NEW):
    """Gives the arguments of `fit`, and the current stage's withheld labels."""
    previous, labels = draw(1, 200, old)
    current, truth = draw(3, 200, new, drift=0.3)
    evolving, _ = draw(2, pairs, list(dict.fromkeys(old + new)))
    return {"previous": previous, "labels": labels, "evolving": evolving, "current": current}, truth


def measured(seed, rows, columns, level=0.0, noise=0.2):
    """Gives rows and their numbers, which are about 50 ± 10 at `level` 0."""
    rng = np.random.default_rng(seed)
    state = rng.normal(size=(rows, 3)) + np.array([level, 0, 0])
    gains = np.array([np.random.default_rng(zlib.crc32(name.encode())).normal(size=3) for name in columns])
    readings = state @ gains.T + noise * rng.normal(size=(rows, len(columns)))
    return pd.DataFrame(readings, columns=columns), 50 + 10 * state[:, 0]


def recalibration(pairs=100, old=OLD, new=NEW, level=0.0):
    """As `evolution`, for a number."""
    previous, labels = measured(1, 200, old)
    current, truth = measured(3, 200, new, level)
    evolving, _ = measured(2, pairs, list(dict.fromkeys(old + new)))
    return {"previous": previous, "labels": labels, "evolving": evolving, "current": current}, truth


def regressed(stages, preset=BRIEF, **options):
    return EDMRegressor(preset=preset, random_state=0, **options).fit(**stages)


def error(model, rows, truth):
    return np.abs(model.predict(rows) - truth).mean()


def covered(model, rows, truth):
    low, high = model.predict_interval(rows).T
    return np.mean((low <= truth) & (truth <= high))


def carried(stages, preset=BRIEF, **options):
    return EDMClassifier(preset=preset, random_state=0, **options).fit(**stages)


def facts(model):
    """Its summary without the theory, whose adversaries take a third as long to train as the model."""
    return Model.summary(model)


def accuracy(model, rows, truth):
    return np.mean(model.predict(rows) == truth)


def documents(seed, rows, prefixes, terms=600):
    """Gives sparse term counts in each language of `prefixes`, with NaN for an absent term."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(3, size=rows)
    rates = np.where(np.arange(terms) % 3 == codes[:, None], 0.1, 0.01)
    languages = [pd.DataFrame(rng.poisson(rates)).add_prefix(prefix) for prefix in prefixes]
    counts = pd.concat(languages, axis=1)
    return counts.where(counts > 0), CLASSES[codes]
