"""A fitted model as plain arrays. numpy and ONNX both compute from these records."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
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


@dataclass(frozen=True)
class Layer:
    """One layer of every member of an ensemble: `weight` [members, in, out], `bias` [members, 1, out]."""

    weight: Floats
    bias: Floats


@dataclass(frozen=True)
class Expert:
    """An ensemble of ReLU networks on the joined blocks. It gives the mean of its members' probabilities."""

    blocks: tuple[Block, ...]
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
    """

    roots: Indices
    columns: Indices
    thresholds: Floats
    missing_left: NDArray[np.bool_]
    children: Indices
    values: Floats
    share: float = 1.0


Mixture = tuple[Expert | Forest, ...]
"""A whole model: its members' probabilities, weighted by shares that sum to one."""


LEAST_SCORE = 1e-4
"""A regression's scores are raised to this, since they can fall below zero."""


@dataclass(frozen=True)
class Metric:
    """Turns encoded rows into points whose squared distance is close to a weighted city-block distance.

    Each input is clipped to each piece between `edges` [pieces + 1, width]. That gives [pieces, width],
    which becomes `(x - center) * scale` and is flattened.
    """

    edges: Floats
    center: Floats
    scale: Floats


@dataclass(frozen=True)
class Clusters:
    """A linear discriminant, which gives `share * softmax(inputs @ weight + bias)`."""

    weight: Floats
    bias: Floats
    share: float


@dataclass(frozen=True)
class Regression:
    """Probabilities from a model's own, and from a row's distances to labelled `landmarks`.

    The score is `kept` times the model's normalised square roots, with the rest spread evenly, plus
    `exp(-squared distance / reach) @ coefficients` for each of the `reaches`, plus the `clusters`. It is
    raised to `LEAST_SCORE`, squared and normalised.
    """

    metric: Metric
    landmarks: Floats
    reaches: tuple[float, ...]
    coefficients: Floats
    kept: float
    clusters: Clusters | None = None


@dataclass(frozen=True)
class Correction:
    """What labels change in a mixture's probabilities.

    Attributes:
        blocks: They encode the regression's inputs.
        placement: [the mixture's classes, all classes], which makes room for new classes.
        released: The share of each class's probability that the regression decides on.
        trust: The weight of the result. The rest stays with the mixture.
    """

    blocks: tuple[Block, ...]
    placement: Floats
    regression: Regression
    released: Floats
    trust: float
