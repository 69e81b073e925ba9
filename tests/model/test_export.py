import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from fdesl_tasks.errors import ModelError
from fdesl_tasks.model.export import check_parity

ROWS = pd.DataFrame({"right": [0.0, 2.0], "id": ["x", "y"], "left": [1.0, -1.0]})
EXPECTED = softmax(ROWS[["left", "right"]].to_numpy(), axis=1)


def test_gives_the_largest_difference(onnx_bytes):
    assert check_parity(onnx_bytes, ROWS, EXPECTED + 1e-4) == pytest.approx(1e-4, rel=0.01)


@pytest.mark.parametrize("expected", [EXPECTED + 0.01, EXPECTED * np.nan, EXPECTED[:, :1]])
def test_a_model_that_differs_is_refused(onnx_bytes, expected):
    with pytest.raises(ModelError, match="must not be published"):
        check_parity(onnx_bytes, ROWS, expected)


def test_no_rows_prove_nothing(onnx_bytes):
    with pytest.raises(ModelError, match="no rows"):
        check_parity(onnx_bytes, ROWS.iloc[:0], EXPECTED[:0])
