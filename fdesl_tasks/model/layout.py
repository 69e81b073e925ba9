"""Rearranges a network so that it runs faster and computes the same."""

from dataclasses import replace

import numpy as np

from fdesl_tasks.model.blueprint import Block, Corrector, Expert, Floats, Layer

WIDE_SHARE = 0.3


def widened(expert: Expert, column_count: int) -> Expert:
    """Lets each block that reads a good share of the columns read them all, in their own order.

    Picking columns out of a row costs onnxruntime more than multiplying the unwanted ones by zero.
    A block that takes logarithms keeps its columns, since those cost more still.
    """
    first = expert.layers[0]
    edges = np.cumsum([block.width for block in expert.blocks])[:-1]
    blocks, weights = [], []
    for block, weight in zip(expert.blocks, np.split(first.weight, edges, axis=1), strict=True):
        is_wide = block.knee is None and len(block.columns) >= WIDE_SHARE * column_count
        blocks.append(_widened_block(block, column_count) if is_wide else block)
        if is_wide and block.projection is None:
            weight = np.stack([_scattered(member, block, column_count) for member in weight])
        weights.append(weight)
    layers = (replace(first, weight=np.concatenate(weights, axis=1)), *expert.layers[1:])
    return Expert(tuple(blocks), layers, expert.share)


def widened_corrector(corrector: Corrector, column_count: int) -> Corrector:
    """The same for the part of a corrector's first layer that reads its blocks."""
    encoded, logs = np.split(corrector.hidden, [sum(block.width for block in corrector.blocks)])
    first = Layer(encoded[None], corrector.hidden_bias[None, None])
    wide = widened(Expert(corrector.blocks, (first,), 1.0), column_count)
    return replace(corrector, blocks=wide.blocks, hidden=np.vstack([wide.layers[0].weight[0], logs]))


def _widened_block(block: Block, column_count: int) -> Block:
    return replace(
        block,
        columns=np.arange(column_count),
        fill=_scattered(block.fill, block, column_count),
        center=_scattered(block.center, block, column_count),
        scale=_scattered(block.scale, block, column_count),
        projection=None if block.projection is None else _scattered(block.projection, block, column_count),
    )


def _scattered(values: Floats, block: Block, column_count: int) -> Floats:
    """Moves what is given for each of the block's columns to that column's place, with zeros between."""
    result = np.zeros((column_count, *values.shape[1:]), np.float32)
    result[block.columns] = values
    return result
