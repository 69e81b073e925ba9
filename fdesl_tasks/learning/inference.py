"""A fitted model's arithmetic in numpy. `serving.export` writes the same steps as ONNX."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from fdesl_tasks.model.blueprint import LIMIT, SHORTEST_ROW, Block, Expert, Floats, Forest, Mixture, Words

ROWS_IN_A_CHUNK = 4096


def with_indicators(words: Words | None, coded: Floats) -> Floats:
    """Maps rows of the ONNX input to the readings that the rest of a model takes."""
    if words is None:
        return coded
    cells = coded[:, words.columns]
    readings = np.hstack(
        [coded, np.where(np.isfinite(cells), cells == words.codes, np.nan)], dtype=np.float32
    )
    readings[:, words.categories] = np.nan
    return readings


def encode(blocks: Sequence[Block], readings: Floats) -> Floats:
    """Maps readings [rows, columns] to a network's inputs [rows, width]."""
    with np.errstate(over="ignore"):
        return np.hstack([_encode_block(block, readings) for block in blocks])


def probabilities(mixture: Mixture, readings: Floats) -> Floats:
    """Maps readings [rows, columns] to probabilities [rows, classes]."""
    chunks = np.split(readings, range(ROWS_IN_A_CHUNK, len(readings), ROWS_IN_A_CHUNK))
    votes = [np.sum([part.share * vote(part, chunk) for part in mixture], axis=0) for chunk in chunks]
    return np.concatenate(votes, dtype=np.float32)


def vote(part: Expert | Forest, readings: Floats) -> Floats:
    """Gives one member's probabilities [rows, classes], whatever its share."""
    if isinstance(part, Forest):
        return _forest_vote(part, readings)
    return np.asarray(softmax(logits(part, encode(part.blocks, readings)), axis=-1).mean(axis=0))


def logits(expert: Expert, inputs: Floats) -> Floats:
    """Maps encoded rows [rows, width] to [members, rows, classes]."""
    value = inputs
    for depth, layer in enumerate(expert.layers):
        value = (np.maximum(value, 0) if depth else value) @ layer.weight + layer.bias
    return value


def _forest_vote(forest: Forest, readings: Floats) -> Floats:
    rows = np.arange(len(readings))
    nodes = np.repeat(forest.roots[:, None], len(readings), axis=1)
    while True:
        value = readings[rows, forest.columns[nodes]]
        left = np.where(np.isfinite(value), value <= forest.thresholds[nodes], forest.missing_left[nodes])
        deeper = forest.children[nodes, 1 - left]
        if np.array_equal(deeper, nodes):
            return np.asarray(forest.values[nodes].mean(axis=0))
        nodes = deeper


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
