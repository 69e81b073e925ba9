"""For each way to train, the days that it learns from. None where the days that it needs are lacking."""

from datetime import date

from fdesl_tasks.features.changes import Rates
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.features.windows import Window
from fdesl_tasks.registry.results import Plan
from fdesl_tasks.registry.versions import Card, is_initial
from fdesl_tasks.training.facts import Facts


def supervised(facts: Facts, cause: str) -> Plan:
    return Plan(
        method="supervised", cause=cause, previous=facts.labelled, held_out=facts.held_out(facts.labelled)
    )


def carry(facts: Facts, cause: str) -> Plan | None:
    """EDM across the last change, refined with any labels that the old features cannot pass on."""
    assert facts.window
    if (plan := across(facts, facts.window, cause)) is None:
        return None
    if facts.turns_over:
        return plan.replace(optional=facts.live is not None)
    window = facts.window
    if facts.verdict == Verdict.EVOLVING and not (window.uneven or facts.began_abruptly(window)):
        return plan
    if days := facts.labelled_since(plan.overlap[0]):
        return plan.replace(method="refine", refined=days, held_out=facts.held_out(days))
    return from_survivors(facts, plan) if window.cut and facts.verdict != Verdict.EVOLVING else plan


def from_survivors(facts: Facts, taught: Plan) -> Plan:
    """After a cut-over the survivors go on alone, until the model that they have `taught` shows a gain."""
    if facts.live_reads_today:
        return taught.replace(optional=True)
    return taught if taught.stand_in else taught.replace(or_survivors=True)


def for_pilot(facts: Facts) -> Plan | None:
    assert facts.pilot
    plan = across(facts, facts.pilot, "Some rows have new features, which the live model cannot read.")
    return plan and plan.replace(for_pilot=True, held_out=None)


def refine_live(facts: Facts, live: Card, cause: str, first: date) -> Plan | None:
    if not (days := facts.labelled_since(first)):
        return None
    return Plan(
        method="refine",
        cause=cause,
        previous=(),
        current=(facts.day,),
        refined=days,
        base=live.version,
        held_out=facts.held_out(days),
        without=live.without,
    )


def across(facts: Facts, window: Window, cause: str) -> Plan | None:
    """EDM from the labelled days, through a window's overlap, to the days since."""
    overlap = tuple(day for day in window.days if day in facts.rows)
    since = (day for day in (facts.day, *facts.ledger.accepted(facts.day)) if day > window.days[-1])
    current = facts.days_with(facts.today, since, facts.settings.training.current_days)
    plan = _edm(facts, cause, window.old, overlap, current, window) if overlap else None
    # In a rollout the pairs reach up to the present, and the ids that it has finished are no fair sample.
    least, is_under_way = (
        facts.settings.features.min_paired_rows,
        window.open or facts.verdict == Verdict.EVOLVED,
    )
    is_by_id = window.uneven and min(window.paired_rows, window.rows - window.paired_rows) >= least
    return plan.replace(current=()) if plan and is_by_id and is_under_way else plan


def adapt(facts: Facts, cause: str) -> Plan | None:
    """EDM on unchanged features: from the labelled days to today."""
    return _edm(facts, cause, facts.today, (facts.day,), (facts.day,), None)


def _edm(
    facts: Facts,
    cause: str,
    old: Rates,
    overlap: tuple[date, ...],
    current: tuple[date, ...],
    window: Window | None,
) -> Plan | None:
    ledger, rules, teacher = facts.ledger, facts.settings.training, None
    previous = facts.labelled_days(
        old, until=window.days[-1] if window and not facts.turns_over else facts.day
    )
    if not previous or not facts.can_stand_alone(previous):
        previous = facts.days_with(
            old, ledger.accepted(overlap[0] if window else facts.day), rules.current_days
        )
        if previous:
            teacher = ledger.trusted_on(previous[-1]) if window else facts.detection.parent
        elif window and not ledger.accepted(overlap[0]):  # the stream began in the overlap
            previous, teacher = overlap, next(filter(is_initial, ledger.lineage), None)
        if teacher is None:
            return None
    return Plan(
        method="edm",
        cause=cause,
        previous=previous,
        stand_in=teacher,
        overlap=overlap,
        current=current,
        current_rows=window.rows
        if window and window.open and (window.cut or window is facts.pilot)
        else min(sum(facts.rows[day].count for day in current), rules.max_rows),
        window=window,
        held_out=None
        if teacher or (window and window.uneven)
        else facts.held_out(facts.days_with(facts.today, previous[-1:], 1)),
    )
