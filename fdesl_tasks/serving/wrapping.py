"""Gives another tool's ONNX classifier the input, outputs and metadata of a version.

Its own nodes are kept, so it scores as it did, and all that reads a version can read this one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from fdesl_tasks.errors import ModelError
from fdesl_tasks.serving.blueprint import Floats
from fdesl_tasks.serving.export import TREE_DOMAIN, Graph, assemble
from fdesl_tasks.serving.foreign import WHOLE_NUMBERS, ForeignModel, Input, ancestors
from fdesl_tasks.serving.runtime import Scorer
from fdesl_tasks.words import word_code

_OLDEST = {"": 9, TREE_DOMAIN: 1}
"""The opsets that have every operator that is added."""
_NO_WORD = 2**24
_WORD_LISTS = ("cats_strings", "keys_strings", "values_strings")
_PROBED_ROWS = 8


@dataclass(frozen=True)
class Interface:
    """How a stream's rows feed the model. `features` and `offsets` have an entry for each of its columns."""

    features: Sequence[str]
    classes: Sequence[str]
    categories: Sequence[str]
    offsets: Sequence[float]
    """What the rows have had subtracted."""
    row_recipe: Mapping[str, Any]


def wrap(model: ForeignModel, interface: Interface, rows: Floats) -> tuple[bytes, list[str]]:
    """Gives the ONNX file, and the features in which a gap reads as their median in `rows`.

    Those are the ones in which the model cannot take a gap itself.

    Raises:
        ModelError: With a cause that reads on from the file's name.
    """
    medians = np.array([_median(column) for column in rows.T], np.float32)
    usual = np.where(np.isnan(rows), medians, rows)
    fill = np.where(np.isin(model.elements, WHOLE_NUMBERS), medians, np.nan)
    unfilled = _joined(model, interface, fill)
    scorer = _checked(unfilled, usual, len(interface.classes))
    for place in range(len(medians)):
        probes = usual[:_PROBED_ROWS].copy()
        probes[:, place] = np.nan
        if not np.isfinite(scorer.probabilities(probes)).all():
            fill[place] = medians[place]
    return _joined(model, interface, fill), [
        interface.features[at] for at in np.flatnonzero(~np.isnan(fill)).tolist()
    ]


def _median(column: Floats) -> float:
    """One of the readings, so that it suits whole numbers too."""
    readings = column[~np.isnan(column)]
    return float(np.quantile(readings, 0.5, method="lower")) if len(readings) else 0.0


def _checked(onnx_bytes: bytes, rows: Floats, class_count: int) -> Scorer:
    try:
        scorer = Scorer(onnx_bytes, "cpu")
        scores = scorer.probabilities(rows)
    except Exception as error:  # onnxruntime's errors share no narrower base.
        cause = error.__cause__ or error
        raise ModelError(
            f"does not run in onnxruntime as a classifier of {class_count} classes. ({cause})"
        ) from error
    if not np.allclose(scores.sum(axis=1), 1, atol=1e-3):
        raise ModelError(
            "gives scores that are not probabilities. Convert a classifier that has predict_proba, "
            "without the option raw_scores."
        )
    return scorer


def _joined(model: ForeignModel, interface: Interface, fill: Floats) -> bytes:
    proto = onnx.ModelProto()
    proto.CopyFrom(model.proto)
    model, graph = replace(model, proto=proto), Graph()
    readings = graph.node("Sub", "features", graph.node("Sub", "features", "features"))  # infinities to NaN
    readings = _filled(
        graph, readings, np.where(np.equal(model.elements, TensorProto.STRING), _NO_WORD, fill)
    )
    words, start = _words(proto), 0
    for each in model.inputs:
        columns = np.arange(start, start := start + each.width)
        _feed(graph, each, readings, columns, np.take(interface.offsets, columns), words)
    graph.nodes += reversed(list(ancestors(proto, model.probabilities)))
    read = {name for node in graph.nodes for name in node.input}
    has_branches = any(attribute.HasField("g") for node in graph.nodes for attribute in node.attribute)
    graph.constants += [tensor for tensor in proto.graph.initializer if has_branches or tensor.name in read]
    graph.node("Relu", graph.node("Cast", model.probabilities, to=TensorProto.FLOAT), output="probabilities")
    opsets = dict(_OLDEST)
    for opset in proto.opset_import:
        domain = "" if opset.domain == "ai.onnx" else opset.domain
        opsets[domain] = max(opsets.get(domain, 0), opset.version)
    return assemble(
        graph, opsets, interface.features, interface.classes, interface.row_recipe, interface.categories
    )


def _filled(graph: Graph, readings: str, fill: Floats) -> str:
    return graph.node("Where", graph.node("IsNaN", readings), graph.constant(fill), readings)


def _feed(
    graph: Graph,
    wanted: Input,
    readings: str,
    columns: np.ndarray,
    offsets: np.ndarray,
    words: dict[int, bytes],
) -> None:
    """Makes one of the model's inputs from its columns of the readings."""
    places = graph.constant(columns[0] if wanted.is_flat else columns, np.int64)
    value = graph.node("Gather", readings, places, axis=1)
    if wanted.element == TensorProto.STRING:
        graph.node(
            "CategoryMapper",
            graph.node("Cast", value, to=TensorProto.INT64),
            output=wanted.value,
            domain=TREE_DOMAIN,
            cats_int64s=list(words),
            cats_strings=list(words.values()),
            default_string="\N{REPLACEMENT CHARACTER}",
        )
        return
    if offsets.any():
        value = graph.node("Cast", value, to=TensorProto.DOUBLE)
        value = graph.node("Add", value, graph.constant(offsets, np.float64))
    graph.node("Cast", value, output=wanted.value, to=wanted.element)


def _words(proto: onnx.ModelProto) -> dict[int, bytes]:
    """Finds the word behind each code, and makes the graph's encoders take an unknown one.

    Codes ignore letter case, so the graph is given one spelling of each word.
    """
    words = {_NO_WORD: b""}

    def spelled(word: bytes) -> bytes:
        return words.setdefault(int(word_code(word.decode())), word) if word.decode().strip() else word

    for tensor in proto.graph.initializer:
        if tensor.data_type == TensorProto.STRING:
            for word in numpy_helper.to_array(tensor).ravel():
                spelled(word.encode())
    for attribute in (attribute for node in proto.graph.node for attribute in node.attribute):
        if attribute.name in _WORD_LISTS:
            attribute.strings[:] = [spelled(word) for word in attribute.strings]
        elif attribute.name == "zeros":
            attribute.i = 1
    return words
