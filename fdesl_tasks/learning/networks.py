"""Small ReLU networks whose weights come from a private generator, and the steps that train them."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from fdesl_tasks.learning import tuning
from fdesl_tasks.model.blueprint import Layer


class Ensemble(nn.Module):
    """Networks of one shape, stacked so that one product serves them all, with ReLU between layers."""

    def __init__(self, widths: Sequence[int], members: int, generator: torch.Generator) -> None:
        super().__init__()
        self.members = members
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for fan_in, fan_out in pairwise(widths):
            weight = torch.empty(members, fan_in, fan_out, device=generator.device)
            self.weights.append(nn.Parameter(weight.normal_(std=fan_in**-0.5, generator=generator)))
            self.biases.append(nn.Parameter(weight.new_zeros(members, 1, fan_out)))
        self._layers = list(zip(self.weights, self.biases, strict=True))

    def forward(self, inputs: Tensor) -> Tensor:
        """Maps [members, rows, in], or [rows, in] for all members alike, to [members, rows, out]."""
        value = inputs.expand(self.members, -1, -1)
        for depth, (weight, bias) in enumerate(self._layers):
            value = torch.baddbmm(bias, value.relu() if depth else value, weight)
        return value

    def layers(self) -> tuple[Layer, ...]:
        """Copies the weights to the host."""
        return tuple(Layer(*(part.numpy(force=True).copy() for part in layer)) for layer in self._layers)


def with_noise(inputs: Tensor, spread: float, generator: torch.Generator) -> Tensor:
    """Adds Gaussian noise, which pushes class boundaries away from the rows."""
    if not spread:
        return inputs
    return torch.empty_like(inputs).normal_(std=spread, generator=generator).add_(inputs)


def draw_batches(odds: Tensor, steps: int, batch: int, generator: torch.Generator) -> tuple[Tensor, ...]:
    """Draws every step's row numbers at once, in proportion to `odds` [rows] or [members, rows].

    The CPU draws them. On CUDA, `multinomial` adds up the odds in no fixed order, so a seed would not fix it.
    """
    if generator.device.type != "cpu":
        seed = torch.randint(2**62, (), generator=generator, device=generator.device)
        generator = torch.Generator().manual_seed(int(seed))
    drawn = odds.cpu().multinomial(steps * batch, replacement=True, generator=generator)
    return drawn.to(odds.device).chunk(steps, dim=-1)


def lengthened(steps: int, batch: int, rows: int) -> tuple[int, int]:
    """Gives steps and a batch that draw each of many rows as often as each of `MOST_ROWS`.

    Both grow alike. More steps fit a more intricate border, and larger batches cost a GPU little.
    """
    growth = max(1.0, rows / tuning.MOST_ROWS) ** 0.5
    return round(growth * steps), round(growth * batch)


class Branch(nn.Module):
    """One space's feature layer, with its main classifier (g or h) and its auxiliary one (g' or h')."""

    def __init__(
        self,
        inputs: int,
        width: int,
        head_layers: int,
        outputs: int,
        generator: torch.Generator,
        copies: int = 1,
    ) -> None:
        super().__init__()
        self.features = Ensemble([inputs, width], copies, generator)
        self.main = Ensemble([*[width] * head_layers, outputs], copies, generator)
        self.auxiliary = Ensemble([*[width] * head_layers, outputs], copies, generator)

    def forward(self, inputs: Tensor, reversal: float = 0.0) -> tuple[Tensor, Tensor]:
        """Maps [rows, inputs] to the main and the auxiliary outputs, each [rows, outputs].

        Several copies add a first axis.
        """
        features = self.features(inputs).relu()
        return self.main(features).squeeze(0), self.auxiliary(reverse_gradient(features, reversal)).squeeze(0)

    def layers(self) -> tuple[Layer, ...]:
        """Copies the main classifier to the host. The auxiliary one only serves training."""
        return self.features.layers() + self.main.layers()


def reverse_gradient(value: Tensor, strength: float) -> Tensor:
    """Passes `value` on unchanged, and its gradient back times `-strength`."""
    return torch.lerp(value.detach(), value, -strength)
