import numpy as np
import pytest

from fdesl_tasks.model.blueprint import Block, Layer, Network
from fdesl_tasks.model.export import to_onnx_bytes


@pytest.fixture(scope="module")
def onnx_bytes():
    """A model whose logits are its two readings, with a missing `left` read as 1."""
    block = Block(np.arange(2), np.float32([1, 0]), np.float32([0, 0]), np.float32([1, 1]))
    layer = Layer(np.eye(2, dtype=np.float32)[None], np.zeros((1, 1, 2), np.float32))
    return to_onnx_bytes((Network((block,), (layer,)),), ["left", "right"], ["a", "b"], {"kind": "table"})
