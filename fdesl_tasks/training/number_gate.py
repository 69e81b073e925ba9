"""The gate's checks that are particular to a number. Errors are told in the label's unit."""

import numpy as np

from fdesl_tasks.model.target import Labels
from fdesl_tasks.training.trials import COLLAPSED, LEAST_SKILL, Check, Trial


def spread(taught: Trial) -> Check:
    share = float(taught.candidate.std() / max(taught.truth.std(), 1e-30))
    lead = "It has collapsed: its" if share < COLLAPSED else "Its"
    return Check(share >= COLLAPSED, f"{lead} predictions vary {share:.0%} as much as the labels.")


def paired(overlap: Trial, agreement: float | None) -> list[Check]:
    """A calm overlap leaves little to explain, so guessing is taken to be no better than on the labels."""
    found = overlap.target.measure(overlap.truth, overlap.candidate)
    guess = min(
        overlap.target.measure(overlap.truth, np.full_like(overlap.truth, np.median(overlap.truth))).value, 0
    )
    trials = {f"On {overlap.truth.size:,} rows of the overlap": found.value, "In cross-validation": agreement}
    return [
        Check(
            value - guess >= LEAST_SKILL * (1 - guess),
            f"{where} it is {found.show(value)} from the old features; guessing is {found.show(guess)} off.",
        )
        for where, value in trials.items()
        if value is not None
    ]


def on_labels(trial: Trial, tolerance: float) -> list[Check]:
    (lead, chance), (candidate, live) = trial.lead(), trial.measured()
    reason = (
        f"On {candidate.labels:,} held-out labels it errs by {candidate.show()}, "
        f"and the live model by {live.show()}."
    )
    return [Check(lead >= -tolerance - chance, reason)]


def same_meaning(labels: Labels, live: Labels) -> Check:
    """Drift can put the live model far off, so only labels that run against it are not trusted."""
    correlation = float(np.corrcoef(labels, live)[0, 1]) if labels.std() and live.std() else 0.0
    return Check(
        correlation >= -0.5,
        f"Its labels and the live model's predictions have a correlation of {correlation:.2f}.",
    )
