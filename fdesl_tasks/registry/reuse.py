"""Finds the earlier days that had today's features, and the model that read them."""

from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Self

from fdesl_tasks.features import recurrence
from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.lifecycle import FeatureState, Outcome, Verdict
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.results import Detection
from fdesl_tasks.registry.versions import can_score, read_card
from fdesl_tasks.storage import keys


@dataclass(frozen=True)
class Reuse:
    day: date
    version: str
    outcome: Outcome


@dataclass(frozen=True)
class EarlierDays:
    verdicts: dict[date, Verdict]
    """Of the recent days that were complete, the latest first."""
    alike: list[date]
    """Those of them that had today's features."""

    @classmethod
    def of(cls, history: History, day: date, state: FeatureState, change_share: float) -> Self:
        """There are none to look for while the features are the known ones."""
        today = history.profile(day)
        steady = sorted({*state.known, *today.features} - state.in_flux)
        known = {name: state.known[name] for name in steady if name in state.known}
        if recurrence.is_alike(known, today.only(steady), change_share):
            return cls({}, [])
        recent = islice(history.ledger.accepted(day).items(), recurrence.DAYS)
        verdicts = {past: found.verdict for past, found in recent if found.complete}
        alike = (
            past for past in verdicts if recurrence.is_alike(history.profile(past).rates, today, change_share)
        )
        return cls(verdicts, list(alike))

    @property
    def degraded(self) -> list[date]:
        return [day for day in self.alike if self.verdicts[day] == Verdict.DEGRADED]

    def recall(self, history: History, day: date, change_share: float) -> Reuse | None:
        """From the latest of them that was not degraded, if its model is stored and reads today's rows."""
        store, ledger, today = history.store, history.ledger, history.profile(day)
        past = next((past for past in self.alike if self.verdicts[past] != Verdict.DEGRADED), None)
        if past is None or ledger.pinned:
            return None
        version, accepted = ledger.trusted_on(past), ledger.accepted()[past]
        if version is None or version in ledger.retired or not can_score(store, ledger, version):
            return None
        then = Detection.find(store, keys.Run(past, accepted.state_run or accepted.run))
        lost = silences(read_card(store, version).reference.rates, today.rates, today.rows)
        if then is None or lost.share >= change_share:
            return None
        return Reuse(past, version, recurrence.resumed(then.state, past, version))
