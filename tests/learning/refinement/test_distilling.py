"""An exported model stores no labelled row. The fixture is a file of release 7d3e96e, which does."""

from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from fdesl_tasks.learning import load_model

SAVED = Path(__file__).parents[2] / "fixtures" / "models-v2"
ROWS = pd.read_csv(SAVED / "rows.csv")
LABELLED = ROWS[:50]
INVERSES = {"Add": np.subtract, "Sub": np.add, "Mul": np.divide}


def is_diagonal(matrix):
    return np.array_equal(matrix, np.diag(matrix.diagonal()))


def read_back(file):
    """Takes each column of each weight matrix for an encoded row, and undoes the graph's encoding."""
    graph = onnx.load_from_string(file).graph
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}

    def decoded(name, rows, edges=None):
        if name == "features":
            return [rows]
        node = makers[name]
        constant = constants.get(node.input[-1])
        if node.op_type in INVERSES and constant is not None:
            rows = INVERSES[node.op_type](rows, constant)
        elif (
            node.op_type == "Gemm" and is_diagonal(scale := constants[node.input[1]]) and constant is not None
        ):
            rows = (rows - constant) / scale.diagonal()
        elif node.op_type == "Max":
            edges = constant
        elif node.op_type == "Concat" and len(node.input) > 1:  # copies, each clipped to a piece of the range
            pieces = np.split(rows - edges, len(node.input), axis=1)
            rows = sum(pieces) + edges[: pieces[0].shape[1]]
        elif node.op_type not in {"Concat", "Min", "Clip", "ThresholdedRelu", "Sub"}:
            return []
        return decoded(node.input[0], rows, edges)

    products = [node for node in graph.node if node.op_type in {"Gemm", "MatMul"}]
    return np.vstack(
        [
            rows
            for node in products
            for factor in (1, 2)  # a squared distance holds twice the product
            for rows in decoded(node.input[0], constants[node.input[1]].T / factor)
        ]
    )


def recovered(file):
    """How many labelled rows the file gives away, to a twentieth of each reading's spread."""
    spread = ROWS.drop(columns="label").std().to_numpy()
    gaps = cdist(LABELLED.drop(columns="label") / spread, read_back(file) / spread, "chebyshev")
    return int(np.sum(gaps.min(axis=1) < 0.05))


def shapes(model):
    return [tuple(one.dims) for one in onnx.load_from_string(model.to_onnx_bytes()).graph.initializer]


@pytest.fixture(scope="module")
def earlier():
    return load_model((SAVED / "refined.safetensors").read_bytes())


@pytest.fixture(scope="module")
def refined(earlier):
    return earlier.refine(LABELLED, LABELLED["label"], current=ROWS)


def test_the_rows_can_be_read_back_from_a_file_of_the_last_release():
    # Only the few most extreme readings were clipped.
    assert recovered((SAVED / "refined.onnx").read_bytes()) >= 45


def test_no_row_can_be_read_back_from_a_refined_model(refined):
    assert refined.score(ROWS, ROWS["label"]) > 0.95
    assert recovered(refined.to_onnx_bytes()) == 0


def test_a_model_of_the_last_release_is_exported_without_its_rows(earlier):
    assert recovered(earlier.to_onnx_bytes()) == 0


def test_the_file_has_no_part_that_grows_with_the_labels(refined):
    assert shapes(refined.refine(ROWS, ROWS["label"], current=ROWS)) == shapes(refined)
