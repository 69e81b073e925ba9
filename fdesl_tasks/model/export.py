"""Writes a model as one self-contained ONNX file.

The graph is built node by node and not traced. That takes milliseconds, gives the same bytes every time,
and cannot freeze the batch size.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto, helper, numpy_helper

from fdesl_tasks.model.blueprint import (
    LEAST_PROBABILITY,
    LIMIT,
    SHORTEST_ROW,
    Block,
    Corrector,
    Expert,
    Floats,
    Forest,
    Mixture,
    Words,
)
from fdesl_tasks.model.categories import RULE
from fdesl_tasks.model.layout import WIDE_SHARE, widened, widened_corrector

OPSET = 18
TREE_DOMAIN, TREE_OPSET = "ai.onnx.ml", 3
IR_VERSION = 10
FORMAT_VERSION = 1
NARROW_BLOCK = 24
"""Up to this many columns, one product scales them faster than two operations that go row by row."""


class Graph:
    """Collects nodes and constants, and names their values."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.readings = "features"

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def node(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        name = output or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name


def to_onnx_bytes(
    mixture: Mixture,
    feature_names: Sequence[str],
    classes: Sequence[object],
    row_recipe: Mapping[str, Any] | None = None,
    corrector: Corrector | None = None,
    words: Words | None = None,
) -> bytes:
    """Gives a graph from `features` [rows, columns] to `probabilities` [rows, classes] and `label` [rows]."""
    graph = Graph()
    width = len(feature_names)
    if words is not None and len(words.codes):
        graph.readings, width = _with_indicators(graph, words), width + len(words.codes)
    votes = [
        _forest(graph, part, width)
        if isinstance(part, Forest)
        else _expert(graph, widened(part, width), width)
        for part in mixture
    ]
    if corrector is not None:
        votes = _corrected(graph, widened_corrector(corrector, width), graph.node("Sum", *votes), width)
    graph.node("Sum", *votes, output="probabilities")
    opsets = {"": OPSET}
    if any(node.domain == TREE_DOMAIN for node in graph.nodes):
        opsets[TREE_DOMAIN] = TREE_OPSET
    categories = [] if words is None else [feature_names[at] for at in words.categories]
    onnx_bytes = assemble(graph, opsets, feature_names, classes, row_recipe, categories)
    onnx.checker.check_model(onnx_bytes)
    return onnx_bytes


def assemble(
    graph: Graph,
    opsets: Mapping[str, int],
    feature_names: Sequence[str],
    classes: Sequence[object],
    row_recipe: Mapping[str, Any] | None,
    categories: Sequence[str],
) -> bytes:
    """Finishes a graph that makes `probabilities`, with the metadata that says how to feed and read it."""
    graph.node("ArgMax", "probabilities", output="label", axis=1, keepdims=0)
    inputs = [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["rows", len(feature_names)])]
    outputs = [
        helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["rows", len(classes)]),
        helper.make_tensor_value_info("label", TensorProto.INT64, ["rows"]),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "fdesl", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        ir_version=IR_VERSION,
        producer_name="fdesl",
    )
    metadata = {
        "format_version": FORMAT_VERSION,
        "feature_names": list(feature_names),
        "classes": list(classes),
        "row_recipe": dict(row_recipe or {}),
    }
    if categories:
        metadata |= {"categories": list(categories), "category_encoding": RULE}
    helper.set_model_props(model, {key: json.dumps(value, sort_keys=True) for key, value in metadata.items()})
    return bytes(model.SerializeToString(deterministic=True))


def _with_indicators(graph: Graph, words: Words) -> str:
    cells = graph.node("Gather", "features", graph.constant(words.columns, np.int64), axis=1)
    matches = graph.node(
        "Cast", graph.node("Equal", cells, graph.constant(words.codes)), to=TensorProto.FLOAT
    )
    gaps = graph.node("Sub", cells, cells)  # NaN for no reading, and otherwise 0
    return graph.node("Concat", "features", graph.node("Add", matches, gaps), axis=1)


def _expert(graph: Graph, expert: Expert, column_count: int) -> str:
    parts = [_block(graph, block, column_count) for block in expert.blocks]
    inputs = parts[0] if len(parts) == 1 else graph.node("Concat", *parts, axis=1)
    members = len(expert.layers[0].weight)
    votes = []
    for member in range(members):
        value = inputs
        for depth, layer in enumerate(expert.layers):
            if depth:
                value = graph.node("Relu", value)
            weight, bias = graph.constant(layer.weight[member]), graph.constant(layer.bias[member, 0])
            value = graph.node("Gemm", value, weight, bias)
        votes.append(graph.node("Softmax", value, axis=1))
    return graph.node("Mul", graph.node("Sum", *votes), graph.constant(expert.share / members))


def _forest(graph: Graph, forest: Forest, column_count: int) -> str:
    value, columns = graph.readings, forest.columns
    used, among_used = np.unique(columns, return_inverse=True)
    if len(used) < WIDE_SHARE * column_count:
        value, columns = graph.node("Gather", value, graph.constant(used, np.int64), axis=1), among_used
    nodes = np.arange(len(columns))
    trees = np.searchsorted(forest.roots, nodes, side="right") - 1
    first, is_leaf = forest.roots[trees], forest.children[:, 0] == nodes
    children = np.where(is_leaf[:, None], 0, forest.children - first[:, None])
    leaves, classes = np.nonzero(forest.values * is_leaf[:, None])
    return graph.node(
        "TreeEnsembleRegressor",
        graph.node("Sub", value, graph.node("Sub", value, value)),  # turns infinities into NaN
        domain=TREE_DOMAIN,
        n_targets=forest.values.shape[1],
        nodes_treeids=trees.tolist(),
        nodes_nodeids=(nodes - first).tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=columns.tolist(),
        nodes_values=forest.thresholds.tolist(),
        nodes_missing_value_tracks_true=forest.missing_left.astype(int).tolist(),
        nodes_truenodeids=children[:, 0].tolist(),
        nodes_falsenodeids=children[:, 1].tolist(),
        target_treeids=trees[leaves].tolist(),
        target_nodeids=(nodes - first)[leaves].tolist(),
        target_ids=classes.tolist(),
        target_weights=(forest.values[leaves, classes] * (forest.share / len(forest.roots))).tolist(),
    )


def _corrected(graph: Graph, corrector: Corrector, carried: str, column_count: int) -> list[str]:
    """Gives the two terms whose sum is the refined probabilities."""

    def affine(parts: Sequence[tuple[str, int]], weight: Floats, bias: Floats) -> str:
        """One product for each part, since joining them first costs more."""
        total, edges = graph.constant(bias), np.cumsum([width for _, width in parts])[:-1]
        for (part, _), rows in zip(parts, np.split(weight, edges), strict=True):
            total = graph.node("Gemm", part, graph.constant(rows), total)
        return total

    before, classes = corrector.placement.shape
    if before < classes:
        carried = graph.node("MatMul", carried, graph.constant(corrector.placement))
    logs = graph.node("Log", graph.node("Add", carried, graph.constant(LEAST_PROBABILITY))), classes
    inputs = [
        (_block(graph, block, column_count, by_product=True), block.width) for block in corrector.blocks
    ]
    hidden = affine([*inputs, logs], corrector.hidden, corrector.hidden_bias)
    units = graph.node("Relu", hidden), len(corrector.gate)
    learnt = graph.node("Softmax", affine([units, logs], corrector.output, corrector.output_bias), axis=1)
    near = graph.node("Sigmoid", affine([units], corrector.gate, corrector.gate_bias))
    shares = affine([(near, classes)], np.diag(corrector.nearby), corrector.everywhere)
    moved = graph.node("Mul", carried, shares)
    total = graph.node("MatMul", moved, graph.constant(np.ones((classes, classes))))
    return [graph.node("Sub", carried, moved), graph.node("Mul", total, learnt)]


def _block(graph: Graph, block: Block, column_count: int, *, by_product: bool = False) -> str:
    value = graph.readings
    if not np.array_equal(block.columns, np.arange(column_count)):
        value = graph.node("Gather", value, graph.constant(block.columns, np.int64), axis=1)
    # This is Where(IsFinite(x), x, fill) - fill, which onnxruntime runs many times slower when so written.
    # x - x turns infinities into NaN, and ThresholdedRelu gives 0 for whatever is not above its threshold.
    value = graph.node("Sub", value, graph.node("Sub", value, value))
    value = graph.node("Sub", value, graph.constant(block.fill))
    value = graph.node("ThresholdedRelu", value, alpha=float(np.finfo(np.float32).min))
    center = block.center - block.fill
    if block.knee is not None:
        value, center = graph.node("Add", value, graph.constant(block.fill)), block.center
        size = graph.node("Div", graph.node("Abs", value), graph.constant(block.knee))
        size = graph.node("Log", graph.node("Add", size, graph.constant(1)))
        value = graph.node("Mul", graph.node("Sign", value), size)
    if by_product and len(block.columns) <= NARROW_BLOCK:
        scale, shift = graph.constant(np.diag(block.scale)), graph.constant(-center * block.scale)
        value = graph.node("Gemm", value, scale, shift)
    else:
        if center.any():
            value = graph.node("Sub", value, graph.constant(center))
        value = graph.node("Mul", value, graph.constant(block.scale))
    value = graph.node("Clip", value, graph.constant(0 if block.root else -LIMIT), graph.constant(LIMIT))
    if block.root:
        value = graph.node("Sqrt", value)
    if block.unit_rows:
        length = graph.node("ReduceL2", value, graph.constant([1], np.int64))
        value = graph.node("Div", value, graph.node("Max", length, graph.constant(SHORTEST_ROW)))
    if block.projection is not None and block.offset is not None:
        value = graph.node("Gemm", value, graph.constant(block.projection), graph.constant(block.offset))
    return value
