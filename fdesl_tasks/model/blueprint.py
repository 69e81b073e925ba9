"""A fitted model as plain arrays. `graph` turns these records into ONNX nodes."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int64]

LIMIT = 8.0
"""Scaled readings are clipped to this size, so that one wild value cannot decide a row."""

SHORTEST_ROW = 1e-6
"""The least length that a row is divided by, so that an empty row stays at zero."""


@dataclass(frozen=True)
class Words:
    """Appends an indicator for each known word to the readings. All other records count those as columns.

    An indicator is 1 where its column holds its word, NaN where that has no reading, and otherwise 0.

    Attributes:
        categories: The columns that hold words' codes. Nothing else reads them.
        columns, codes: Each indicator's column and word.
    """

    categories: Indices
    columns: Indices
    codes: Floats


@dataclass(frozen=True)
class Block:
    """Turns some columns into inputs of a network.

    The steps, in order:

    1. A reading that is not finite becomes `fill`.
    2. With `knee`, it is compressed to `sign(x) * log(1 + |x| / knee)`.
    3. It is standardised to `(x - center) * scale`, and clipped to `LIMIT`.
    4. With `root`, it becomes `sqrt(max(x, 0))`.
    5. With `unit_rows`, each row is scaled to length one.
    6. With `projection`, each row becomes `row @ projection + offset`.
    """

    columns: Indices
    fill: Floats
    center: Floats
    scale: Floats
    knee: Floats | None = None
    root: bool = False
    unit_rows: bool = False
    projection: Floats | None = None
    offset: Floats | None = None

    @property
    def width(self) -> int:
        """How many inputs the block gives."""
        return len(self.columns) if self.projection is None else int(self.projection.shape[1])


Encoding = tuple[Block, ...]
"""Blocks whose inputs stand side by side."""


@dataclass(frozen=True)
class Layer:
    """One layer of every member of an ensemble: `weight` [members, in, out], `bias` [members, 1, out]."""

    weight: Floats
    bias: Floats


@dataclass(frozen=True)
class Network:
    """An ensemble of ReLU networks on the joined blocks. It gives the mean of its members' probabilities."""

    blocks: Encoding
    layers: tuple[Layer, ...]
    share: float = 1.0


@dataclass(frozen=True)
class Forest:
    """Decision trees on the raw readings, as one list of nodes. It gives the mean of its leaves' values.

    Readings and thresholds are both float32 and are only compared, so every runtime takes the same branches.

    Attributes:
        roots: Each tree's first node. Its other nodes follow.
        columns: The column that each node tests.
        thresholds: A reading up to this goes left.
        missing_left: Whether a reading that is not finite goes left.
        children: [nodes, 2], left and right. A leaf has itself for both.
        values: [nodes, classes].
        logits: If given, the trees are boosted: it gives the softmax of these plus the sum of its leaves.
    """

    roots: Indices
    columns: Indices
    thresholds: Floats
    missing_left: NDArray[np.bool_]
    children: Indices
    values: Floats
    share: float = 1.0
    logits: Floats | None = None


Mixture = tuple[Network | Forest, ...]
"""A whole model: its members' probabilities, weighted by shares that sum to one."""


LEAST_PROBABILITY = 0.01
"""Added before a logarithm is taken, so that a few labels can overturn a certain answer."""


@dataclass(frozen=True)
class Corrector:
    """A small network that redistributes a share of a mixture's probabilities, as labels have taught it.

    With `carried` for those probabilities after `placement`, and `logs = log(carried + LEAST_PROBABILITY)`:

        units  = relu([inputs, logs] @ hidden + hidden_bias)
        learnt = softmax([units, logs] @ output + output_bias)
        moved  = carried * (everywhere + nearby * sigmoid(units @ gate + gate_bias))
        result = carried - moved + sum(moved) * learnt

    Attributes:
        blocks: They encode the inputs.
        placement: [the mixture's classes, all classes], which makes room for new classes.
        everywhere, nearby: The share of each class that may move in any row, and on top of that in rows
            like the labelled ones, which the gate recognises.
    """

    blocks: Encoding
    placement: Floats
    hidden: Floats
    hidden_bias: Floats
    output: Floats
    output_bias: Floats
    gate: Floats
    gate_bias: Floats
    everywhere: Floats
    nearby: Floats


def mixed(first: Mixture, second: Mixture, share: float) -> Mixture:
    """The `second` gets that share of the vote."""
    parts = ((1 - share, first), (share, second))
    return tuple(replace(part, share=own * part.share) for own, each in parts for part in each if own)
