"""The evidence that the gate weighs, and how much of it may be chance."""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.model.quality import Quality
from fdesl_tasks.model.target import CLASSES, Labels, Target, strata

FEW = 5
"""A class with fewer rows than this says too little to be judged, or to be called in use."""
COLLAPSED = 0.1
"""A candidate has collapsed if its answers have under this part of the variety that it was taught."""
LEAST_SKILL = 0.1
"""The least agreement with the teacher, as a part of the way from guessing to perfect."""
ERRORS = 1.64
"""How many standard errors a difference may be put down to chance."""


@dataclass(frozen=True)
class Trial:
    """What the exported models predict, from today's features, for rows whose labels are taken as known."""

    truth: Labels
    candidate: Labels
    live: Labels | None = None
    target: Target = CLASSES

    def measured(self) -> tuple[Quality, Quality]:
        """The candidate's quality, and the live model's."""
        return self.target.measure(self.truth, self.candidate), self.target.measure(
            self.truth, np.asarray(self.live)
        )

    def in_words(self, lead: float) -> str:
        return f"{self.measured()[0].show_step(lead)} {'behind' if lead < 0 else 'ahead'}"

    def lead(self, *, balanced: bool = False) -> tuple[float, float]:
        """The candidate's accuracy or skill less the live model's, and how much of that may be chance."""
        own, live = (self.target.losses(self.truth, np.asarray(each)) for each in (self.candidate, self.live))
        return mean_of(live - own, strata(self.truth), balanced)

    @property
    def clearly_won(self) -> bool:
        lead, chance = self.lead()
        return self.live is not None and lead > chance


@dataclass(frozen=True)
class EstimatedTrial:
    """Both models on today's rows, which have no labels."""

    candidate: Quality
    live: Quality
    usual: Quality
    """The live model's when it was trained."""
    differing: float
    """The share of the rows on which they differ, which is the most that either can gain."""
    adds_evidence: bool = False
    """The candidate reads further features, which by themselves foretell the live model's answers."""


def foretells(answers: Labels, others: Labels, target: Target) -> bool:
    """Whether they match the `others` more closely than the same answers do when shuffled."""
    return Trial(others, answers, np.random.default_rng(0).permutation(answers), target).clearly_won


@dataclass(frozen=True)
class InitialTrial:
    """The user's own model on the labels that the candidate learnt from."""

    candidate: Quality
    """As training cross-validated it."""
    live: Quality


@dataclass(frozen=True)
class GateEvidence:
    classes: tuple[str, ...]
    taught: Trial
    """Rows that the candidate learnt from."""
    live_on_labels: tuple[Labels, Labels] | None = None
    """The candidate's labels, and what the live model predicts for their rows, if it can read them."""
    live_today: Labels | None = None
    held_out: Trial | None = None
    """Labelled rows that neither model has seen."""
    overlap: Trial | None = None
    """Rows of the overlap, with the classes that the old features give them."""
    agreement: float | None = None
    """With those classes, as training cross-validated it. A small overlap can spare no rows for `overlap`."""
    challenge: Trial | EstimatedTrial | InitialTrial | None = None
    """For a candidate that is not needed, and so must be better."""


@dataclass(frozen=True)
class Check:
    passed: bool
    reason: str


def mean_of(values: NDArray[np.generic], truth: Labels, balanced: bool) -> tuple[float, float]:
    """The mean over the rows, or over the classes, and how far chance may have moved it."""
    groups = (
        [values[truth == name].astype(float) for name in judged(truth)]
        if balanced
        else [values.astype(float)]
    )
    variance = sum(float(group.var()) / group.size for group in groups) / len(groups) ** 2
    return float(np.mean([group.mean() for group in groups])), ERRORS * sqrt(variance)


def judged(truth: Labels) -> list[Any]:
    sizes = counts(truth)
    return [name for name, rows in sizes.items() if rows >= FEW] or list(sizes)


def counts(labels: Labels) -> dict[Any, int]:
    return {
        name.item(): int(count) for name, count in zip(*np.unique(labels, return_counts=True), strict=True)
    }
