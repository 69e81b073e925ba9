"""The forward pass of a model of a number, as ONNX nodes."""

import numpy as np
from onnx import TensorProto

from fdesl_tasks.model.blend import FURTHEST, Adjustment, Blend, Distance, SkipNetwork
from fdesl_tasks.model.blueprint import Forest
from fdesl_tasks.model.graph import Graph, add_inputs, add_leaves
from fdesl_tasks.model.target import NUMBER_OUTPUTS


def _members(graph: Graph, blend: Blend) -> tuple[str, str]:
    """Gives the encoded inputs, and the members' answers [rows, members] in standard units."""
    inputs = add_inputs(graph, blend.blocks)
    answers = [
        add_leaves(graph, member) if isinstance(member, Forest) else _network(graph, member, inputs)
        for member in blend.members
    ]
    return inputs, graph.node("Concat", *answers, axis=1)


def add_prediction(graph: Graph, blend: Blend) -> tuple[str, str]:
    """Gives the prediction, and how far its bounds lie from it. Both are [rows, 1], in the label's unit."""
    node, constant, doubt = graph.node, graph.constant, blend.uncertainty
    (inputs, answers), shares = _members(graph, blend), constant(blend.shares[:, None])
    value = node("MatMul", answers, shares)
    deviations = node("Sub", answers, value)
    disagreement = node("Sqrt", node("MatMul", node("Mul", deviations, deviations), shares))
    distance = node("Clip", _distance(graph, doubt.distance, inputs), constant(1), constant(FURTHEST))
    unusual = node("Relu", node("Sub", disagreement, constant(doubt.usual_disagreement)))
    expected = node("Add", node("Mul", distance, constant(doubt.error)), unusual)
    if blend.adjustment is not None:
        value, expected = _adjusted(graph, blend.adjustment, inputs, value, expected)
    if blend.gaps is not None:
        cells = node("Gather", graph.readings, constant(blend.gaps.columns, np.int64), axis=1)
        is_gap = node("Cast", node("IsNaN", node("Sub", cells, cells)), to=TensorProto.FLOAT)
        costs = node("Concat", expected, node("MatMul", is_gap, constant(blend.gaps.costs)), axis=1)
        expected = node("ReduceL2", costs, constant([1], np.int64))
    prediction = node("Add", node("Mul", value, constant(blend.scale)), constant(blend.center))
    return prediction, node("Mul", expected, constant(blend.scale * doubt.reach))


def add_bounds(graph: Graph, prediction: str, reach: str) -> None:
    """Makes the three outputs."""
    values = prediction, graph.node("Sub", prediction, reach), graph.node("Add", prediction, reach)
    for name, value in zip(NUMBER_OUTPUTS, values, strict=True):
        graph.node("Reshape", value, graph.constant([-1], np.int64), output=name)


def _adjusted(graph: Graph, labels: Adjustment, inputs: str, mean: str, expected: str) -> tuple[str, str]:
    node, constant = graph.node, graph.constant
    near = node("Pow", node("Max", _distance(graph, labels.distance, inputs), constant(1)), constant(-2))

    def between(far: str, close: str) -> str:
        return node("Add", far, node("Mul", near, node("Sub", close, far)))

    learnt = _network(graph, labels.network, node("Concat", mean, inputs, axis=1))
    value = node("Add", mean, between(constant(labels.bias), learnt))
    return value, between(node("Max", expected, constant(labels.least_error)), constant(labels.error))


def _distance(graph: Graph, distance: Distance, inputs: str) -> str:
    whitened = graph.node("Gemm", inputs, graph.constant(distance.whitening), graph.constant(distance.offset))
    return graph.node("ReduceL2", whitened, graph.constant([1], np.int64))


def _network(graph: Graph, network: SkipNetwork, inputs: str) -> str:
    linear = graph.node(
        "Gemm", inputs, graph.constant(network.linear[:, None]), graph.constant([network.bias])
    )
    value = inputs
    for depth, layer in enumerate(network.layers):
        value = graph.node("Relu", value) if depth else value
        value = graph.node("Gemm", value, graph.constant(layer.weight[0]), graph.constant(layer.bias[0, 0]))
    return graph.node("Add", linear, value) if network.layers else linear
