"""Turns a rehearsal's figures into a verdict, and its findings into sentences."""

from collections.abc import Mapping

from fdesl_tasks.common.text import abbreviate, counted, quantity
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.rehearsal.change import PlannedChange
from fdesl_tasks.rehearsal.findings import Rehearsal, Scenario, Verdict
from fdesl_tasks.rehearsal.grading import Graded, Measure
from fdesl_tasks.training.switch_off import COVERING_ROWS, HELPFUL_GAIN

_HIGH_COST = 0.1
"""A change that loses more than this is not one to recommend, however much of the loss fdesl prevents."""


def judge(graded: Mapping[Scenario, Graded], by: Measure) -> Verdict:
    """fdesl has to beat both of the things that cost nothing: guessing, and leaving the model alone."""

    def beats(one: Scenario, *others: Scenario, surely: bool = False) -> bool:
        leads = (graded[one].lead_over(graded[other], by) for other in others)
        return all(lead >= HELPFUL_GAIN and (low > 0 or not surely) for lead, (low, _) in leads)

    if not any(beats(scenario, "guess") for scenario in graded):
        return "no_signal"
    if beats("carried", "guess", "do_nothing", surely=True):
        return "helps"
    if (
        beats("do_nothing", "guess")
        and not beats("unchanged", "do_nothing")
        and not beats("carried", "do_nothing")
    ):
        return "not_needed"
    if beats("carried_with_labels", "guess", "do_nothing", "carried", surely=True):
        return "needs_labels"
    return "unclear" if beats("carried", "guess", "do_nothing") else "does_not_help"


def advise(
    verdict: Verdict,
    change: PlannedChange,
    graded: Mapping[Scenario, Graded],
    by: Measure,
    asked: int,
    scale: Quality,
) -> str:
    """One sentence. `graded` lacks `unchanged` if that could not be measured on the same rows."""
    figure = {scenario: found.figures.of(by) for scenario, found in graded.items()}
    shown = {scenario: scale.show(value) for scenario, value in figure.items()}
    named = {
        scenario: f"an error of {text}" if scale.units else f"{text} {by.replace('_', ' ')}"
        for scenario, text in shown.items()
    }
    free: Scenario = "guess" if figure["guess"] > figure["do_nothing"] else "do_nothing"
    baseline = f"where {'guessing' if free == 'guess' else 'doing nothing'} gives {named[free]}"

    def outcome(scenario: Scenario) -> str:
        names = _listed(change.retire)
        if "unchanged" not in figure:
            return f"The history already ends without {names}"
        cost = figure["unchanged"] - figure[scenario]
        points = scale.show_step(cost, 0)
        if not change.retire:
            return f"Adding {_listed(change.add)} gains {points if -cost >= HELPFUL_GAIN else 'nothing'}"
        if cost > _HIGH_COST:
            return f"Keep {names} if you can, as the change costs {points}"
        return f"{names} can go" + (f", at a cost of {points}" if cost >= HELPFUL_GAIN else "")

    match verdict:
        case "no_signal":
            return (
                "fdesl would not help: with or without the change, no model beats guessing on the later "
                f"rows, which gives {named['guess']}."
            )
        case "helps":
            gain = figure["carried_with_labels"] - figure["carried"]
            more = f", and {shown['carried_with_labels']} with {counted(asked, 'label')}"
            return (
                f"{outcome('carried')}: {baseline}, fdesl gives {shown['carried']}"
                f"{more if gain >= HELPFUL_GAIN else ''}."
            )
        case "not_needed":
            return (
                f"{outcome('do_nothing')}, and fdesl would not help, as there is no loss to prevent: the "
                f"old model still gives {named['do_nothing']} after the change."
            )
        case "needs_labels":
            return (
                f"{outcome('carried_with_labels')}, and fdesl helps only if you label "
                f"{counted(asked, 'row')}: {baseline}, it gives {shown['carried_with_labels']} with them and "
                f"{shown['carried']} without."
            )
        case "unclear":
            return (
                f"{outcome('carried')}, but it takes more history to tell whether fdesl helps: {baseline}, "
                f"its {shown['carried']} may be chance."
            )
        case "does_not_help":
            has_a_cost = figure.get("unchanged", 0) > figure["guess"]
            lead = f"{outcome('do_nothing')}, and " if has_a_cost else ""
            return (
                f"{lead}fdesl would not help: {baseline}, it gives {shown['carried']}, and full labels give "
                f"{shown['fully_labelled']}."
            )


def on_overlap(found: Rehearsal) -> str:
    if found.overlap is None:
        return "None is needed, since the old labels already cover the columns that stay."
    (*_, half, whole), enough = found.overlap.trials, found.overlap.enough
    if whole.uncovered_classes:
        return (
            f"Plan for more than {whole.length}, which hold under {COVERING_ROWS} rows of these "
            f"{'ranges' if found.units else 'classes'}: {abbreviate(whole.uncovered_classes)}."
        )
    if found.verdict in ("no_signal", "does_not_help", "not_needed"):
        return f"With {whole.length}, carrying the model did not pay, so there is no length to advise."
    if enough:
        gain = found.scale.show_step(HELPFUL_GAIN, 0)
        return f"Plan for {enough.length}: {whole.length} did not do {gain} better."
    if half.uncovered_classes:
        return f"Plan for {whole.length}: half as much has too few rows of {_listed(half.uncovered_classes)}."
    return f"Plan for at least {whole.length}: half as much did worse, and more may do better."


def on_estimate(found: Rehearsal) -> str:
    def show(figure: float) -> str:
        return quantity(figure, found.units.unit) if found.units else f"{figure:.0%}"

    said, (low, high) = found.estimate, found.estimate.interval
    is_worse = said.measured > high if found.units else said.measured < low
    word = "Honest" if said.honest else "Too hopeful" if is_worse else "Too cautious"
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
