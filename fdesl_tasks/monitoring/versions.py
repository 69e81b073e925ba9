"""A model version as pages show it."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from fdesl_tasks.monitoring import charts
from fdesl_tasks.monitoring.digests import ShownCard
from fdesl_tasks.monitoring.drawing import Figure
from fdesl_tasks.registry.entries import Attempt
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.storage import keys

_TERMS = {
    "previous_to_evolving": "Previous to evolving",
    "alignment": "Alignment",
    "evolving_to_current": "Evolving to current",
    "discrepancy": "Discrepancy, their sum",
    "previous_risk": "Previous risk",
    "complexity": "Complexity",
    "confidence": "Confidence",
    "bound": "Bound on the risk",
    "worst_loss": "Worst possible risk",
}


@dataclass(frozen=True)
class Version:
    day: date
    attempt: Attempt
    stored_card: str | None
    state: str
    """`live`, `withdrawn`, `waiting`, or else its fate."""

    @cached_property
    def card(self) -> ShownCard | None:
        return ShownCard.model_validate_json(self.stored_card) if self.stored_card else None

    @property
    def card_key(self) -> str:
        return keys.ModelFiles(self.attempt.version).card

    @property
    def terms(self) -> dict[str, float]:
        """The discrepancy and the other terms of the bound, for EDM."""
        return _named(self._training("theory"))

    @property
    def curves(self) -> Figure | None:
        curves = self._training("curves")
        return charts.curves(curves["step"], _named(curves)) if curves else None

    def _training(self, part: str) -> dict[str, Any]:
        return self.card.training.get(part, {}) if self.card else {}


def states(ledger: Ledger) -> dict[str | None, str]:
    """Of the versions that have been live, whatever became of them as candidates."""
    found = dict.fromkeys((move.version for move in ledger.history), "withdrawn")
    return found | dict.fromkeys(ledger.lineage, "promoted") | {ledger.live: "live"}


def _named(terms: dict[str, Any]) -> dict[str, Any]:
    return {words: terms[name] for name, words in _TERMS.items() if terms.get(name) is not None}
