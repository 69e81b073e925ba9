"""The feature maps in which the committee's members look for classes. None of them uses labels."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.edm.spaces import Space


@dataclass(frozen=True)
class FeatureMap:
    """How one member sees a space.

    Attributes:
        width: The most principal axes that it keeps.
        unit_rows: Whether only a row's direction counts. That ignores a common gain, such as concentration.
        sharpness: The RBF kernel's gamma, in units of one over the median squared distance. None is linear.
        shrinkage: The share of the mean variance that is added to the covariance's diagonal.
    """

    width: int
    unit_rows: bool
    sharpness: float | None
    shrinkage: float


FEATURE_MAPS = (
    FeatureMap(width=64, unit_rows=True, sharpness=None, shrinkage=0.05),
    FeatureMap(width=96, unit_rows=True, sharpness=0.3, shrinkage=0.03),
    FeatureMap(width=128, unit_rows=True, sharpness=1.0, shrinkage=0.05),
    FeatureMap(width=128, unit_rows=False, sharpness=1.0, shrinkage=0.05),
    FeatureMap(width=64, unit_rows=False, sharpness=None, shrinkage=0.05),
)


@dataclass(frozen=True)
class Views:
    """A space as every member sees it.

    Attributes:
        source: [members, rows, width]. Narrower members are padded with zeros.
        target: The same for the later stage.
        anchors: The same for labelled rows from before both, if there are any.
        shrinkage: [members, 1, 1], as a share of the total variance.
    """

    source: Tensor
    target: Tensor
    anchors: Tensor
    shrinkage: Tensor


def view(space: Space, anchors: Tensor, generator: torch.Generator) -> Views:
    """Maps both stages of a space, and any labelled `anchors` in it, with each feature map."""
    parts = [space.source, space.target, anchors]
    rows = torch.cat(parts)
    maps = [_features(rows, feature_map, generator) for feature_map in FEATURE_MAPS]
    width = max(features.shape[1] for features in maps)
    stacked = torch.stack([pad(features, (0, width - features.shape[1])) for features in maps])
    shrinkage = [one.shrinkage / features.shape[1] for one, features in zip(FEATURE_MAPS, maps, strict=True)]
    source, target, anchors = (part.contiguous() for part in torch.split(stacked, [*map(len, parts)], dim=1))
    return Views(source, target, anchors, rows.new_tensor(shrinkage).view(-1, 1, 1))


def _features(rows: Tensor, feature_map: FeatureMap, generator: torch.Generator) -> Tensor:
    rows = normalize(rows) if feature_map.unit_rows else rows
    if feature_map.sharpness is None:
        rows = rows - rows.mean(dim=0)
        features = rows @ torch.linalg.eigh((rows.T @ rows).double())[1][:, -feature_map.width :].float()
    else:
        features = _nystroem(rows, feature_map.sharpness, feature_map.width, generator)
    features = features - features.mean(dim=0)
    scaled: Tensor = features / features.square().mean().sqrt().clamp(min=1e-4)
    return scaled


def _nystroem(rows: Tensor, sharpness: float, width: int, generator: torch.Generator) -> Tensor:
    """Approximates the RBF kernel's leading features from its values at some landmark rows."""
    chosen = torch.randperm(len(rows), generator=generator, device=rows.device)[: tuning.LANDMARKS]
    distances = torch.cdist(rows, rows[chosen]).square()
    among = distances[chosen]
    typical = torch.maximum(among.median(), 0.2 * among.mean()).clamp(min=1e-6)
    kernel = (-sharpness * distances / typical).exp()
    strengths, axes = torch.linalg.eigh(kernel[chosen].double())
    features: Tensor = kernel @ (axes / strengths.clamp(min=1e-3).sqrt())[:, -width:].float()
    return features
