"""Gives another tool's ONNX model the input, outputs and metadata of a version.

Its own nodes are kept, so it scores as it did, and all that reads a version can read this one.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from fdesl_tasks.errors import ModelError
from fdesl_tasks.model.blend_graph import add_bounds
from fdesl_tasks.model.blueprint import Floats
from fdesl_tasks.model.categories import word_code
from fdesl_tasks.model.export import TOLERANCE, assemble, difference_of
from fdesl_tasks.model.foreign import NUMBERS, ForeignModel, Input, ancestors
from fdesl_tasks.model.foreign_gaps import allowed_gaps, tested_values
from fdesl_tasks.model.graph import TREE_DOMAIN, Graph
from fdesl_tasks.model.runtime import Scorer, open_session
from fdesl_tasks.model.target import NORMAL_REACH, NumberTarget

_OLDEST = {"": 9, TREE_DOMAIN: 1}
"""The opsets that have every operator that is added."""
_NO_WORD = 2**24
_WORD_LISTS = ("cats_strings", "keys_strings", "values_strings")
_UNKNOWN_WORD = "\N{REPLACEMENT CHARACTER}"
_PROBED_ROWS = 8
_SLACK = 2.0
"""The factor by which a regressor's error may differ from what is said of it."""

Run = Callable[[Floats], dict[str, Any]]


@dataclass(frozen=True)
class Interface:
    """How a stream's rows feed the model. `features` and `offsets` have an entry for each of its columns."""

    features: Sequence[str]
    classes: Sequence[str]
    categories: Sequence[str]
    offsets: Sequence[float]
    """What the rows have had subtracted."""
    row_recipe: Mapping[str, Any]
    usual: Mapping[str, float] = field(default_factory=dict)
    """What stands in for the median of a feature that the rows lack."""
    error: float | None = None
    """A regressor's mean absolute error, if the user knows it. It has no `classes`."""


def wrap(model: ForeignModel, interface: Interface, rows: Floats) -> tuple[bytes, list[str]]:
    """Gives the ONNX file, and the features in which a gap reads as their median or commonest word in `rows`.

    Those are all in which the model is not known to have learnt gaps. The file is checked against the
    model's own graph, on the rows and on a gap in each column.

    Raises:
        ModelError: With a cause that reads on from the file's name.
    """
    proto = onnx.ModelProto()
    proto.CopyFrom(model.proto)
    model, words = replace(model, proto=proto), _words(proto)
    usual = np.array(
        [_usual(interface, *each) for each in zip(interface.features, rows.T, strict=True)], "f4"
    )
    complete = np.where(np.isfinite(rows), rows, usual)
    if interface.classes:
        _check_classifier(_joined(model, interface, words, usual, None), complete, len(interface.classes))
    run = _runner(model, interface.offsets, words)
    number = (
        None if interface.classes else _number_target(run(complete)[model.probabilities], interface.error)
    )
    learnt = _learnt_gaps(model, run, complete)
    fill = np.array([learnt.get(place, value) for place, value in enumerate(usual)], np.float32)
    onnx_bytes = _joined(model, interface, words, fill, number)

    probes = np.vstack([rows, np.where(np.eye(len(fill), dtype=bool), np.float32("nan"), complete[0])])
    expected = run(np.where(np.isfinite(probes), probes, fill))[model.probabilities]
    scorer, expected = Scorer(onnx_bytes, "cpu"), np.reshape(expected, (len(probes), -1))
    difference = difference_of(scorer.answers(probes)[:, : expected.shape[1]], expected, scorer.target)
    if not difference <= TOLERANCE:  # Also true of NaN.
        raise ModelError(
            f"gives answers that change by {difference:.2g} once it reads a stream's rows. "
            "Convert it again, with a current converter and its default opset."
        )
    return onnx_bytes, [name for place, name in enumerate(interface.features) if place not in learnt]


def _number_target(answers: Floats, error: float | None) -> NumberTarget:
    """No labels are at hand, so its own predictions stand in for them."""
    if not np.isfinite(answers).all():
        raise ModelError("gives predictions that are no finite numbers.")
    median = float(np.median(answers))
    spread = float(np.abs(answers - median).mean())
    if not (spread or error):
        raise ModelError(f"predicts {median:g} for every row of the day. Set `initial_model_error`.")
    error = error or spread / 2
    return NumberTarget(median, math.hypot(spread, error), error, NORMAL_REACH, _SLACK)


def _usual(interface: Interface, feature: str, column: Floats) -> float:
    """One of the readings, so that it suits whole numbers too."""
    readings = column[np.isfinite(column)]
    if not len(readings):
        return interface.usual.get(feature, 0.0)
    if feature in interface.categories:
        codes, counts = np.unique(readings, return_counts=True)
        return float(codes[counts.argmax()])
    return float(np.quantile(readings, 0.5, method="lower"))


def _runner(model: ForeignModel, offsets: Sequence[float], words: dict[int, bytes]) -> Run:
    """Runs the model's own graph, fed by numpy, for the values in which a gap would decide something."""
    proto, names = onnx.ModelProto(), tested_values(model)
    proto.CopyFrom(model.proto)
    proto.graph.ClearField(
        "node"
    )  # onnxruntime refuses some that make the label, such as a ZipMap of doubles
    proto.graph.node.extend(reversed(list(ancestors(model.proto, model.probabilities))))
    proto.graph.ClearField("output")
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    try:
        session = open_session(proto.SerializeToString(), try_cuda=False)
    except ModelError as error:
        raise ModelError(f"does not load in onnxruntime. ({error.__cause__})") from error
    spell = np.vectorize(lambda code: words.get(int(code), _UNKNOWN_WORD.encode()).decode(), [object])

    def run(rows: Floats) -> dict[str, Any]:
        feed, start = {}, 0
        for each in model.inputs:
            own = slice(start, start := start + each.width)
            if each.element == TensorProto.STRING:
                cells = spell(rows[:, own])
            else:
                cells = (rows[:, own] + np.array(offsets[own])).astype(
                    helper.tensor_dtype_to_np_dtype(each.element)
                )
            feed[each.value] = cells[:, 0] if each.is_flat else cells
        return dict(zip(names, session.run(names, feed), strict=True))

    return run


def _learnt_gaps(model: ForeignModel, run: Run, complete: Floats) -> dict[int, float]:
    """The columns whose gaps the model has learnt, each with what it is given for one."""
    allowed, learnt = allowed_gaps(model, run(complete)), {}

    def given(place: int, value: float) -> dict[str, Any]:
        probes = complete[:_PROBED_ROWS].copy()
        probes[:, place] = value
        return run(probes)

    def is_misleading(name: str, value: Any) -> bool:
        if getattr(value, "dtype", np.dtype(object)).kind != "f":
            return False
        return bool(np.isnan(np.delete(value, allowed[name], axis=1) if allowed.get(name) else value).any())

    for place, element in enumerate(model.elements):
        with suppress(Exception):  # It refuses the gap. onnxruntime's errors share no narrower base.
            if element == TensorProto.STRING:  # An encoder that has met gaps has a word for them.
                unknown = given(place, 2 * _NO_WORD)[model.probabilities]
                for code in (word_code("nan"), _NO_WORD):
                    if not np.allclose(given(place, code)[model.probabilities], unknown, equal_nan=True):
                        learnt[place] = code
            elif element in NUMBERS:
                values = given(place, np.nan)
                tested = [model.probabilities] if model.has_learnt_gaps else values
                if not any(is_misleading(name, values[name]) for name in tested):
                    learnt[place] = np.nan
    return learnt


def _check_classifier(onnx_bytes: bytes, rows: Floats, class_count: int) -> None:
    try:
        scores = Scorer(onnx_bytes, "cpu").answers(rows)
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


def _joined(
    model: ForeignModel,
    interface: Interface,
    words: dict[int, bytes],
    fill: Floats,
    number: NumberTarget | None,
) -> bytes:
    proto, graph = model.proto, Graph(len(interface.features))
    readings = graph.node("Sub", "features", graph.node("Sub", "features", "features"))  # infinities to NaN
    readings, start = graph.node("Where", graph.node("IsNaN", readings), graph.constant(fill), readings), 0
    for each in model.inputs:
        columns = np.arange(start, start := start + each.width)
        _feed(graph, each, readings, columns, np.take(interface.offsets, columns), words)
    graph.nodes += reversed(list(ancestors(proto, model.probabilities)))
    read = {name for node in graph.nodes for name in node.input}
    has_branches = any(attribute.HasField("g") for node in graph.nodes for attribute in node.attribute)
    graph.constants += [tensor for tensor in proto.graph.initializer if has_branches or tensor.name in read]
    answers = graph.node("Cast", model.probabilities, to=TensorProto.FLOAT)
    if number:
        add_bounds(graph, answers, graph.constant(number.reach * number.error))
    else:
        graph.node("Relu", answers, output="probabilities")
    opsets = dict(_OLDEST)
    for opset in proto.opset_import:
        domain = "" if opset.domain == "ai.onnx" else opset.domain
        opsets[domain] = max(opsets.get(domain, 0), opset.version)
    return assemble(
        graph,
        interface.features,
        number or interface.classes,
        interface.row_recipe,
        interface.categories,
        opsets,
    )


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
            default_string=_UNKNOWN_WORD,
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
