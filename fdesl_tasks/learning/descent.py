"""Gradient descent, through torch's functions and not its optimiser classes.

`AdamW.step` asks CUDA whether a graph is being captured, even for weights on the CPU. So a broken GPU would
also stop the CPU that stands in for it.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

_SGD: dict[str, Any] = {"fused": True, "maximize": False, "momentum": 0.9, "dampening": 0, "nesterov": True}
_ADAMW: dict[str, Any] = {
    "fused": True,
    "maximize": False,
    "amsgrad": False,
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
}


class Descent:
    """AdamW or, with `nesterov`, SGD with a momentum of 0.9."""

    def __init__(
        self, weights: Iterable[Tensor], weight_decay: float = 0.01, *, nesterov: bool = False
    ) -> None:
        self._decay, self._nesterov = weight_decay, nesterov
        self._states = [
            (each, torch.zeros_like(each), torch.zeros_like(each), each.new_zeros(())) for each in weights
        ]

    def step(self, loss: Tensor, rate: float, longest: float | None = None) -> None:
        """Takes one step at the given learning rate, with a gradient that is cut to the `longest` norm."""
        for weight, *_ in self._states:
            weight.grad = None
        torch.autograd.backward(loss)
        used = [(*state, state[0].grad) for state in self._states if state[0].grad is not None]
        weights, means, squares, steps, gradients = map(list, zip(*used, strict=True))
        if longest is not None:
            nn.utils.clip_grad_norm_(weights, longest, foreach=True)
        with torch.no_grad():
            if self._nesterov:
                sgd(weights, gradients, means, lr=rate, weight_decay=self._decay, **_SGD)
            else:
                adamw(
                    weights, gradients, means, squares, [], steps, lr=rate, weight_decay=self._decay, **_ADAMW
                )


def tapered(rate: float, step: int, steps: int) -> float:
    """Holds a rate, then takes it to zero over the last third, so that the last batches do not decide."""
    return rate * min(1, 3 * (1 - step / (steps + 1)))
