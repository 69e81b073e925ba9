"""Checks an exported model against the one it was made from, in the runtime that will score with it."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdesl_tasks.errors import ModelError
from fdesl_tasks.model.categories import word_code
from fdesl_tasks.model.runtime import Scorer

TOLERANCE = 1e-3
"""Sums of float32 in another order differ by about 1e-6, and a wrong graph by tenths."""


def check_parity(
    onnx_bytes: bytes, rows: pd.DataFrame, expected_probabilities: NDArray[np.floating], device: str = "cpu"
) -> float:
    """Gives the largest difference between the file's probabilities on `rows` and the expected ones.

    Probabilities are compared and labels are not, since rounding may flip a row that lies on a boundary.

    Raises:
        ModelError: If the difference passes `TOLERANCE`, in the batch or for its first row alone.
    """
    if not len(rows):
        raise ModelError("The exported model cannot be checked on no rows. Pass at least one.")
    scorer = Scorer(onnx_bytes, device)
    named = rows.rename(columns=str).reindex(columns=scorer.feature_names)
    for name in scorer.categories:
        named[name] = named[name].astype(object).map(word_code, na_action="ignore")
    features = named.to_numpy(np.float32, na_value=np.nan)
    batch = scorer.probabilities(features)
    if batch.shape != expected_probabilities.shape:
        raise ModelError(
            f"The exported model gives shape {batch.shape}, not {expected_probabilities.shape}. "
            "It must not be published."
        )
    alone = scorer.probabilities(features[:1])
    gaps = np.vstack([batch - expected_probabilities, alone - expected_probabilities[:1]])
    difference = float(np.abs(gaps).max())
    if not difference <= TOLERANCE:  # Also true of NaN.
        raise ModelError(
            f"The exported model differs from the trained one by {difference:.2g} in probability, "
            f"past the tolerance of {TOLERANCE:g}. It must not be published."
        )
    return difference
