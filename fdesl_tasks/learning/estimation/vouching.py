"""A refined model's accuracy on a batch.

Labels vouch for rows like theirs. On other rows the model is worth what the carried one is: the judges say
how much, less what the labels found that estimate to be too high by.
"""

from dataclasses import dataclass

import numpy as np

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.estimation.accuracy import Baseline, LabelAccuracy, support
from fdesl_tasks.learning.estimation.audit import Audit
from fdesl_tasks.learning.estimation.vicinity import Vicinity
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Block, Floats, Mixture


@dataclass(frozen=True)
class Vouching:
    """What labels have shown of a model.

    Attributes:
        audit, vouched: The curve, and the accuracy on the rows that the labels vouched for when they came.
            Its support is the judges' for the carried model there.
        carried: The carried model's own baseline.
        credit: The share of its estimated accuracy that the labels bore out.
    """

    mixture: Mixture
    placement: Floats
    blocks: tuple[Block, ...]
    vicinity: Vicinity
    audit: Audit
    vouched: Baseline
    carried: Baseline
    credit: float

    def assess(
        self, readings: Floats, probabilities: Floats, votes: Floats | None, rows: int, novelty: float
    ) -> LabelAccuracy:
        """Gives the accuracy on a batch of `rows` with its interval, from a sample and the judges' votes."""
        like = self.vicinity.likeness(forward.encode(self.blocks, readings), tuning.VOUCHED_REACH)
        carried = forward.probabilities(self.mixture, readings)
        accuracy = float(np.average(self.audit.chances(probabilities), weights=like + 1e-6))
        if votes is not None:
            # The judges know only the carried model, so they count where its answer still stands.
            unchanged = np.mean((carried @ self.placement).argmax(axis=1) == probabilities.argmax(axis=1))
            lost = self.vouched.support - support(votes, carried, like)
            if lost > 0:
                accuracy = max(0.0, min(accuracy, self.vouched.accuracy - float(unchanged) * lost))
        figures = accuracy, *self.vouched.interval_at(accuracy, rows, novelty)
        return self.overall(figures, like, unaided(self.carried, votes, carried, 1 - like), rows, novelty)

    def overall(
        self, vouched: LabelAccuracy, like: Floats, unaided: float, rows: int, novelty: float
    ) -> LabelAccuracy:
        """Joins the figures for rows like the labelled ones with the carried model's estimate for others."""
        accuracy = max(self.credit * unaided, min(unaided, 1 / self.placement.shape[1]))
        low, high = self.carried.interval_at(accuracy, rows, novelty)
        others = accuracy, low, max(high, unaided, vouched[2])
        # A shift that takes rows away from the labels puts others in the place of another class's.
        share = float(like.mean() * min(1, like.mean() / tuning.SPACED_SHARE))
        accuracy, low, high = (share * np.array(vouched) + (1 - share) * np.array(others)).tolist()
        return accuracy, low, high


def unaided(baseline: Baseline, votes: Floats | None, carried: Floats, weights: Floats) -> float:
    """Gives the carried model's estimate without labels, for rows with these weights."""
    return baseline.accuracy if votes is None else baseline.moved_to(support(votes, carried, weights))
