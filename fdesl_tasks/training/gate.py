"""The promotion gate: from evidence about a candidate to a yes or no, with reasons."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from fdesl_tasks.serving.batch import Classes
from fdesl_tasks.text import abbreviate

# A candidate has collapsed if one class takes this share of its predictions and far less of its labels.
_COLLAPSED = 0.98
_UNEVEN = 0.9
# A class that the live model predicts this often today may not be unknown to its successor.
_IN_USE = 0.05
# The least agreement beyond chance (Cohen's kappa) between a candidate and its teacher in the overlap.
_MIN_KAPPA = 0.1
# Agreement with a teacher is weaker evidence than labels, so the live model must lead by this much.
_OVERLAP_MARGIN = 0.15
# How many standard errors a difference may be put down to chance.
_ERRORS = 1.64


@dataclass(frozen=True)
class HeldOutComparison:
    """Both models' predictions for labelled rows that neither has seen, on today's features."""

    labels: Classes
    candidate: Classes
    live: Classes

    def lead(self) -> tuple[float, float]:
        """The candidate's accuracy less the live model's, and how much of that may be chance."""
        each = (self.candidate == self.labels).astype(float) - (self.live == self.labels)
        return float(each.mean()), _ERRORS * float(each.std()) / sqrt(each.size)

    @property
    def clearly_won(self) -> bool:
        lead, chance = self.lead()
        return lead > chance


@dataclass(frozen=True)
class OverlapEvidence:
    """The overlap's rows, labelled by the teacher: EDM's model of the old features."""

    teacher: Classes
    agreement: float
    """The candidate's, on rows held out."""
    live: Classes | None
    """The live model's predictions from today's features alone."""


@dataclass(frozen=True)
class GateEvidence:
    classes: tuple[str, ...]
    labels: Classes
    """What the candidate was taught."""
    predictions: Classes
    """The candidate's, for today's rows and others with the same features."""
    live_today: Classes | None = None
    live_on_labels: Classes | None = None
    """The live model's predictions for the rows of `labels`, where it was trained on their features."""
    held_out: HeldOutComparison | None = None
    overlap: OverlapEvidence | None = None

    def with_new_names(self, names: Mapping[str, str]) -> "GateEvidence":
        """With the live model's classes under the names that corrected labels have given them."""

        def rename(classes: Classes) -> Classes:
            return np.array([names.get(name, name) for name in classes.tolist()], np.str_)

        held_out, overlap = self.held_out, self.overlap
        return replace(
            self,
            live_today=None if self.live_today is None else rename(self.live_today),
            live_on_labels=None if self.live_on_labels is None else rename(self.live_on_labels),
            held_out=held_out and replace(held_out, live=rename(held_out.live)),
            overlap=replace(overlap, live=rename(overlap.live))
            if overlap and overlap.live is not None
            else overlap,
        )


@dataclass(frozen=True)
class Check:
    passed: bool
    reason: str


def examine(evidence: GateEvidence, tolerance: float) -> list[Check]:
    """Every check for which there is evidence. The candidate passes if all do."""
    checks = [_spread(evidence)]
    if evidence.overlap:
        checks.append(_paired(evidence.overlap))
    if evidence.held_out:
        checks.append(_on_labels(evidence.held_out, tolerance))
    else:
        if evidence.overlap and evidence.overlap.live is not None:
            checks.append(_in_overlap(evidence.overlap, evidence.overlap.live))
        if evidence.live_on_labels is not None:
            checks.append(_same_meaning(evidence.labels, evidence.live_on_labels))
    if evidence.live_today is not None and not (evidence.held_out and evidence.held_out.clearly_won):
        used = [name for name, share in _shares(evidence.live_today).items() if share >= _IN_USE]
        if lost := sorted(set(used) - set(evidence.classes)):
            checks.append(
                Check(False, f"It has no labels of {abbreviate(lost)}, which the live model predicts today.")
            )
    return checks


def _spread(evidence: GateEvidence) -> Check:
    name, share = max(_shares(evidence.predictions).items(), key=lambda item: item[1])
    taught = _shares(evidence.labels).get(name, 0.0)
    collapsed = share >= _COLLAPSED and taught < _UNEVEN
    return Check(
        not collapsed,
        f"{'It has collapsed: its' if collapsed else 'Its'} commonest class, {name}, takes "
        f"{share:.0%} of the rows and {taught:.0%} of the labels.",
    )


def _paired(overlap: OverlapEvidence) -> Check:
    chance = max(_shares(overlap.teacher).values())
    passed = chance >= _UNEVEN or overlap.agreement - chance >= _MIN_KAPPA * (1 - chance)
    return Check(
        passed,
        f"In the overlap it agrees with the old features on {overlap.agreement:.0%} of the rows; "
        f"guessing gives {chance:.0%}.",
    )


def _on_labels(comparison: HeldOutComparison, tolerance: float) -> Check:
    lead, chance = comparison.lead()
    candidate, live = (np.mean(each == comparison.labels) for each in (comparison.candidate, comparison.live))
    count = comparison.labels.size
    reason = f"On {count:,} held-out labels it gets {candidate:.1%}, and the live model {live:.1%}."
    return Check(lead >= -tolerance - chance, reason)


def _in_overlap(overlap: OverlapEvidence, live: Classes) -> Check:
    agreement = float(np.mean(live == overlap.teacher))
    return Check(
        overlap.agreement >= agreement - _OVERLAP_MARGIN,
        f"From today's features it matches the overlap's classes on {overlap.agreement:.0%} of the "
        f"rows, and the live model on {agreement:.0%}.",
    )


def _same_meaning(labels: Classes, live: Classes) -> Check:
    """With nothing held out to settle it, labels that contradict the live model are not trusted."""
    agreement = float(np.mean(live == labels))
    live_shares = _shares(live)
    chance = sum(share * live_shares.get(name, 0.0) for name, share in _shares(labels).items())
    return Check(
        agreement >= chance,
        f"The live model agrees with {agreement:.0%} of its labels; chance gives {chance:.0%}.",
    )


def _shares(labels: Classes) -> dict[str, float]:
    names, counts = np.unique(labels, return_counts=True)
    return {str(name): int(count) / labels.size for name, count in zip(names, counts, strict=True)}
