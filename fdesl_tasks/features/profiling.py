"""Summarises a table of rows."""

import numpy as np
import polars as pl

from fdesl_tasks.features.drift import Profile
from fdesl_tasks.tables import feature_names


def profile(rows: pl.DataFrame) -> Profile:
    features = {}
    for name in feature_names(rows):
        values = rows.get_column(name).to_numpy()
        readings = values[np.isfinite(values)].astype(np.float64)
        if readings.size:
            features[name] = readings.size, float(f"{readings.mean():.7g}"), float(f"{readings.std():.5g}")
    return Profile(rows=rows.height, features=features)
