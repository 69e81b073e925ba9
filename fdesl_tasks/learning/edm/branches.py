"""The networks of the paper: a feature layer and two classifiers for each feature space."""

import torch
from torch import Tensor, nn

from fdesl_tasks.learning.networks import Ensemble
from fdesl_tasks.model.blueprint import Layer


class Branch(nn.Module):
    """One space's feature layer, with its main classifier (g or h) and its auxiliary one (g' or h')."""

    def __init__(
        self, inputs: int, width: int, head_layers: int, classes: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.features = Ensemble([inputs, width], 1, generator)
        self.main = Ensemble([*[width] * head_layers, classes], 1, generator)
        self.auxiliary = Ensemble([*[width] * head_layers, classes], 1, generator)

    def forward(self, inputs: Tensor, reversal: float = 0.0) -> tuple[Tensor, Tensor]:
        """Maps [rows, inputs] to the main and the auxiliary logits, each [rows, classes]."""
        features = self.features(inputs).relu()
        return self.main(features).squeeze(0), self.auxiliary(reverse_gradient(features, reversal)).squeeze(0)

    def layers(self) -> tuple[Layer, ...]:
        """Copies the main classifier to the host. The auxiliary one only serves training."""
        return self.features.layers() + self.main.layers()


def reverse_gradient(value: Tensor, strength: float) -> Tensor:
    """Passes `value` on unchanged, and its gradient back times `-strength`."""
    return torch.lerp(value.detach(), value, -strength)
