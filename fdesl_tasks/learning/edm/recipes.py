"""The settings of EDM training, and the two presets."""

from dataclasses import dataclass
from typing import Literal

from fdesl_tasks.errors import TrainingError


@dataclass(frozen=True)
class Recipe:
    """How to train. The defaults are the default preset's.

    Attributes:
        width: Of each space's feature layer, and of the heads' hidden layers.
        head_layers: Of the main and the auxiliary classifiers.
        batch: Rows drawn from each stage at each step.
        noise: The spread of Gaussian noise on the standardised inputs.
        previous_term: Trains on the discrepancy from the previous stage to the overlap.
        alignment_term: Trains h to follow g on the paired rows.
        current_term: Trains on the discrepancy from the overlap to the current stage.
        importance: Uses importance weights for α and β, and not even ones.
        guidance: Scales the weight of self-training's pseudo-labels in the loss. Zero leaves them out.
        survivors: Mixes in a model on the surviving columns, as far as it earns.
        competitors: Whether boosted trees compete with the networks, and each id's history is used.
    """

    width: int = 128
    head_layers: int = 1
    optimiser: Literal["adamw", "sgd"] = "adamw"
    rate: float = 0.01
    weight_decay: float = 0.5
    steps: int = 250
    batch: int = 96
    noise: float = 0.3
    previous_term: bool = True
    alignment_term: bool = True
    current_term: bool = True
    importance: bool = False
    guidance: float = 1.0
    survivors: bool = True
    competitors: bool = True


PRESETS = {
    "default": Recipe(),
    "paper": Recipe(
        width=1024,
        head_layers=2,
        optimiser="sgd",
        rate=0.004,
        weight_decay=0.0005,
        steps=300,
        batch=32,
        noise=0,
        importance=True,
        guidance=0,
        survivors=False,
        competitors=False,
    ),
}


def recipe_of(preset: str | Recipe) -> Recipe:
    """Looks a preset up by name. A recipe stands for itself."""
    if isinstance(preset, Recipe):
        return preset
    if preset not in PRESETS:
        raise TrainingError(f"Unknown preset {preset!r}. Use one of: {', '.join(PRESETS)}.")
    return PRESETS[preset]
