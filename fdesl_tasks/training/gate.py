"""The promotion gate: from evidence about a candidate to a yes or no, with reasons.

Wherever classes may be uneven, each counts the same: a model that ignores a rare class gains nothing by it.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.model.target import CLASSES, Labels

# A class with fewer rows than this says too little to be judged, or to be called in use.
_FEW = 5
# A candidate has collapsed if it gives the lesser classes under this part of the share that they were taught.
_COLLAPSED = 0.1
# A class that the live model predicts this often today may not be unknown to its successor.
_IN_USE = 0.01
# The least agreement with the teacher, as a part of the way from guessing to perfect.
_MIN_KAPPA = 0.1
# Classes are uneven if one has more than this share.
_UNEVEN = 0.7
# Agreement with a teacher is weaker evidence than labels, so the live model must lead by this much.
_OVERLAP_MARGIN = 0.15
# A class is lost if the candidate finds under this part of what the live model finds of it.
_LOST = 0.5
# A model that learnt from labels is not given up for one that changes fewer of its predictions than this.
_WORTHWHILE = 0.05
# How many standard errors a difference may be put down to chance.
_ERRORS = 1.64


@dataclass(frozen=True)
class Trial:
    """What the exported models predict, from today's features, for rows whose classes are taken as known."""

    truth: Labels
    candidate: Labels
    live: Labels | None = None

    def lead(self, *, balanced: bool = False) -> tuple[float, float]:
        """The candidate's accuracy less the live model's, and how much of that may be chance."""
        own, live = (CLASSES.losses(self.truth, np.asarray(each)) for each in (self.candidate, self.live))
        return _mean(live - own, self.truth, balanced)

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


def examine(evidence: GateEvidence, tolerance: float) -> list[Check]:
    """Every check for which there is evidence. The candidate passes if all do."""
    taught, held_out, overlap = evidence.taught, evidence.held_out, evidence.overlap
    checks = [_spread(taught)]
    if overlap:
        checks += [_paired(overlap), *_cross_validated(evidence.agreement, overlap.truth)]
    if held_out:
        checks += [_on_labels(held_out, tolerance), *_lost_classes(held_out, "held-out labels")]
    else:
        if overlap and overlap.live is not None:
            checks.append(_in_overlap(overlap))
        if evidence.live_on_labels:
            checks.append(_same_meaning(*evidence.live_on_labels))
    if not (held_out and held_out.clearly_won):
        if isinstance(evidence.challenge, EstimatedTrial):
            checks.append(_recovers(evidence.challenge))
        elif isinstance(evidence.challenge, InitialTrial):
            checks.append(_outdoes(evidence.challenge))
        elif evidence.challenge:
            checks += [_better(evidence.challenge, tolerance), *_lost_classes(evidence.challenge, "rows")]
        if evidence.live_today is not None:
            least = max(_FEW, _IN_USE * evidence.live_today.size)
            used = {name for name, rows in _counts(evidence.live_today).items() if rows >= least}
            if lost := sorted(used - set(evidence.classes)):
                checks.append(
                    Check(
                        False, f"It has no labels of {abbreviate(lost)}, which the live model predicts today."
                    )
                )
    return checks


def _spread(taught: Trial) -> Check:
    name, rows = max(_counts(taught.candidate).items(), key=lambda item: item[1])
    others = int(np.sum(taught.truth != name))
    collapsed = others >= 2 * _FEW and taught.truth.size - rows < _COLLAPSED * others
    return Check(
        not collapsed,
        f"{'It has collapsed: its' if collapsed else 'Its'} commonest class, {name}, takes "
        f"{rows / taught.truth.size:.0%} of the rows and {1 - others / taught.truth.size:.0%} of the labels.",
    )


def _paired(overlap: Trial) -> Check:
    (agreement, chance), guess = (
        _mean(overlap.candidate == overlap.truth, overlap.truth, True),
        _guess(overlap.truth),
    )
    return Check(
        agreement >= 0.5 if guess == 1 else agreement + chance / 2 - guess >= _MIN_KAPPA * (1 - guess),
        f"On {overlap.truth.size:,} rows of the overlap it agrees with the old features on "
        f"{agreement:.0%} of each class, on average"
        + ("." if guess == 1 else f"; guessing gives {guess:.0%}."),
    )


def _cross_validated(agreement: float | None, teacher: Labels) -> list[Check]:
    """Where one class is far the commonest, the plain agreement says nothing about the others."""
    guess = max(_counts(teacher).values()) / teacher.size
    if agreement is None or guess > _UNEVEN or agreement - guess >= _MIN_KAPPA * (1 - guess):
        return []
    reason = (
        f"In cross-validation it agrees with the old features on {agreement:.0%}; guessing gives {guess:.0%}."
    )
    return [Check(False, reason)]


def _on_labels(trial: Trial, tolerance: float) -> Check:
    """It may lose in accuracy where it wins as much for the average class, and the other way round."""
    (lead, chance), (even_lead, even_chance) = trial.lead(), trial.lead(balanced=True)
    candidate, live = (
        CLASSES.measure(trial.truth, np.asarray(each)).value for each in (trial.candidate, trial.live)
    )
    lost = (lead < -tolerance - chance and even_lead < -lead) or even_lead < -tolerance - even_chance - max(
        lead, 0
    )
    return Check(
        not lost,
        f"On {trial.truth.size:,} held-out labels it gets {candidate:.1%}, and the live model {live:.1%}. "
        f"For the average class it is {_points(even_lead)}.",
    )


def _lost_classes(trial: Trial, what: str) -> list[Check]:
    checks = []
    for name, rows in _counts(trial.truth).items():
        own = trial.truth == name
        candidate, live = (
            float(np.mean(np.asarray(each)[own] == name)) for each in (trial.candidate, trial.live)
        )
        if rows >= _FEW and candidate < _LOST * live and live - candidate > 2 * _ERRORS * sqrt(0.25 / rows):
            reason = f"Of {rows:,} {what} of {name} it finds {candidate:.0%}, and the live model {live:.0%}."
            checks.append(Check(False, reason))
    return checks


def _in_overlap(overlap: Trial) -> Check:
    lead, chance = overlap.lead(balanced=True)
    return Check(
        lead >= -max(_OVERLAP_MARGIN, chance),
        f"On the overlap, from today's features, against the live model it is {_points(lead)}.",
    )


def _better(challenge: Trial, tolerance: float) -> Check:
    lead, chance = challenge.lead()
    passed = lead > max(tolerance, chance)
    return Check(
        passed,
        f"It is {'shown' if passed else 'not shown'} to be better than the live model: on "
        f"{challenge.truth.size:,} rows that a third model has labelled, it is {_points(lead)}.",
    )


def _recovers(trial: EstimatedTrial) -> Check:
    """An adapted model's estimate flatters it, so it must make good half of what the live model has lost."""
    candidate, live = trial.candidate.value, trial.live.value
    passed = candidate >= (live + trial.usual.value) / 2 and trial.differing >= _WORTHWHILE
    return Check(
        passed,
        f"It is {'shown' if passed else 'not shown'} to be better than the live model: today's estimates are "
        f"{candidate:.0%} and {live:.0%}, and they differ on {trial.differing:.0%} of the rows.",
    )


def _outdoes(trial: InitialTrial) -> Check:
    (low, high), live = trial.candidate.interval, trial.live
    return Check(
        passed := low > live.value,
        f"It is {'shown' if passed else 'not shown'} to be better than the initial model, which gets "
        f"{live.value:.0%} of {live.labels:,} labels right. Its own accuracy is {low:.0%} to {high:.0%}.",
    )


def _same_meaning(labels: Labels, live: Labels) -> Check:
    """With nothing held out to settle it, labels that contradict the live model are not trusted."""
    (agreement, chance), guess = _mean(live == labels, labels, True), _guess(labels)
    return Check(
        agreement + chance >= min(guess, 0.5),
        f"The live model agrees with {agreement:.0%} of its labels of each class; chance gives {guess:.0%}.",
    )


def _points(lead: float) -> str:
    return f"{abs(100 * lead):.1f} points {'behind' if lead < 0 else 'ahead'}"


def _mean(values: NDArray[np.generic], truth: Labels, balanced: bool) -> tuple[float, float]:
    """The mean over the rows, or over the classes, and how far chance may have moved it."""
    groups = (
        [values[truth == name].astype(float) for name in _judged(truth)]
        if balanced
        else [values.astype(float)]
    )
    variance = sum(float(group.var()) / group.size for group in groups) / len(groups) ** 2
    return float(np.mean([group.mean() for group in groups])), _ERRORS * sqrt(variance)


def _judged(truth: Labels) -> list[str]:
    counts = _counts(truth)
    return [name for name, rows in counts.items() if rows >= _FEW] or list(counts)


def _guess(truth: Labels) -> float:
    return 1 / len(_judged(truth))


def _counts(labels: Labels) -> dict[str, int]:
    return {str(name): int(count) for name, count in zip(*np.unique(labels, return_counts=True), strict=True)}
