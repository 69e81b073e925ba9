"""The kernel regression as plain arrays. It holds labelled rows, so it only teaches a `Corrector`."""

from dataclasses import dataclass

from fdesl_tasks.model.blueprint import Block, Floats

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
    """What a model of format 2 or 3 has in place of a `Corrector`. It holds rows, so it is never exported.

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
