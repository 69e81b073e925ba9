"""Where labels may move the model: in the classes that they cover, and in rows like theirs.

A correction harms the rows that the model had right. So a class gives up rows only if such rows had their
chance of being labelled: either the labels confirm the class, or they are a fair sample. A list of the
model's mistakes is neither, and nor are the labels of a stretch with one class.
"""

from dataclasses import dataclass, replace

import numpy as np

from fdesl_tasks.learning import frames, tuning
from fdesl_tasks.learning.estimation.judges import Judges
from fdesl_tasks.learning.estimation.vicinity import Vicinity
from fdesl_tasks.learning.refinement.regression import Examples
from fdesl_tasks.model.blueprint import Floats, Indices
from fdesl_tasks.model.forward import encode


@dataclass(frozen=True)
class Scope:
    """The share of each class's probability that may move.

    Attributes:
        nearby: In rows of the labels' `vicinity`.
        everywhere: In any row, since the labels show that the model is nothing to fall back on.
        novel: The rows of classes that the model lacks. It cannot be right about rows like those.
    """

    nearby: Floats
    everywhere: Floats
    vicinity: Vicinity
    novel: Vicinity | None

    def shares(self, inputs: Floats) -> Floats:
        """Gives [rows, classes]."""
        shares = np.maximum(self.everywhere, self.nearby * _nearness(self.vicinity, inputs))
        return np.asarray(shares if self.novel is None else np.maximum(shares, _nearness(self.novel, inputs)))


def _nearness(vicinity: Vicinity, inputs: Floats) -> Floats:
    return vicinity.likeness(inputs, tuning.CORRECTED_REACH)[:, None]


def scope_of(examples: Examples, vicinity: Vicinity, fairness: float, novel: Indices) -> Scope:
    """Judges the labels.

    Args:
        fairness: From 0 to 1, how far the labels' `coverage` shows them to be a fair sample of some rows.
        novel: The classes that the model lacks.
    """
    predicted, classes = examples.carried.argmax(axis=1), examples.carried.shape[1]
    named, given, hits = (
        np.bincount(codes, minlength=classes)
        for codes in (examples.codes, predicted, predicted[predicted == examples.codes])
    )
    enough = tuning.LABELS_OF_A_CLASS
    confirmed = np.interp(hits / (given + enough), tuning.CONFIRMED_SHARES, (0, 1))
    # Labels of one class draw no border, however well they cover their day.
    variety = min(1, (len(examples) - named.max()) / min(enough, tuning.VARIED_SHARE * len(examples)))
    nearby = np.maximum(confirmed, variety * fairness).astype(np.float32)
    refuted = np.interp(hits.sum() / len(examples), tuning.REFUTING_HITS, (1, 0))
    everywhere = (refuted * nearby * np.minimum(1, named / enough)).astype(np.float32)
    unknown = frames.thinned(examples.inputs[np.isin(examples.codes, novel)])
    return Scope(nearby, everywhere, vicinity, replace(vicinity, labelled=unknown) if len(unknown) else None)


def coverage(vicinity: Vicinity, classes: Indices, rows: Floats, their_classes: Indices) -> float:
    """Gives the share of rows with a labelled row as close as those are to each other, and predicted alike.

    That is about `SPACED_SHARE` for a random sample, and more for the rows that a model asks for.
    """
    distances = np.where(their_classes[:, None] == classes, vicinity.distances(rows), np.inf)
    return float(np.mean(distances.min(axis=1) <= vicinity.spacing()))


def coverage_of_training(judges: Judges, readings: Floats) -> float:
    """The same for the last rows that training saw, as its judges remember them."""
    sides = encode(judges.blocks, readings), judges.known[-tuning.KNOWN_ROWS :]
    classes, known_classes = (judges.votes(side).mean(axis=0).argmax(axis=1) for side in sides)
    return coverage(Vicinity(sides[0], judges.relevance), classes, sides[1], known_classes)
