"""Decides whether a night trains, and how: by the first of an ordered list of rules that fits the facts."""

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from fdesl_tasks.features.changes import covers
from fdesl_tasks.features.faults import masked
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.features.windows import Window, WindowIdentity
from fdesl_tasks.labels.stored import copies_for
from fdesl_tasks.registry.companions import pilot_attempts
from fdesl_tasks.registry.results import Plan
from fdesl_tasks.storage.records import fingerprint
from fdesl_tasks.training.facts import FAILING, Facts
from fdesl_tasks.training.plans import across, adapt, carry, for_pilot, refine_live, supervised

# The model is adapted again each time its current stage has grown by this factor.
_GROWTH = 2
# Fields of a plan that count in a version's name only when they are set, so that earlier names stay the same.
_OPTIONAL_FIELDS = ("refined", "base", "without", "optional", "or_survivors", "for_pilot")
# Those of its window follow from the rows, which count in the name already.
_WINDOW_PROGRESS = Window.model_fields.keys() - WindowIdentity.model_fields.keys()
_GROWN = "The current stage has grown."


class Rule(NamedTuple):
    when: str
    """As the manual words it."""
    fits: Callable[[Facts], object]
    plan: Callable[[Facts], Plan | None] = lambda _: None
    """None keeps the live model."""


def choose_plan(facts: Facts) -> Plan | None:
    """None keeps the live model."""
    plan = next((rule.plan(facts) for rule in RULES if rule.fits(facts)), None)
    if plan is None:
        return None
    if facts.initial_model_reads_today and not plan.for_pilot:
        plan = plan.replace(optional=True)
    if not plan.base:  # their return is then a cause to train
        silent = () if plan.window else facts.detection.needed
        plan = plan.replace(without=tuple(sorted({*masked(facts.detection.faults), *silent})))
    return plan.replace(version=_version(facts, plan))


def _initial_model_is_cut_off(facts: Facts) -> bool:
    """Any other model would have been replaced in the overlap, by one that reads the new features too."""
    is_degraded = facts.detection.verdict == Verdict.DEGRADED and facts.window is not None
    return is_degraded and facts.live_method == "initial" and not facts.initial_model_reads_today


def _has_grown(facts: Facts) -> bool:
    """While the old features keep coming back, more days teach nothing about the change."""
    if not (facts.is_carried and facts.window and (last := facts.last_attempt)):
        return False
    if facts.window.cut and not facts.window.open:
        return False
    share = facts.settings.features.change_share
    if facts.detection.state.recurring and covers(facts.today, facts.window.old, share):
        return False
    plan = across(facts, facts.window, _GROWN)
    return plan is not None and plan.current_rows >= _GROWTH * last.current_rows


def _pilot_is_due(facts: Facts) -> bool:
    """Its model is trained again when its rows have doubled, or have lost a feature that it reads."""
    pilot, least = facts.pilot, facts.settings.features.min_paired_rows
    if not (pilot and facts.live and pilot.rows >= least):
        return False
    if pilot.paired_rows < least and pilot.old.keys() <= set(pilot.leaving):  # nothing could teach it
        return False
    if last := next(iter(pilot_attempts(facts.ledger, facts.day - timedelta(days=1), pilot.days[0])), None):
        has_lost = not set(pilot.leaving).isdisjoint(facts.features_of(last.version))
        if not has_lost and pilot.rows < _GROWTH * last.current_rows:
            return False
    return for_pilot(facts) is not None


def _pilot_goes_first(facts: Facts) -> bool:
    """Only on the night that brings its cause, so that a training which keeps failing holds up no other."""
    return bool(facts.pilot and (facts.pilot.is_news or _is_quiet(facts)) and _pilot_is_due(facts))


def _is_quiet(facts: Facts) -> bool:
    last, was_cut = facts.last_attempt, facts.window is not None and facts.window.cut
    was_carried = last is not None and (last.method != "supervised" or was_cut)
    return not (any(facts.causes) or (was_carried and _has_grown(facts)))


def _can_be_carried_anew(facts: Facts) -> bool:
    return facts.window is not None and across(facts, facts.window, _GROWN) is not None


def _only_labels_since_the_change(facts: Facts) -> bool:
    """Any other cause first carries the model across anew."""
    if not (facts.is_carried and facts.window and facts.fresh and facts.live_method in {"edm", "refine"}):
        return False
    has_other_cause = _has_grown(facts) or facts.causes.sensors or facts.causes.drift
    return min(facts.fresh) > facts.window.days[-1] and not (has_other_cause and _can_be_carried_anew(facts))


def _correct_the_carried(facts: Facts) -> Plan | None:
    assert facts.live
    assert facts.window
    plan = refine_live(facts, facts.live, _cause(facts), facts.window.days[0])
    return plan and plan.replace(current_rows=facts.last_attempt.current_rows if facts.last_attempt else 0)


def _refined_is_failing(facts: Facts) -> bool:
    only_drift = facts.causes.drift and not (facts.causes.labels or facts.causes.sensors)
    return bool(only_drift and facts.is_carried and facts.live_method == "refine" and _loss(facts) >= FAILING)


def _challenge_the_refined(facts: Facts) -> Plan | None:
    """The same labels on a new base must be shown to help."""
    assert facts.standing
    plan = carry(facts, _cause(facts))
    if not (plan and plan.refined):
        return plan
    return None if facts.refused_lately(facts.standing[0]) else plan.replace(optional=True)


def _only_answers(facts: Facts) -> bool:
    are_answers = bool(facts.fresh) and not facts.unasked(facts.fresh)
    return are_answers and not facts.causes.sensors and facts.live_method not in {None, "initial"}


def _correct_the_live(facts: Facts) -> Plan | None:
    assert facts.live
    return refine_live(
        facts, facts.live, _cause(facts), facts.live.stages["previous"][-1] + timedelta(days=1)
    )


def _labels_fit_again(facts: Facts) -> bool:
    if not (facts.causes.drift and facts.live_method == "edm" and facts.labelled and facts.from_labels):
        return False
    return facts.standing is not None and _loss(facts) < FAILING / 3


def _is_failing(facts: Facts) -> bool:
    """Drift alone is no reason to give up a model that learnt from labels."""
    if not (facts.causes.drift and facts.standing):
        return False
    return _loss(facts) >= FAILING and not facts.refused_lately(facts.standing[0])


def _try_adapting(facts: Facts) -> Plan | None:
    assert facts.standing
    today, trained = facts.standing
    fall = f"The estimated {today.measure} has {today.worsened} from {trained.show()} to {today.show()}."
    plan = adapt(facts, f"{facts.causes.drift} {fall}")
    return plan and plan.replace(optional=True)


def _loss(facts: Facts) -> float:
    return facts.standing[1].value - facts.standing[0].value if facts.standing else 0.0


def _cause(facts: Facts) -> str:
    return next(filter(None, facts.causes), _GROWN)


RULES = (
    Rule("The day is old, or is run again as it was", lambda f: f.detection.repeat or f.detection.basis.old),
    Rule(
        "Features of your own model are gone, after an overlap",
        _initial_model_is_cut_off,
        lambda f: carry(f, "Features of the initial model are gone."),
    ),
    Rule("The day is `degraded`", lambda f: f.detection.verdict == Verdict.DEGRADED),
    Rule("A pilot's rows have doubled, or have lost an old feature", _pilot_goes_first, for_pilot),
    Rule(
        "The day is `evolving` or `evolved`",
        lambda f: f.window and f.verdict != Verdict.STABLE,
        lambda f: carry(f, f"The features are {f.detection.verdict}."),
    ),
    Rule(
        "The training for such a day was put off",
        lambda f: f.window and f.owes_training,
        lambda f: carry(f, "The training for the last change was put off."),
    ),
    Rule("There is no cause, and the current stage has not doubled", _is_quiet),
    Rule(
        "A carried model's only cause is labels since the change",
        _only_labels_since_the_change,
        _correct_the_carried,
    ),
    Rule(
        "A carried model has new labels, and its overlap is gone",
        lambda f: f.is_carried and f.causes.labels and f.labelled and not _can_be_carried_anew(f),
        lambda f: supervised(f, _cause(f)),
    ),
    Rule("Drift alone makes a refined carried model fail", _refined_is_failing, _challenge_the_refined),
    Rule("The model is carried", lambda f: f.is_carried, lambda f: carry(f, _cause(f))),
    Rule("The only new labels answer a request", _only_answers, _correct_the_live),
    Rule(
        "Labels or sensors are the cause, and labelled days have today's features",
        lambda f: f.labelled and (f.causes.labels or f.causes.sensors),
        lambda f: supervised(f, _cause(f)),
    ),
    Rule("Sensors are the cause", lambda f: f.causes.sensors, lambda f: adapt(f, str(f.causes.sensors))),
    Rule(
        "The rows drift back to where the model from labels fits",
        _labels_fit_again,
        lambda f: supervised(f, f"{f.causes.drift} The model from labels fits them again."),
    ),
    Rule(
        "The rows drift, and the model is already adapted",
        lambda f: f.causes.drift and f.live_method == "edm",
        lambda f: adapt(f, str(f.causes.drift)),
    ),
    Rule("The rows drift, and the model is failing", _is_failing, _try_adapting),
)


def _version(facts: Facts, plan: Plan) -> str:
    """Named by all that goes into it, so that a retry or a racing run makes the same version."""
    ledger, rules = facts.ledger, facts.settings.training
    label_sets = [
        ledger.labels[copy.day] for day in (*plan.previous, *plan.refined) for copy in copies_for(ledger, day)
    ]
    unset = (name for name in _OPTIONAL_FIELDS if not getattr(plan, name))
    inputs: list[object] = [
        plan.model_dump(exclude=dict.fromkeys(("cause", *unset), True) | {"window": _WINDOW_PROGRESS}),
        facts.detection.parent,
        facts.detection.features,
        [facts.rows[day].source for day in plan.days],
        [(found.seen.content, found.reading) for found in label_sets],
        (rules.preset, rules.seed, rules.max_rows),
    ]
    if repairs := [(day, facts.repairs[day]) for day in (*plan.days, facts.day) if day in facts.repairs]:
        inputs.append(repairs)
    if facts.settings.maintenance:  # which the version's recipe holds
        inputs.append([entry.model_dump() for entry in facts.settings.maintenance])
    return f"{facts.day}-{plan.method}-{fingerprint(inputs)[:8]}"
