"""Runs parts of a model in onnxruntime on the CPU, for the code that trains and assesses it.

Each call builds its graph anew, in a few milliseconds. A whole model that scores often is a `Scorer`.
Importing onnx takes most of a second, so only a process that builds a graph does it.
"""

from collections.abc import Sequence

import numpy as np

from fdesl_tasks.model.blend import Blend
from fdesl_tasks.model.blueprint import LIMIT, SHORTEST_ROW, Block, Corrector, Floats, Mixture, Words
from fdesl_tasks.model.runtime import open_session

ROWS_IN_A_CHUNK = 4096


def with_indicators(words: Words | None, coded: Floats) -> Floats:
    """Maps rows of the ONNX input to the readings that the rest of a model takes."""
    if words is None:
        return coded
    from fdesl_tasks.model.graph import Graph, add_indicators

    graph = Graph(coded.shape[1])
    add_indicators(graph, words)
    readings = run(graph.giving(graph.node("Identity", graph.readings)), coded)
    readings[:, words.categories] = np.nan
    return readings


def encode(blocks: Sequence[Block], readings: Floats) -> Floats:
    """Maps readings [rows, columns] to a network's inputs [rows, width].

    This one step is also computed here, since training magnifies the last bit of its inputs, and the graph
    rounds as suits its speed. A test holds the two together.
    """
    with np.errstate(over="ignore"):
        return np.hstack([_encode_block(block, readings) for block in blocks])


def probabilities(mixture: Mixture, readings: Floats, corrector: Corrector | None = None) -> Floats:
    """Maps readings [rows, columns] to probabilities [rows, classes]."""
    return run(graph_of(mixture, readings.shape[1], corrector), readings)


def numbers(blend: Blend, readings: Floats) -> Floats:
    """Maps readings [rows, columns] to [rows, 2]: the prediction, and how far its bounds lie from it."""
    from fdesl_tasks.model.blend_graph import add_prediction
    from fdesl_tasks.model.graph import Graph

    graph = Graph(readings.shape[1])
    return run(graph.giving(graph.node("Concat", *add_prediction(graph, blend), axis=1)), readings)


def graph_of(mixture: Mixture, width: int, corrector: Corrector | None = None) -> bytes:
    """What `probabilities` runs, for a caller that keeps it."""
    from fdesl_tasks.model.graph import Graph, add_probabilities

    graph = Graph(width)
    return graph.giving(add_probabilities(graph, mixture, corrector))


def chunks(rows: Floats) -> list[Floats]:
    """Cuts rows into pieces that bound the memory of a pass."""
    return np.split(rows, range(ROWS_IN_A_CHUNK, len(rows), ROWS_IN_A_CHUNK))


def run(model: bytes, rows: Floats) -> Floats:
    if not len(rows):  # Not every operator takes an empty batch.
        return run(model, np.zeros((1, rows.shape[1]), np.float32))[:0]
    session = open_session(model, try_cuda=False)
    return np.concatenate(
        [
            session.run(None, {"features": np.ascontiguousarray(chunk, np.float32)})[0]
            for chunk in chunks(rows)
        ]
    )


def _encode_block(block: Block, readings: Floats) -> Floats:
    value = readings.take(block.columns, axis=1)
    value = np.where(np.isfinite(value), value, block.fill)
    if block.knee is not None:
        value = np.sign(value) * np.log(1 + np.abs(value) / block.knee)
    value = np.nan_to_num((value - block.center) * block.scale, copy=False).clip(-LIMIT, LIMIT)
    if block.root:
        value = np.sqrt(np.maximum(value, 0))
    if block.unit_rows:
        value = value / np.maximum(np.linalg.norm(value, axis=1, keepdims=True), SHORTEST_ROW)
    if block.projection is not None and block.offset is not None:
        value = value @ block.projection + block.offset
    return np.asarray(value, np.float32)
