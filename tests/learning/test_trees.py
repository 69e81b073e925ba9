import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

from fdesl_tasks.learning.learners import as_forest
from fdesl_tasks.model import forward
from fdesl_tasks.model.export import check_parity, to_onnx_bytes


@pytest.mark.parametrize("width", [3, 40])
@pytest.mark.parametrize("classes", [2, 3])
def test_every_runtime_takes_the_same_branches_on_thresholds_and_gaps(width, classes):
    rng, columns = np.random.default_rng(0), np.array([2, 0, 1])
    values = rng.normal(size=(200, 3)).astype(np.float32)
    values[rng.random(values.shape) < 0.1] = np.nan
    fitted = RandomForestClassifier(5, random_state=0).fit(values, rng.integers(classes, size=200))
    forest = as_forest(fitted.estimators_, columns)
    edges = forest.thresholds[np.abs(forest.thresholds) < 10]
    rows = rng.choice([*edges, *np.nextafter(edges, np.float32(9)), *[np.nan] * 50], (2000, width))
    rows = rows.astype(np.float32)
    expected = fitted.predict_proba(rows[:, columns])
    rows[::2][np.isnan(rows[::2])] = np.inf

    np.testing.assert_allclose(forward.probabilities((forest,), rows), expected, atol=1e-6)
    onnx = to_onnx_bytes((forest,), [str(column) for column in range(width)], range(classes))
    assert check_parity(onnx, pd.DataFrame(rows), expected) < 1e-6
