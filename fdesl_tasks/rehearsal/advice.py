"""A rehearsal's verdict and sentences. Each is a pure function of the figures that its page shows."""

from collections.abc import Sequence

from fdesl_tasks.common.text import abbreviate, counted, quantity
from fdesl_tasks.registry.forecasts import COVERING_ROWS, HELPFUL_GAIN
from fdesl_tasks.rehearsal.findings import (
    Decision,
    Findings,
    LabelNeed,
    OverlapTrial,
    Rehearsal,
    Scenario,
    Verdict,
)
from fdesl_tasks.rehearsal.grading import Measure

_HIGH_COST = 0.1
"""A change that loses more than this is not one to recommend, however much of the loss fdesl prevents."""
_OUTCOMES: dict[Verdict, Scenario] = {
    "helps": "carried",
    "unclear": "carried",
    "needs_labels": "carried_with_labels",
    "not_needed": "do_nothing",
    "does_not_help": "do_nothing",
    "no_signal": "do_nothing",
}
"""The scenario that each verdict recommends."""
_WITHOUT_LABELS: tuple[Scenario, ...] = "guess", "do_nothing", "carried"


def conclude(found: Findings) -> Rehearsal:
    return Rehearsal(
        **dict(found),
        verdict=judge(found),
        advice=advise(found),
        can_go=decide(found),
        needs_labels=needs_labels(found),
    )


def _beats(found: Findings, one: Scenario, *others: Scenario, surely: bool = False) -> bool:
    return all(
        found.figure(one) - found.figure(other) >= HELPFUL_GAIN
        and (not surely or found.leads[one][other][0] > 0)
        for other in others
    )


def judge(found: Findings) -> Verdict:
    """fdesl has to beat both of the things that cost nothing: guessing, and leaving the model alone."""
    if not any(_beats(found, scenario, "guess") for scenario in found.scenarios):
        return "no_signal"
    if _beats(found, "carried", "guess", "do_nothing", surely=True):
        return "helps"
    is_loss = _beats(found, "unchanged", "do_nothing") or _beats(found, "carried", "do_nothing")
    if _beats(found, "do_nothing", "guess") and not is_loss:
        return "not_needed"
    if _beats(found, "carried_with_labels", "guess", "do_nothing", "carried", surely=True):
        return "needs_labels"
    return "unclear" if _beats(found, "carried", "guess", "do_nothing") else "does_not_help"


def enough(trials: Sequence[OverlapTrial], by: Measure) -> OverlapTrial | None:
    """The shortest that covers every class, and is as good as the best that does. None if it is the whole."""
    covering = [trial for trial in trials if not trial.uncovered_classes]
    best = max((trial.of(by) for trial in covering), default=0)
    shortest = next((trial for trial in covering if trial.of(by) > best - HELPFUL_GAIN), None)
    return None if shortest is trials[-1] else shortest


def _shorter_overlap(found: Findings) -> OverlapTrial | None:
    """The one to plan for, if that is not the whole."""
    return found.overlap.enough if found.overlap and _OUTCOMES[judge(found)] == "carried" else None


def _outcomes(found: Findings) -> list[float]:
    """What following the advice gave, the worse first. A length that was picked as best flatters itself."""
    shorter = _shorter_overlap(found)
    return sorted([found.figure(_OUTCOMES[judge(found)]), *([shorter.of(found.measure)] if shorter else [])])


def _cost(found: Findings) -> float | None:
    """Of the change, at worst. None if there is nothing sound to hold it against."""
    is_known = not found.has_happened and _beats(found, "unchanged", "guess")
    return found.figure("unchanged") - _outcomes(found)[0] if is_known else None


def decide(found: Findings) -> Decision | None:
    """Whether the retired columns can go. None if there are none."""
    if not found.retire:
        return None
    if (cost := _cost(found)) is None:
        return "unknown"
    if cost > _HIGH_COST or not _beats(found, _OUTCOMES[judge(found)], "guess"):
        return "no"
    return "at_a_cost" if cost >= HELPFUL_GAIN else "yes"


def needs_labels(found: Findings) -> LabelNeed:
    """Whether new labels would gain anything that counts, and if so, whether those of one request do."""
    free = max(_WITHOUT_LABELS, key=found.figure)
    if judge(found) == "needs_labels" or _beats(found, "carried_with_labels", free):
        return "a_few"
    return "many" if _beats(found, "fully_labelled", free) and judge(found) == "does_not_help" else "no"


def answers(found: Findings) -> dict[str, str]:
    """The two questions that a person came with."""
    verdict, show = judge(found), found.scale.show
    kept, then = show(found.figure("unchanged")), list(dict.fromkeys(map(show, _outcomes(found))))
    end = f"between {then[0]} and {then[1]}" if then[1:] else then[0]
    both = f"{found.measure_name.capitalize()} goes from {kept} to {end}."
    unknown = (
        "They have gone already." if found.has_happened else "Even with them, it does not beat guessing."
    )
    words = {
        "yes": f"Yes. {both}",
        "at_a_cost": f"Yes, at a cost. {both}",
        "no": f"No. {both}",
        "unknown": f"This history cannot tell. {unknown}",
        None: f"{'Yes' if _gains(found) else 'No'}. {both}",
    }[decide(found)]
    free = max(map(found.figure, _WITHOUT_LABELS))
    few = f"{counted(found.labels_asked, 'label')} give {show(found.figure('carried_with_labels'))}"
    full = show(found.figure("fully_labelled"))
    after = "After the whole overlap and without" if _shorter_overlap(found) else "Without"
    figures = f"{after} new labels it is {show(free)}; {few}, and full labels {full}."
    need = {
        "no": "No.",
        "a_few": "Yes." if verdict == "needs_labels" else "A few would help.",
        "many": "Yes, and more than a few.",
    }[needs_labels(found)]
    first = f"Can {_listed(found.retire)} go?" if found.retire else f"Is {_listed(found.add)} worth adding?"
    return {first: words, "Will I need labels?": f"{need} {figures}"}


def _gains(found: Findings) -> bool:
    return _beats(found, _OUTCOMES[judge(found)], "unchanged", "guess")


def _outcome(found: Findings) -> str:
    names, outcomes = _listed(found.retire), _outcomes(found)
    points = found.scale.show_step(found.figure("unchanged") - outcomes[0], 0)
    is_range = found.retire and outcomes[-1] - outcomes[0] >= HELPFUL_GAIN
    points = f"up to {points}" if is_range else points
    match decide(found):
        case None:
            return f"Adding {_listed(found.add)} gains {points if _gains(found) else 'nothing'}"
        case "unknown" if found.has_happened:
            return f"The history already ends without {names}"
        case "unknown":
            return f"The old model does not beat guessing even with {names}"
        case "no":
            return f"Keep {names} if you can, as the change costs {points}"
        case decision:
            return f"{names} can go" + f", at a cost of {points}" * (decision == "at_a_cost")


def advise(found: Findings) -> str:
    """The headline."""
    shown = {scenario: found.scale.show(found.figure(scenario)) for scenario in found.scenarios}
    named = {
        scenario: f"an error of {text}" if found.units else f"{text} {found.measure_name}"
        for scenario, text in shown.items()
    }
    free: Scenario = "guess" if found.figure("guess") > found.figure("do_nothing") else "do_nothing"
    baseline = f"where {'guessing' if free == 'guess' else 'doing nothing'} gives {named[free]}"
    outcome, carried, labels = _outcome(found), shown["carried"], counted(found.labels_asked, "label")
    if shorter := _shorter_overlap(found):
        whole, figure = found.stages["overlap"].rows, found.scale.show(shorter.of(found.measure))
        carried = f"{figure} after {shorter.rows:,} rows of overlap ({carried} after all {whole:,})"
    more = f", and {shown['carried_with_labels']} with {labels}" * (needs_labels(found) == "a_few")
    sentences: dict[Verdict, str] = {
        "no_signal": "fdesl would not help: with or without the change, no model beats guessing on the later "
        f"rows, which gives {named['guess']}.",
        "helps": f"{outcome}: {baseline}, fdesl gives {carried}{more}.",
        "not_needed": f"{outcome}, and fdesl would not help, as there is no loss to prevent: the old model "
        f"still gives {named['do_nothing']} after the change.",
        "needs_labels": f"{outcome}, and fdesl helps only if you label {counted(found.labels_asked, 'row')}: "
        f"{baseline}, it gives {shown['carried_with_labels']} with them and {carried} without.",
        "unclear": f"{outcome}, but it takes more history to tell whether fdesl helps: {baseline}, its "
        f"{carried} may be chance.",
        "does_not_help": f"{outcome}, and fdesl would not help: {baseline}, it gives {carried}, and full "
        f"labels give {shown['fully_labelled']}.",
    }
    return sentences[judge(found)] + _on_plain_accuracy(found)


def _on_plain_accuracy(found: Findings) -> str:
    """Finding a rare class can cost more errors than never naming it."""
    if found.measure != "balanced_accuracy" or judge(found) in {"no_signal", "does_not_help"}:
        return ""
    own, guess = found.of_classes[_OUTCOMES[judge(found)]].accuracy, found.of_classes["guess"].accuracy
    return f" Its plain accuracy, {own:.1%}, is below guessing's {guess:.1%}." if own < guess else ""


def on_overlap(found: Findings) -> str:
    if found.overlap is None:
        return "None is needed, since the old labels already cover the columns that stay."
    *_, half, whole = found.overlap.trials
    if whole.uncovered_classes:
        return f"Plan for more than {whole.length}, which {_too_few(found, whole)}."
    if _OUTCOMES[judge(found)] == "do_nothing":
        return f"With {whole.length}, carrying the model did not pay, so there is no length to advise."
    if shorter := _shorter_overlap(found):
        gain = found.scale.show_step(HELPFUL_GAIN, 0)
        plan = f"Plan for {shorter.length}: no longer one did {gain} better."
    elif found.overlap.enough:
        return f"Plan for {whole.length}, the only length that was tried with labels."
    elif half.uncovered_classes:
        plan = f"Plan for {whole.length}: half as much has too few rows of {_listed(half.uncovered_classes)}."
    else:
        plan = f"Plan for at least {whole.length}: half as much did worse, and more may do better."
    return plan + _on_peak(found, found.overlap.trials, shorter or whole)


def _on_peak(found: Findings, trials: tuple[OverlapTrial, ...], planned: OverlapTrial) -> str:
    """Why the plan is not where the chart peaks."""
    peak, by = max(trials, key=lambda trial: trial.of(found.measure)), found.measure
    best, own = (found.scale.show(trial.of(by)) for trial in (peak, planned))
    if best == own:
        return ""
    why = f"they {_too_few(found, peak)}" if peak.uncovered_classes else "that is too little to count"
    return f" {peak.rows:,} rows did best, with {best} against {own}, but {why}."


def _too_few(found: Findings, trial: OverlapTrial) -> str:
    what = "ranges" if found.units else "classes"
    return f"hold under {COVERING_ROWS} rows of these {what}: {abbreviate(trial.uncovered_classes)}"


def on_estimate(found: Findings) -> str:
    def show(figure: float) -> str:
        return quantity(figure, found.units.unit) if found.units else f"{figure:.0%}"

    said, (low, high) = found.estimate, found.estimate.interval
    is_worse = said.measured > high if found.units else said.measured < low
    word = "Honest" if said.honest else "Too hopeful" if is_worse else "Too cautious"
    if low <= said.measured <= high and not said.honest:
        word = "Right on average, but not to be trusted for a single period"
    missed = [period.estimate for period in found.periods if not period.estimate.honest]
    below = sum(one.measured < one.interval[0] for one in missed)
    expected = f"an error of {show(said.expected)}" if found.units else f"{show(said.expected)} accuracy"
    return (
        f"{word}. Without labels fdesl expected {expected} ({show(low)} to {show(high)}), and "
        f"the labels show {show(said.measured)}. Of {counted(len(found.periods), 'period')}, {below} fell "
        f"below its interval and {len(missed) - below} above."
        + (f" It warned: {said.doubts[0]}" if said.doubts else "")
    )


def _listed(names: tuple[str, ...]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if 1 < len(names) <= 4 else abbreviate(names, 3)
