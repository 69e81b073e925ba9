"""Estimates a model's accuracy on one batch of rows, from the rows and its probabilities alone.

Training leaves a baseline: the accuracy to expect on the rows that it last saw, and how often the reference
models agreed with the model there. A batch's accuracy moves from that baseline as their agreement does.

Nothing here imports torch or scikit-learn.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq

from fdesl_tasks.errors import InputError
from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.accuracy import Baseline, RefinedAccuracy, support
from fdesl_tasks.learning.arrays import estimated_rows, thinned
from fdesl_tasks.learning.fitted import FittedModel
from fdesl_tasks.learning.novelty import Vicinity
from fdesl_tasks.learning.references import ReferenceModels
from fdesl_tasks.learning.upgrades import read_model
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Floats, Indices, Words


@dataclass(frozen=True)
class ClassEstimate:
    """One class among the rows. Each figure runs from 0 to 1.

    Attributes:
        share: Of the rows that truly are of this class.
        recall: Of those, how many the model finds. None if the rows seem to hold none.
        precision: Of the rows that the model gives this class, how many are right. None if it gives none.
    """

    share: float
    recall: float | None
    precision: float | None


@dataclass(frozen=True)
class Estimate:
    """The quality to expect of a model on some rows. Each figure runs from 0 to 1.

    Attributes:
        interval: The low and high ends of `accuracy`. It aims to hold the truth nine times in ten.
        balanced_accuracy: The mean recall of the classes that the rows seem to hold.
        novelty: The share of the rows that are unlike all that training saw.
        doubts: Short sentences on why the predictions should not be relied on. Usually there are none.
    """

    accuracy: float
    interval: tuple[float, float]
    balanced_accuracy: float
    per_class: Mapping[Any, ClassEstimate]
    novelty: float
    doubts: tuple[str, ...]


@dataclass(frozen=True)
class AccuracyEstimator:
    """All that a saved model needs to assess a batch.

    The accuracy comes from a refined model's labels, else from the reference models, else from the baseline.
    """

    classes: Sequence[Any]
    column_count: int
    baseline: Baseline
    references: ReferenceModels | None
    refined_accuracy: RefinedAccuracy | None = None
    words: Words | None = None

    def estimate(self, readings: Floats, probabilities: Floats) -> Estimate:
        """Assesses predictions. More than 5,000 rows are sampled, the same way at every call.

        Args:
            readings: [rows, columns] in the order of the ONNX input, with NaN for no reading.
            probabilities: The model's output for them [rows, classes].

        Raises:
            InputError: If there are no rows, or the shapes do not fit the model.
        """
        count = len(readings)
        expected = (count, self.column_count), (count, len(self.classes))
        if (readings.shape, probabilities.shape) != expected:
            raise InputError(
                f"An estimate needs readings of shape {expected[0]} and probabilities of shape "
                f"{expected[1]}, not {readings.shape} and {probabilities.shape}."
            )
        if not count:
            raise InputError("An estimate needs at least one row.")
        taken = estimated_rows(count)
        probabilities = probabilities[taken]
        predicted, base = probabilities.argmax(axis=1), self.baseline
        accuracy, novelty, likely, votes = base.accuracy, 0.0, probabilities, None
        sample = forward.with_indicators(self.words, np.asarray(readings[taken], np.float32))
        if self.references is not None:
            inputs = forward.encode(self.references.blocks, sample)
            novelty, votes = self.references.novelty(inputs), self.references.votes(inputs)
        if self.refined_accuracy is not None:
            accuracy, low, high = self.refined_accuracy.assess(sample, probabilities, votes, count, novelty)
        else:
            if votes is not None:
                likely = (probabilities + votes.mean(axis=0)) / 2
                accuracy = base.moved_to(support(votes, probabilities))
            low, high = base.interval_at(accuracy, count, novelty)

        doubts = self._doubts(accuracy, low, novelty)
        # Rows that all get one class are a quiet day only if nothing else speaks against the model.
        least_shares = base.mix * np.float32(0 if doubts else 0.5)
        per_class = _per_class(_tilted(likely, predicted, accuracy), predicted, least_shares)
        balanced = float(np.mean([one.recall for one in per_class if one.recall is not None]))
        return Estimate(
            accuracy=accuracy,
            interval=(low, high),
            balanced_accuracy=balanced,
            per_class=dict(zip(self.classes, per_class, strict=True)),
            novelty=novelty,
            doubts=doubts or self._doubts_of_balance(balanced),
        )

    def _doubts(self, accuracy: float, low: float, novelty: float) -> tuple[str, ...]:
        doubts, commonest = [], float(self.baseline.mix.max())
        if low <= min(commonest, tuning.UNEVEN_CLASSES):
            doubts.append(
                f"Accuracy may be as low as {low:.0%}, and always naming the commonest class "
                f"gets {commonest:.0%} of the labels right."
            )
        elif accuracy - low >= tuning.WIDEST_REACH:
            doubts.append(f"The evidence is thin: accuracy may be as low as {low:.0%}.")
        if novelty > tuning.MOST_NOVELTY:
            doubts.append(f"{novelty:.0%} of the rows are unlike all that the model was trained on.")
        return tuple(doubts)

    def _doubts_of_balance(self, balanced: float) -> tuple[str, ...]:
        chance = 1 / len(self.classes)
        if self.baseline.mix.max() <= tuning.UNEVEN_CLASSES or balanced > chance + tuning.BALANCED_MARGIN:
            return ()
        return (
            f"Balanced accuracy is about {balanced:.0%}, and always naming the commonest class "
            f"gets {chance:.0%}.",
        )


def load_estimator(blob: bytes) -> AccuracyEstimator:
    """Reads what a model's `to_bytes` wrote, without torch.

    Raises:
        ModelError: If the blob is damaged, or was not written by `to_bytes`.
    """
    model = read_model(blob)
    assert isinstance(model, FittedModel)  # a regressor's own answers are enough to assess it
    return estimator_of(model)


def estimator_of(model: FittedModel) -> AccuracyEstimator:
    references, refined = model.references, None
    if (refinement := model.refinement) is not None:
        corrector, (readings, _) = refinement.correction, refinement.labelled
        references = references and references.knowing(readings)
        refined = RefinedAccuracy(
            mixture=model.mixture,
            placement=corrector.placement,
            blocks=corrector.blocks,
            vicinity=Vicinity(forward.encode(corrector.blocks, thinned(readings)), refinement.relevance),
            curve=refinement.audit,
            near_labels=model.baseline,
            carried=refinement.carried_baseline,
            credit=refinement.credit,
        )
    width = len(model.feature_names)
    return AccuracyEstimator(model.classes, width, model.baseline, references, refined, model.words)


def _tilted(likely: Floats, predicted: Indices, accuracy: float) -> Floats:
    """Scales the odds of every row's predicted class by one factor, until its mean chance is `accuracy`."""
    is_predicted = np.arange(likely.shape[1]) == predicted[:, None]

    def tilt(log_odds: float) -> Floats:
        odds = (likely.astype(np.float64) + 1e-6) * np.exp(log_odds * is_predicted)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    goal = np.clip(accuracy, 1e-4, 1 - 1e-4)
    return tilt(brentq(lambda log_odds: tilt(log_odds)[is_predicted].mean() - goal, -40, 40, xtol=1e-4))


def _per_class(truth: Floats, predicted: Indices, least_shares: Floats) -> list[ClassEstimate]:
    """Reads the expected confusion matrix, given each row's chances `truth` of being of each class."""
    result = []
    for code, chances in enumerate(truth.T):
        given, share = predicted == code, float(chances.mean())
        # Doubt alone gives an absent class a small share, and that must not count as a recall of zero.
        is_present = given.mean() > share / 2 or share >= least_shares[code]
        recall = float(chances[given].sum() / chances.sum()) if is_present else None
        result.append(ClassEstimate(share, recall, float(chances[given].mean()) if given.any() else None))
    return result
