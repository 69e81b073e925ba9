"""What the saved form of every estimator can do. It needs no torch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from fdesl_tasks.model.blueprint import Floats, Words
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.sequences import Persistence


class Fitted(ABC):
    """A model without its estimator.

    Attributes:
        feature_names: The caller's columns, followed by those of their context.
        parameters: The arguments of the estimator that saved it.
    """

    feature_names: list[str]
    words: Words | None
    parameters: dict[str, Any]
    persistence: Persistence | None

    @abstractmethod
    def to_onnx_bytes(self, row_recipe: Mapping[str, Any] | None = None) -> bytes: ...

    @abstractmethod
    def to_bytes(self) -> bytes:
        """Gives the blob that `upgrades.read_model` reads."""

    @property
    def own_names(self) -> list[str]:
        """The caller's columns."""
        context = len(self.persistence.sources) if self.persistence else 0
        return self.feature_names[: len(self.feature_names) - context]

    def answers(self, coded: Floats) -> Floats:
        """Runs the exported file on rows as its input takes them."""
        return self._scorer.answers(coded)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.to_onnx_bytes(), "cpu")

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be pickled or copied. The copy opens its own."""
        return {name: value for name, value in vars(self).items() if name != "_scorer"}
