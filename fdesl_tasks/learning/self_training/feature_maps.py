"""The feature maps in which the committee's members look for classes. None of them uses labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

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
        of: Maps further rows of the space in the same way.
    """

    source: Tensor
    target: Tensor
    anchors: Tensor
    shrinkage: Tensor
    of: Callable[[Tensor], Tensor]


def view(space: Space, anchors: Tensor, generator: torch.Generator) -> Views:
    """Maps both stages of a space, and any labelled `anchors` in it, with each feature map."""
    parts = [space.source, space.target, anchors]
    rows = torch.cat(parts)
    found, maps = zip(*(_features(rows, feature_map, generator) for feature_map in FEATURE_MAPS), strict=True)
    shrinkage = [one.shrinkage / features.shape[1] for one, features in zip(FEATURE_MAPS, found, strict=True)]
    source, target, anchors = (
        part.contiguous() for part in torch.split(_stacked(found), [*map(len, parts)], dim=1)
    )
    return Views(
        source,
        target,
        anchors,
        rows.new_tensor(shrinkage).view(-1, 1, 1),
        lambda further: _stacked([each(further) for each in maps]),
    )


def _stacked(members: Sequence[Tensor]) -> Tensor:
    width = max(features.shape[1] for features in members)
    return torch.stack([pad(features, (0, width - features.shape[1])) for features in members])


def _features(
    rows: Tensor, feature_map: FeatureMap, generator: torch.Generator
) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Gives these rows' features, with a mean of zero and a spread of one, and the map for other rows."""

    def seen(some: Tensor) -> Tensor:
        return normalize(some) if feature_map.unit_rows else some

    rows = seen(rows)
    if feature_map.sharpness is None:
        centred = rows - rows.mean(dim=0)
        axes = torch.linalg.eigh((centred.T @ centred).double())[1][:, -feature_map.width :].float()
        project: Callable[[Tensor], Tensor] = partial(torch.matmul, other=axes)
    else:
        project = _nystroem(rows, feature_map.sharpness, feature_map.width, generator)
    features = project(rows)
    mean = features.mean(dim=0)
    spread = features.sub_(mean).square().mean().sqrt().clamp(min=1e-4)
    return features.div_(spread), lambda further: project(seen(further)).sub_(mean).div_(spread)


def _nystroem(
    rows: Tensor, sharpness: float, width: int, generator: torch.Generator
) -> Callable[[Tensor], Tensor]:
    """Approximates the RBF kernel's leading features from its values at some landmark rows."""
    landmarks = rows[torch.randperm(len(rows), generator=generator, device=rows.device)[: tuning.LANDMARKS]]
    among = torch.cdist(landmarks, landmarks).square()
    gamma = sharpness / typical(among)
    strengths, axes = torch.linalg.eigh((-gamma * among).exp().double())
    basis = (axes / strengths.clamp(min=1e-3).sqrt())[:, -width:].float()
    return lambda some: torch.cdist(some, landmarks).square_().mul_(-gamma).exp_() @ basis


def typical(squared_distances: Tensor) -> Tensor:
    """The median heuristic for a kernel's width, with a floor for rows that are mostly equal."""
    return torch.maximum(squared_distances.median(), 0.2 * squared_distances.mean()).clamp(min=1e-6)
