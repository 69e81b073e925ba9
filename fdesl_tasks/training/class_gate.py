"""The gate's checks that are particular to classes.

Wherever classes may be uneven, each counts the same: a model that ignores a rare class gains nothing by it.
"""

from math import sqrt

import numpy as np

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.model.target import Labels
from fdesl_tasks.training.trials import (
    COLLAPSED,
    ERRORS,
    FEW,
    LEAST_SKILL,
    Check,
    Trial,
    counts,
    judged,
    mean_of,
)

# A class that the live model predicts this often today may not be unknown to its successor.
_IN_USE = 0.01
# Classes are uneven if one has more than this share.
_UNEVEN = 0.7
# A class is lost if the candidate finds under this part of what the live model finds of it.
_LOST = 0.5


def unknown(classes: tuple[str, ...], live_today: Labels) -> list[Check]:
    least = max(FEW, _IN_USE * live_today.size)
    used = {name for name, rows in counts(live_today).items() if rows >= least}
    if not (names := sorted(used - set(classes))):
        return []
    return [Check(False, f"It has no labels of {abbreviate(names)}, which the live model predicts today.")]


def spread(taught: Trial) -> Check:
    name, rows = max(counts(taught.candidate).items(), key=lambda item: item[1])
    others = int(np.sum(taught.truth != name))
    collapsed = others >= 2 * FEW and taught.truth.size - rows < COLLAPSED * others
    return Check(
        not collapsed,
        f"{'It has collapsed: its' if collapsed else 'Its'} commonest class, {name}, takes "
        f"{rows / taught.truth.size:.0%} of the rows and {1 - others / taught.truth.size:.0%} of the labels.",
    )


def paired(overlap: Trial, agreement: float | None) -> list[Check]:
    return [_on_pairs(overlap), *_cross_validated(agreement, overlap.truth)]


def on_labels(trial: Trial, tolerance: float) -> list[Check]:
    return [_as_accurate(trial, tolerance), *lost(trial, "held-out labels")]


def _on_pairs(overlap: Trial) -> Check:
    (agreement, chance), guess = (
        mean_of(overlap.candidate == overlap.truth, overlap.truth, True),
        _guess(overlap.truth),
    )
    return Check(
        agreement >= 0.5 if guess == 1 else agreement + chance / 2 - guess >= LEAST_SKILL * (1 - guess),
        f"On {overlap.truth.size:,} rows of the overlap it agrees with the old features on "
        f"{agreement:.0%} of each class, on average"
        + ("." if guess == 1 else f"; guessing gives {guess:.0%}."),
    )


def _cross_validated(agreement: float | None, teacher: Labels) -> list[Check]:
    """Where one class is far the commonest, the plain agreement says nothing about the others."""
    guess = max(counts(teacher).values()) / teacher.size
    if agreement is None or guess > _UNEVEN or agreement - guess >= LEAST_SKILL * (1 - guess):
        return []
    reason = (
        f"In cross-validation it agrees with the old features on {agreement:.0%}; guessing gives {guess:.0%}."
    )
    return [Check(False, reason)]


def _as_accurate(trial: Trial, tolerance: float) -> Check:
    """It may lose in accuracy where it wins as much for the average class, and the other way round."""
    (lead, chance), (even_lead, even_chance) = trial.lead(), trial.lead(balanced=True)
    candidate, live = (each.value for each in trial.measured())
    is_behind = (
        lead < -tolerance - chance and even_lead < -lead
    ) or even_lead < -tolerance - even_chance - max(lead, 0)
    return Check(
        not is_behind,
        f"On {trial.truth.size:,} held-out labels it gets {candidate:.1%}, and the live model {live:.1%}. "
        f"For the average class it is {trial.in_words(even_lead)}.",
    )


def lost(trial: Trial, what: str) -> list[Check]:
    checks = []
    for name, rows in counts(trial.truth).items():
        own = trial.truth == name
        candidate, live = (
            float(np.mean(np.asarray(each)[own] == name)) for each in (trial.candidate, trial.live)
        )
        if rows >= FEW and candidate < _LOST * live and live - candidate > 2 * ERRORS * sqrt(0.25 / rows):
            reason = f"Of {rows:,} {what} of {name} it finds {candidate:.0%}, and the live model {live:.0%}."
            checks.append(Check(False, reason))
    return checks


def same_meaning(labels: Labels, live: Labels) -> Check:
    """With nothing held out to settle it, labels that contradict the live model are not trusted."""
    (agreement, chance), guess = mean_of(live == labels, labels, True), _guess(labels)
    return Check(
        agreement + chance >= min(guess, 0.5),
        f"The live model agrees with {agreement:.0%} of its labels of each class; chance gives {guess:.0%}.",
    )


def _guess(truth: Labels) -> float:
    return 1 / len(judged(truth))
