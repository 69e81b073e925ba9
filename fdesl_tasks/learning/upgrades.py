"""Reads a saved model, and gives one of an earlier format today's form. No other module knows those.

Format 1 had no forests, baseline or reference models, 2 no columns of words, and 3 no `Corrector`.
A model is upgraded by what it lacks and not by its number, since saving it again raised only the number.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np

from fdesl_tasks.learning import archive, tuning
from fdesl_tasks.learning.accuracy import Baseline, without_labels
from fdesl_tasks.learning.arrays import normalised
from fdesl_tasks.learning.fitted import FittedModel, ModelSummary, Refinement
from fdesl_tasks.learning.refinement.distilling import anonymous_encoding, fit_corrector
from fdesl_tasks.learning.refinement.regression import Clusters, Metric, Regression, regressed
from fdesl_tasks.learning.regression.fitted import FittedRegression
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Corrector, Encoding, Floats


def read_model(blob: bytes) -> FittedModel | FittedRegression:
    """Raises ModelError if the blob is damaged, or was not written by `to_bytes`."""
    saved = archive.unpack(blob, KernelRefinedModel.STORED_NAMES | FittedRegression.STORED_NAMES)
    if "blend" in saved.extras:
        return FittedRegression.from_archive(saved)
    _complete(saved.extras, saved.facts["summary"])
    has_kernel = isinstance(saved.extras.get("correction"), Correction)
    return (KernelRefinedModel if has_kernel else FittedModel).from_archive(saved)


def _complete(extras: dict[str, Any], summary: ModelSummary) -> None:
    """Adds the extras that later formats brought."""
    if "baseline" not in extras:  # Without reference models, every batch gets the accuracy of training time.
        (low, high), count = summary["accuracy_interval"], len(summary["classes"])
        even = np.full(count, 1 / count, np.float32)
        extras["baseline"] = Baseline(summary["estimated_accuracy"], low, high, support=1.0, mix=even)
    if "overlap_codes" in extras:
        extras.setdefault("overlap_held_out", np.zeros(0, np.int64))
    if "carried_accuracy" in extras:
        accuracy, refined, correction = extras["carried_accuracy"], extras["baseline"], extras["correction"]
        interval, mix = without_labels(accuracy, tuning.AMPLE_PAIRS, 0), correction.placement @ refined.mix
        extras["carried_baseline"] = Baseline(accuracy, *interval, refined.support, mix)
        extras["credit"] = min(1.0, summary["refinement"]["accuracy_before"] / max(accuracy, 1e-6))
        extras["relevance"] = np.ones(sum(block.width for block in correction.blocks), np.float32)


@dataclass(frozen=True)
class Correction:
    """What a model of format 2 or 3 has in place of a `Corrector`. It holds rows, so it is never exported.

    Attributes:
        blocks: They encode the regression's inputs.
        placement: [the mixture's classes, all classes], which makes room for new classes.
        released: The share of each class's probability that the regression decides on.
        trust: The weight of the result. The rest stays with the mixture.
    """

    blocks: Encoding
    placement: Floats
    regression: Regression
    released: Floats
    trust: float

    def refined(self, readings: Floats, carried: Floats) -> Floats:
        """Lets the regression decide among the released classes. The best of them keeps its height."""
        learnt = regressed(self.regression, forward.encode(self.blocks, readings), carried)
        height = (carried * self.released).max(axis=1, keepdims=True) / learnt.max(axis=1, keepdims=True)
        decided = normalised(carried * (1 - self.released) + height * learnt)
        return np.asarray(carried + self.trust * (decided - carried), np.float32)


class KernelRefinedModel(FittedModel):
    """A model whose refinement holds a `Correction`.

    No `Corrector` gives quite the same answers. So it predicts as it did, and only its export is distilled.
    """

    STORED_NAMES: ClassVar[dict[type, str]] = FittedModel.STORED_NAMES | {
        record: record.__name__ for record in (Clusters, Correction, Metric, Regression)
    }

    @property
    def _kernel(self) -> Correction:
        return cast(Correction, super()._corrector())

    def answers(self, coded: Floats) -> Floats:
        return self.probabilities(forward.with_indicators(self.words, coded))

    def probabilities(self, readings: Floats) -> Floats:
        carried = forward.probabilities(self.mixture, readings) @ self._kernel.placement
        return np.vstack(list(map(self._kernel.refined, forward.chunks(readings), forward.chunks(carried))))

    def _corrector(self) -> Corrector:
        """Learns from altered copies of the labelled readings, which are the only rows at hand."""
        labelled, placement = cast(Refinement, self.refinement).labelled[0], self._kernel.placement
        rng = np.random.default_rng(0)
        count = min(tuning.COPIES, tuning.MOST_CELLS // labelled.shape[1])
        first, second, third = (labelled[rng.integers(len(labelled), size=count)] for _ in range(3))
        readings = first + np.nan_to_num(second - third) * rng.random(first.shape, np.float32) ** 2 / 2
        carried = forward.probabilities(self.mixture, readings) @ placement
        blocks = anonymous_encoding(self._kernel.blocks, labelled, self.mixture)
        # The copies say nothing of a class that the model gives to none of them, so it keeps its rows.
        given = np.bincount(carried.argmax(axis=1), minlength=placement.shape[1])
        shares = np.tile(np.minimum(1, given / tuning.CORRECTOR_BATCH).astype(np.float32), (count, 1))
        inputs, learnt = forward.encode(blocks, readings), self.probabilities(readings)
        return fit_corrector(inputs, carried, learnt, shares, blocks, placement)
