"""The forward pass, as ONNX nodes. Exported files, the estimators and their training all run these.

The graph is built node by node and not traced. That takes milliseconds, gives the same bytes every time,
and cannot freeze the batch size.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

from fdesl_tasks.model.blueprint import (
    LEAST_PROBABILITY,
    LIMIT,
    SHORTEST_ROW,
    Block,
    Corrector,
    Encoding,
    Floats,
    Forest,
    Indices,
    Mixture,
    Network,
    Words,
)

OPSET = 18
TREE_DOMAIN, TREE_OPSET = "ai.onnx.ml", 3
IR_VERSION = 10
NARROW_BLOCK = 24
"""Up to this many columns, one product scales them faster than two operations that go row by row."""
WIDE_SHARE = 0.3
"""From this share of the columns, picking them out costs more than multiplying the others by zero."""


class Graph:
    """Collects nodes and constants, and names their values. Its input is `features` [rows, width].

    Attributes:
        readings, column_count: The value that a model's parts read, and its width.
    """

    def __init__(self, width: int) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.readings, self.column_count = "features", width
        self.inputs = [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["rows", width])]

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def node(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        name = output or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def model(
        self, outputs: Sequence[ValueInfoProto], opsets: Mapping[str, int] | None = None
    ) -> onnx.ModelProto:
        """`opsets` are for a graph that holds another tool's nodes."""
        if opsets is None:
            has_trees = any(node.domain == TREE_DOMAIN for node in self.nodes)
            opsets = {"": OPSET} | ({TREE_DOMAIN: TREE_OPSET} if has_trees else {})
        return helper.make_model(
            helper.make_graph(self.nodes, "fdesl", self.inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
            ir_version=IR_VERSION,
            producer_name="fdesl",
        )

    def giving(self, output: str) -> bytes:
        """The bare model of one value, without a version's metadata."""
        value = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        return bytes(self.model([value]).SerializeToString())


def add_context(graph: Graph, sources: Indices) -> None:
    """Widens the readings by the optional input `context`. Without it, each row is its own only neighbour."""
    if not len(sources):
        return
    graph.inputs.append(helper.make_tensor_value_info("context", TensorProto.FLOAT, [None, len(sources)]))
    graph.constants.append(numpy_helper.from_array(np.full((1, len(sources)), np.nan, np.float32), "context"))
    alone = graph.node("Gather", "features", graph.constant(sources, np.int64), axis=1)
    context = graph.node("Where", graph.node("IsNaN", "context"), alone, "context")
    graph.readings = graph.node("Concat", "features", context, axis=1)
    graph.column_count += len(sources)


def add_indicators(graph: Graph, words: Words) -> None:
    """Widens the graph's readings by an indicator for each known word."""
    if not len(words.codes):
        return
    cells = graph.node("Gather", "features", graph.constant(words.columns, np.int64), axis=1)
    matches = graph.node(
        "Cast", graph.node("Equal", cells, graph.constant(words.codes)), to=TensorProto.FLOAT
    )
    gaps = graph.node("Sub", cells, cells)  # NaN for no reading, and otherwise 0
    graph.readings = graph.node("Concat", graph.readings, graph.node("Add", matches, gaps), axis=1)
    graph.column_count += len(words.codes)


def add_probabilities(graph: Graph, mixture: Mixture, corrector: Corrector | None = None) -> str:
    """Gives a whole model's answer, as the value `probabilities`."""
    votes = [_forest(graph, part) if isinstance(part, Forest) else _network(graph, part) for part in mixture]
    if corrector is not None:
        votes = _corrected(graph, corrector, graph.node("Sum", *votes))
    return graph.node("Sum", *votes, output="probabilities")


def _network(graph: Graph, network: Network) -> str:
    first, *later = network.layers
    blocks, widened = _widened(graph, network.blocks, first.weight)
    parts = [_block(graph, block) for block in blocks]
    inputs = parts[0] if len(parts) == 1 else graph.node("Concat", *parts, axis=1)
    members, votes = len(first.weight), []
    for member in range(members):
        value = inputs
        for depth, layer in enumerate([replace(first, weight=widened), *later]):
            if depth:
                value = graph.node("Relu", value)
            weight, bias = graph.constant(layer.weight[member]), graph.constant(layer.bias[member, 0])
            value = graph.node("Gemm", value, weight, bias)
        votes.append(graph.node("Softmax", value, axis=1))
    return graph.node("Mul", graph.node("Sum", *votes), graph.constant(network.share / members))


def add_inputs(graph: Graph, blocks: Encoding) -> str:
    """Gives the encoded inputs."""
    return graph.node("Concat", *(_block(graph, block) for block in blocks), axis=1)


def _forest(graph: Graph, forest: Forest) -> str:
    result = add_leaves(graph, forest)
    if forest.logits is None:
        return result
    return graph.node("Mul", graph.node("Softmax", result, axis=1), graph.constant(forest.share))


def add_leaves(graph: Graph, forest: Forest) -> str:
    """Gives a forest's share of the mean of its leaves or, if it is boosted, their sum."""
    value, columns = graph.readings, forest.columns
    used, among_used = np.unique(columns, return_inverse=True)
    if len(used) < WIDE_SHARE * graph.column_count:
        value, columns = graph.node("Gather", value, graph.constant(used, np.int64), axis=1), among_used
    nodes = np.arange(len(columns))
    trees = np.searchsorted(forest.roots, nodes, side="right") - 1
    first, is_leaf = forest.roots[trees], forest.children[:, 0] == nodes
    children = np.where(is_leaf[:, None], 0, forest.children - first[:, None])
    leaves, classes = np.nonzero(forest.values * is_leaf[:, None])
    result = graph.node(
        "TreeEnsembleRegressor",
        graph.node("Sub", value, graph.node("Sub", value, value)),  # turns infinities into NaN
        domain=TREE_DOMAIN,
        n_targets=forest.values.shape[1],
        aggregate_function="AVERAGE" if forest.logits is None else "SUM",
    )
    lists = {
        "nodes_treeids": trees,
        "nodes_nodeids": nodes - first,
        "nodes_modes": np.where(is_leaf, b"LEAF", b"BRANCH_LEQ"),
        "nodes_featureids": columns,
        "nodes_values": forest.thresholds,
        "nodes_missing_value_tracks_true": forest.missing_left.astype(int),
        "nodes_truenodeids": children[:, 0],
        "nodes_falsenodeids": children[:, 1],
        "target_treeids": trees[leaves],
        "target_nodeids": (nodes - first)[leaves],
        "target_ids": classes,
        "target_weights": forest.values[leaves, classes] * (forest.share if forest.logits is None else 1),
    }
    for name, values in lists.items():  # `make_node` would inspect each item, which takes ten times as long
        kind = {"i": "ints", "f": "floats", "S": "strings"}[values.dtype.kind]
        graph.nodes[-1].attribute.add(name=name, type=kind.upper(), **{kind: values.tolist()})
    return result if forest.logits is None else graph.node("Add", result, graph.constant(forest.logits))


def _corrected(graph: Graph, corrector: Corrector, carried: str) -> list[str]:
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
    blocks, widened = _widened(graph, corrector.blocks, corrector.hidden)
    inputs = [(_block(graph, block, by_product=True), block.width) for block in blocks]
    hidden = affine([*inputs, logs], widened, corrector.hidden_bias)
    units = graph.node("Relu", hidden), len(corrector.gate)
    learnt = graph.node("Softmax", affine([units, logs], corrector.output, corrector.output_bias), axis=1)
    near = graph.node("Sigmoid", affine([units], corrector.gate, corrector.gate_bias))
    shares = affine([(near, classes)], np.diag(corrector.nearby), corrector.everywhere)
    moved = graph.node("Mul", carried, shares)
    total = graph.node("MatMul", moved, graph.constant(np.ones((classes, classes))))
    return [graph.node("Sub", carried, moved), graph.node("Mul", total, learnt)]


def _block(graph: Graph, block: Block, *, by_product: bool = False) -> str:
    value = graph.readings
    if not np.array_equal(block.columns, np.arange(graph.column_count)):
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
        if by_product:  # An infinity would spoil the other columns there.
            size = graph.node("Clip", size, "", graph.constant(np.finfo(np.float32).max))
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


def _widened(graph: Graph, blocks: Encoding, weight: Floats) -> tuple[Encoding, Floats]:
    """Lets each block that reads a good share of the columns read them all, and computes the same.

    `weight` [..., inputs, out] is that of the layer after them, and any further inputs of it come last.
    A block that takes logarithms keeps its columns, since those cost more than picking them out.
    """
    wide, weights = list(blocks), np.split(weight, np.cumsum([one.width for one in blocks]), -2)
    for at, block in enumerate(blocks):
        if block.knee is None and len(block.columns) >= WIDE_SHARE * graph.column_count:
            spread = partial(_scattered, block.columns, graph.column_count)
            projection = None if block.projection is None else spread(block.projection)
            fill, center, scale = map(spread, (block.fill, block.center, block.scale))
            columns = np.arange(graph.column_count)
            wide[at] = replace(
                block, columns=columns, fill=fill, center=center, scale=scale, projection=projection
            )
            if projection is None:
                weights[at] = spread(weights[at].swapaxes(0, -2)).swapaxes(0, -2)
    return tuple(wide), np.concatenate(weights, axis=-2)


def _scattered(columns: Indices, column_count: int, values: Floats) -> Floats:
    """Moves what is given for each of the `columns` to that column's place, with zeros between."""
    result = np.zeros((column_count, *values.shape[1:]), np.float32)
    result[columns] = values
    return result
