"""All that a fitted regressor holds and saves. The fields' names are the stored ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import ndtr

from fdesl_tasks.learning.archive import Archive, pack
from fdesl_tasks.learning.saved import Fitted
from fdesl_tasks.model import forward
from fdesl_tasks.model.blend import Adjustment, Blend, Distance, GapCosts, SkipNetwork, Uncertainty
from fdesl_tasks.model.blueprint import Block, Doubles, Floats, Forest, Indices, Layer, Words
from fdesl_tasks.model.sequences import Persistence
from fdesl_tasks.model.target import NumberTarget

_FACTS = ("summary", "parameters", "feature_names")


@dataclass(frozen=True)
class NumberRefinement:
    """A bounded sample of the `labelled` readings and their labels."""

    labelled: tuple[Floats, Doubles]


@dataclass(frozen=True)
class FittedRegression(Fitted):
    """A regressor without its estimator.

    Attributes:
        slack: The factor by which an estimate of its error may be off.
        overlap: The teacher's answer for each overlap row, and the positions of those left out of training.
    """

    STORED_NAMES: ClassVar[dict[type, str]] = {
        record: record.__name__
        for record in (
            Adjustment,
            Blend,
            Block,
            Distance,
            Forest,
            GapCosts,
            Layer,
            NumberRefinement,
            Persistence,
            SkipNetwork,
            Uncertainty,
            Words,
        )
    }

    blend: Blend
    feature_names: list[str]
    words: Words | None
    summary: dict[str, Any]
    slack: float
    overlap: tuple[Doubles, Indices] | None = None
    refinement: NumberRefinement | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    persistence: Persistence | None = None

    @property
    def target(self) -> NumberTarget:
        blend, doubt = self.blend, self.blend.uncertainty
        error = blend.scale * (blend.adjustment or doubt).error
        return NumberTarget(blend.center, blend.scale, error, doubt.reach, self.slack)

    def probabilities(self, readings: Floats) -> Floats:
        """Each row's chance to lie in each quarter of the predictions. Requests for labels go by these."""
        prediction, reach = forward.numbers(self.blend, readings).T
        edges = np.concatenate([[-np.inf], np.quantile(prediction, [0.25, 0.5, 0.75]), [np.inf]])
        return np.asarray(np.diff(ndtr((edges - prediction[:, None]) / reach[:, None]), axis=1), np.float32)

    def to_onnx_bytes(self, row_recipe: Mapping[str, Any] | None = None) -> bytes:
        from fdesl_tasks.model.export import number_to_onnx_bytes  # onnx is slow to import

        return number_to_onnx_bytes(
            self.blend, self.own_names, self.target, row_recipe, self.words, self.persistence
        )

    def to_bytes(self) -> bytes:
        extras = {one.name: getattr(self, one.name) for one in fields(self)}
        return pack(Archive((), {name: extras.pop(name) for name in _FACTS}, extras), self.STORED_NAMES)

    @classmethod
    def from_archive(cls, saved: Archive) -> Self:
        return cls(**saved.facts, **saved.extras)
