"""Reads another tool's ONNX model: its inputs, classes, answers and usual readings."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import NodeProto, TensorProto, compose, helper, numpy_helper

from fdesl_tasks.errors import ModelError

NUMBERS = (TensorProto.FLOAT, TensorProto.DOUBLE)
WHOLE_NUMBERS = (TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL)
_PREFIX = "imported/"
_TEXT_OPERATORS = {"Tokenizer", "TfIdfVectorizer", "StringSplit"}
_KEEPS_READINGS = ("Cast", "Identity", "Imputer")
_CONVERT = "Convert the model with skl2onnx.to_onnx or onnxmltools.convert_lightgbm."


@dataclass(frozen=True)
class Input:
    """One input of the graph, of `width` columns. `value` is its name inside `ForeignModel.proto`."""

    name: str
    value: str
    element: int
    width: int
    is_flat: bool
    """Whether it is [rows] and not [rows, 1]."""


@dataclass(frozen=True)
class ForeignModel:
    """A graph whose names are prefixed, so that it can be joined to another."""

    proto: onnx.ModelProto
    inputs: tuple[Input, ...]
    probabilities: str
    """The value that holds them as [rows, classes], before any ZipMap, or a regressor's one number."""
    classes: tuple[str, ...]
    """Empty if the file does not say."""
    names: tuple[str, ...]
    """The columns of all inputs, in order. Empty if the file does not say."""
    coded: tuple[str, ...]
    """Those of them that take words' codes, as in a file that fdesl exported."""
    has_learnt_gaps: bool
    """Whether the file says so of all its columns."""
    is_mended: bool
    """Whether a known fault of its converter has been put right."""

    @property
    def is_regressor(self) -> bool:
        """Whether it names no classes, and gives each row one number."""
        own = (
            value.type.tensor_type.shape.dim
            for value in self.proto.graph.output
            if value.name == self.probabilities
        )
        return not self.classes and any(
            len(shape) == 1 or [size.dim_value for size in shape[1:]] == [1] for shape in own
        )

    @property
    def elements(self) -> list[int]:
        """The type of each column."""
        return [each.element for each in self.inputs for _ in range(each.width)]


def read_foreign(data: bytes) -> ForeignModel:
    """Raises `ModelError` with a cause that reads on from the file's name."""
    original = _parse(data)
    is_mended = _mend_two_class_softmax(original)
    proto = compose.add_prefix(original, _PREFIX)
    constants = {tensor.name for tensor in proto.graph.initializer}
    inputs = tuple(_input(value) for value in proto.graph.input if value.name not in constants)
    metadata = {entry.key: entry.value for entry in original.metadata_props}
    names = _listed(metadata.get("feature_names", ""))
    if not names and all(each.width == 1 for each in inputs):
        names = tuple(each.name for each in inputs)
    classes = _classes(proto) or _listed(metadata.get("classes", ""))
    coded = _listed(metadata.get("categories", ""))
    has_learnt_gaps = original.producer_name == "fdesl" or metadata.get("learnt_gaps", "").lower() == "true"
    return ForeignModel(
        proto, inputs, _probabilities(proto), classes, names, coded, has_learnt_gaps, is_mended
    )


def ancestors(proto: onnx.ModelProto, value: str) -> Iterator[NodeProto]:
    """Gives the nodes that a value depends on, the last first."""
    needed = {value}
    for node in reversed(proto.graph.node):
        if needed.intersection(node.output):
            needed.update(read_by(node))
            yield node


def read_by(node: NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from read_by(inner)


def _parse(data: bytes) -> onnx.ModelProto:
    if data.startswith((b"\x80", b"PK\x03\x04")):
        raise ModelError(
            f"is a pickle or an archive. Loading one can run any code, so fdesl never does. {_CONVERT}"
        )
    try:
        proto = onnx.load_model_from_string(data)
    except DecodeError:
        proto = onnx.ModelProto()
    if not proto.graph.node:
        raise ModelError(f"is damaged or not an ONNX file. {_CONVERT}")
    if any(tensor.data_location == TensorProto.EXTERNAL for tensor in proto.graph.initializer):
        raise ModelError("keeps its weights in other files. Save it as one file, without external data.")
    if _TEXT_OPERATORS.intersection(node.op_type for node in proto.graph.node):
        raise ModelError("reads free text, and a stream's rows hold only numbers and categories.")
    return proto


def _mend_two_class_softmax(proto: onnx.ModelProto) -> bool:
    """skl2onnx writes a two-class linear discriminant as softmax(-s, s), which is sigmoid(2s).

    The model's own probability is sigmoid(s), up to 0.15 from that. In float64 the operator is spelled out.
    """
    constants = {tensor.name: tensor for tensor in proto.graph.initializer}
    makers = {name: node for node in proto.graph.node for name in node.output}
    is_mended = False
    for node in proto.graph.node if proto.producer_name == "skl2onnx" else ():
        given = {attribute.name: attribute for attribute in node.attribute}
        if node.op_type == "LinearClassifier" and {"post_transform", "multi_class"} <= given.keys():
            is_softmax = (given["post_transform"].s, given["multi_class"].i) == (b"SOFTMAX", 0)
            if is_softmax and _is_mirrored(np.array(given["coefficients"].floats)):
                given["post_transform"].s, is_mended = b"LOGISTIC", True
        elif node.op_type == "Softmax" and (total := makers.get(node.input[0])) and total.op_type == "Add":
            product = makers.get(total.input[0])
            weights = constants.get(product.input[1]) if product and product.op_type == "MatMul" else None
            if weights and weights.dims[1:] == [2] and _is_mirrored(numpy_helper.to_array(weights).T.ravel()):
                node.op_type, is_mended = "Sigmoid", True
                node.ClearField("attribute")
    return is_mended


def _is_mirrored(weights: np.ndarray) -> bool:
    return np.array_equal(weights[: len(weights) // 2], -weights[len(weights) // 2 :])


def _input(value: onnx.ValueInfoProto) -> Input:
    name, tensor = value.name.removeprefix(_PREFIX), value.type.tensor_type
    sizes = [size.dim_value for size in tensor.shape.dim]
    if tensor.elem_type not in (*NUMBERS, *WHOLE_NUMBERS, TensorProto.STRING) or len(sizes) not in (1, 2):
        raise ModelError(f"has an input {name!r} that is not rows of numbers or words. {_CONVERT}")
    if sizes[1:] == [0]:
        raise ModelError(
            f"does not say how many columns its input {name!r} has. Convert it with that number."
        )
    return Input(name, value.name, tensor.elem_type, sizes[1] if sizes[1:] else 1, is_flat=not sizes[1:])


def _probabilities(proto: onnx.ModelProto) -> str:
    for node in proto.graph.node:
        if node.op_type == "ZipMap":
            return str(node.input[0])
    found = [value.name for value in proto.graph.output if value.type.tensor_type.elem_type in NUMBERS]
    named = [name for name in found if "prob" in name.lower() or name == f"{_PREFIX}prediction"] or found
    if len(named) != 1:
        raise ModelError(
            "has no one output that holds the probabilities of all classes. "
            "Convert it with the option zipmap set to True or False."
        )
    return str(named[0])


def _classes(proto: onnx.ModelProto) -> tuple[str, ...]:
    """They stand in the node that makes the label, or in the constant that it is picked from."""
    constants = {tensor.name: tensor for tensor in proto.graph.initializer}
    labels = (value for value in proto.graph.output if value.type.tensor_type.elem_type not in NUMBERS)
    for node in (node for value in labels for node in ancestors(proto, value.name)):
        listed = [helper.get_attribute_value(a) for a in node.attribute if a.name.startswith("classlabels_")]
        if node.op_type == "ArrayFeatureExtractor" and node.input[0] in constants:
            listed.append(numpy_helper.to_array(constants[node.input[0]]).ravel().tolist())
        if found := next(filter(None, listed), None):
            return tuple(name.decode() if isinstance(name, bytes) else _spelled(name) for name in found)
    return ()


def _listed(text: str) -> tuple[str, ...]:
    """Reads a JSON list, or names with commas between them."""
    with suppress(ValueError):
        if isinstance(found := json.loads(text), list):
            return tuple(map(_spelled, found))
    return tuple(name.strip() for name in text.split(",")) if text else ()


def _spelled(name: object) -> str:
    return str(int(name) if isinstance(name, float) and name.is_integer() else name)


def centres(model: ForeignModel) -> dict[int, float]:
    """A usual reading of each column that a scaler, a tree or a support vector machine reads as it is."""
    starts = np.cumsum([0, *(each.width for each in model.inputs)]).tolist()
    spans = {each.value: (start, each.width) for each, start in zip(model.inputs, starts, strict=False)}
    found: dict[int, float] = {}
    for node in model.proto.graph.node:
        if node.input and (span := spans.get(node.input[0])):
            if node.op_type in _KEEPS_READINGS:
                spans[node.output[0]] = span
            else:
                found |= {span[0] + place: value for place, value in _shown_by(node, span[1]).items()}
    return found


def _shown_by(node: NodeProto, width: int) -> dict[int, float]:
    given = {each.name: np.array(helper.get_attribute_value(each)) for each in node.attribute}
    if node.op_type == "Scaler" and given.get("offset", np.zeros(1)).any():
        return dict(enumerate(given["offset"].tolist()))
    if "support_vectors" in given:
        return dict(enumerate(np.median(given["support_vectors"].reshape(-1, width), axis=0).tolist()))
    if "nodes_values" not in given:
        return {}
    is_split = (given["nodes_modes"] != b"LEAF") & np.isfinite(given["nodes_values"])
    columns, limits = given["nodes_featureids"][is_split], given["nodes_values"][is_split]
    return {int(column): float(np.median(limits[columns == column])) for column in np.unique(columns)}
