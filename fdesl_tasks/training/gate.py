"""The promotion gate: from evidence about a candidate to a yes or no, with reasons."""

from fdesl_tasks.training import class_gate, number_gate
from fdesl_tasks.training.trials import Check, EstimatedTrial, GateEvidence, InitialTrial, Trial

# Agreement with a teacher is weaker evidence than labels, so the live model must lead by this much.
_OVERLAP_MARGIN = 0.15
# A model of labels is not given up for one that adds no evidence and changes fewer predictions than this.
_WORTHWHILE = 0.05


def examine(evidence: GateEvidence, tolerance: float) -> list[Check]:
    """Every check for which there is evidence. The candidate passes if all do."""
    taught, held_out, overlap = evidence.taught, evidence.held_out, evidence.overlap
    own = class_gate if evidence.classes else number_gate
    checks: list[Check] = [own.spread(taught)]
    if overlap:
        checks += own.paired(overlap, evidence.agreement)
    if held_out:
        checks += own.on_labels(held_out, tolerance)
    else:
        if overlap and overlap.live is not None:
            checks.append(_in_overlap(overlap))
        if evidence.live_on_labels:
            checks.append(own.same_meaning(*evidence.live_on_labels))
    if not (held_out and held_out.clearly_won):
        if isinstance(evidence.challenge, EstimatedTrial):
            checks.append(recovers(evidence.challenge))
        elif isinstance(evidence.challenge, InitialTrial):
            checks.append(_outdoes(evidence.challenge))
        elif evidence.challenge:
            checks.append(_better(evidence.challenge, tolerance))
            checks += class_gate.lost(evidence.challenge, "rows") if evidence.classes else []
        if evidence.classes and evidence.live_today is not None:
            checks += class_gate.unknown(evidence.classes, evidence.live_today)
    return checks


def _in_overlap(overlap: Trial) -> Check:
    lead, chance = overlap.lead(balanced=True)
    return Check(
        lead >= -max(_OVERLAP_MARGIN, chance),
        f"On the overlap, from today's features, against the live model it is {overlap.in_words(lead)}.",
    )


def _better(challenge: Trial, tolerance: float) -> Check:
    lead, chance = challenge.lead()
    passed = lead > max(tolerance, chance)
    return Check(
        passed,
        f"It is {'shown' if passed else 'not shown'} to be better than the live model: on "
        f"{challenge.truth.size:,} rows that a third model has labelled, it is {challenge.in_words(lead)}.",
    )


def recovers(trial: EstimatedTrial) -> Check:
    """An adapted model's estimate flatters it, so it must make good half of what the live model has lost."""
    candidate, live = trial.candidate.value, trial.live.value
    is_worthwhile = trial.differing >= _WORTHWHILE or trial.adds_evidence
    passed = candidate >= max(live, (live + trial.usual.value) / 2) and is_worthwhile
    return Check(
        passed,
        f"It is {'shown' if passed else 'not shown'} to be better than the live model: today's estimates are "
        f"{trial.candidate.show()} and {trial.live.show()}, and they differ on "
        f"{trial.differing:.0%} of the rows.",
    )


def _outdoes(trial: InitialTrial) -> Check:
    """Both figures are of the same labels, so only their chance counts, and not how days differ."""
    candidate, live = trial.candidate, trial.live.with_labels_worth(trial.live.labels or 1)
    passed = candidate.value > live.interval[1]
    return Check(
        passed,
        f"It is {'shown' if passed else 'not shown'} to be better than the initial model, whose "
        f"{live.measure} on {live.labels:,} labels is {live.show_with_interval()}. "
        f"Its own is {candidate.show()}.",
    )
