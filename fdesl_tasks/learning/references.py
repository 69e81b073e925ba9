"""Second opinions on a model's predictions, from learners of other kinds, and a memory of the known rows."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from fdesl_tasks.learning import accuracy, tuning
from fdesl_tasks.learning.arrays import squared_distances
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Block, Floats, Forest, Layer, Mixture


@dataclass(frozen=True)
class ReferenceModels:
    """A linear model and a forest on one encoding. They are saved with a model, but not exported.

    Attributes:
        relevance: How much each input matters to the classes. Distances are weighted by it.
        known: A sample of the encoded rows that training saw.
        graph: The forest as ONNX. A saved model has it, so that a night which only scores builds no graph.
    """

    blocks: tuple[Block, ...]
    linear: Layer
    forest: Forest
    relevance: Floats
    known: Floats
    graph: NDArray[np.uint8] | None = None

    def votes(self, inputs: Floats) -> Floats:
        """Maps encoded rows [rows, width] to each one's probabilities [2, rows, classes]."""
        return np.stack([self.linear_vote(inputs), forward.run(self._graph(), inputs)])

    def to_save(self) -> "ReferenceModels":
        return replace(self, graph=np.frombuffer(self._graph(), np.uint8))

    def _graph(self) -> bytes:
        return (
            forward.graph_of((self.forest,), self.known.shape[1])
            if self.graph is None
            else self.graph.tobytes()
        )

    def linear_vote(self, inputs: Floats) -> Floats:
        """The linear model's probabilities alone [rows, classes]."""
        return np.asarray(softmax(inputs @ self.linear.weight + self.linear.bias, axis=-1).mean(axis=0))

    def support(self, mixture: Mixture, readings: Floats) -> float:
        """How often they name the class that a model does."""
        votes = self.votes(forward.encode(self.blocks, readings))
        return accuracy.support(votes, forward.probabilities(mixture, readings))

    def novelty(self, inputs: Floats) -> float:
        """Gives the share of rows that lie further from the known ones than those lie from each other."""
        known, rows = (part * np.sqrt(self.relevance) for part in (self.known, inputs))
        spread = 2 * known.var(axis=0).sum()
        return float(np.mean(squared_distances(rows, known).min(axis=1) > tuning.NOVEL_DISTANCE * spread))

    def knowing(self, readings: Floats) -> "ReferenceModels":
        """Gives the same models, to which rows like these are no longer novel."""
        inputs = forward.encode(self.blocks, readings[:: len(readings) // tuning.PROBE_ROWS + 1])
        return replace(self, known=np.vstack([self.known, inputs]))
