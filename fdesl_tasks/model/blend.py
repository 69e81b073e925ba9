"""A fitted model of a number as plain arrays. `blend_graph` turns these records into ONNX nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fdesl_tasks.model.blueprint import Doubles, Encoding, Floats, Forest, Indices, Layer


@dataclass(frozen=True)
class SkipNetwork:
    """`inputs @ linear + bias`, plus the one output of any ReLU `layers`. The linear part extrapolates."""

    linear: Floats
    bias: float
    layers: tuple[Layer, ...] = ()

    def __call__(self, inputs: Floats) -> Floats:
        """Maps [rows, inputs] to [rows]."""
        value = inputs
        for depth, layer in enumerate(self.layers):
            value = (np.maximum(value, 0) if depth else value) @ layer.weight[0] + layer.bias[0]
        return np.asarray(inputs @ self.linear + self.bias + (value[:, 0] if self.layers else 0))

    def after(self, weight: Floats | Doubles, offset: Floats | Doubles) -> Self:
        """The same function of `other inputs @ weight + offset`."""
        first = [
            Layer(*(np.asarray(part, np.float32) for part in (weight @ w, offset @ w[0] + b)))
            for w, b in ((layer.weight, layer.bias) for layer in self.layers[:1])
        ]
        linear, bias = np.asarray(weight @ self.linear, np.float32), self.bias + float(offset @ self.linear)
        return replace(self, linear=linear, bias=bias, layers=(*first, *self.layers[1:]))


def weighted_sum(networks: Sequence[SkipNetwork], weights: Sequence[float]) -> SkipNetwork:
    """Of networks with one hidden layer or none."""
    pairs = list(zip(weights, networks, strict=True))
    linear = np.sum([weight * one.linear for weight, one in pairs], axis=0, dtype=np.float32)
    total = SkipNetwork(np.asarray(linear), float(sum(weight * one.bias for weight, one in pairs)))
    if not (
        bent := [(np.float32(weight), one.layers[0], one.layers[1]) for weight, one in pairs if one.layers]
    ):
        return total
    hidden = Layer(
        np.concatenate([first.weight for _, first, _ in bent], axis=2),
        np.concatenate([first.bias for _, first, _ in bent], axis=2),
    )
    last = Layer(
        np.concatenate([weight * second.weight for weight, _, second in bent], axis=1),
        np.sum([weight * second.bias for weight, _, second in bent], axis=0),
    )
    return replace(total, layers=(hidden, last))


Member = SkipNetwork | Forest

FURTHEST = 3.0
"""The most that distance multiplies a row's error by. Beyond that, only disagreement tells rows apart."""


@dataclass(frozen=True)
class Distance:
    """Mahalanobis's, from some rows: `|inputs @ whitening + offset|`. It is about 1 for a row like those."""

    whitening: Floats
    offset: Floats


@dataclass(frozen=True)
class Uncertainty:
    """The absolute error to expect of a row, which grows as the row leaves what training covered:

        error * clip(distance, 1, FURTHEST) + max(disagreement - usual_disagreement, 0)

    Attributes:
        usual_disagreement: The members' weighted standard deviation, on held-out rows.
        reach: How many expected errors the 90% bounds lie from the prediction.
    """

    error: float
    distance: Distance
    usual_disagreement: float
    reach: float


@dataclass(frozen=True)
class Adjustment:
    """What labels add to a blend. They speak for rows like theirs, and of the others only tell the bias:

    near       = 1 / max(distance, 1) ** 2
    prediction = mean + near * network([mean, inputs]) + (1 - near) * bias
    expected   = near * error + (1 - near) * max(the blend's own, least_error)
    """

    network: SkipNetwork
    bias: float
    distance: Distance
    error: float
    least_error: float


@dataclass(frozen=True)
class GapCosts:
    """The error that gaps add in the `columns` which training always had: `|is_gap @ costs|`."""

    columns: Indices
    costs: Floats


@dataclass(frozen=True)
class Blend:
    """The weighted mean of its members. They work in standard units, which `center` and `scale` undo.

    Attributes:
        blocks: They encode the networks' inputs. A forest reads the readings, and adds up its leaves.
    """

    blocks: Encoding
    members: tuple[Member, ...]
    shares: Floats
    center: float
    scale: float
    uncertainty: Uncertainty
    gaps: GapCosts | None = None
    adjustment: Adjustment | None = None
