"""Decides whether tonight trains, by which method, and on which days."""

import logging
from collections.abc import Iterable
from datetime import date
from itertools import islice

from fdesl_tasks.features.changes import Rates, silences
from fdesl_tasks.features.lifecycle import Verdict, Window
from fdesl_tasks.registry.labels import copies_for
from fdesl_tasks.registry.ledger import Attempt, Method
from fdesl_tasks.steps.notes import Plan
from fdesl_tasks.steps.tonight import Tonight
from fdesl_tasks.storage import keys, records
from fdesl_tasks.stream import Stream
from fdesl_tasks.text import abbreviate

log = logging.getLogger(__name__)

# The model is adapted again each time its current stage has grown by this factor.
_GROWTH = 2


def plan(stream: Stream, run: keys.Run) -> Method | None:
    """The method to train by, or None to keep the live model."""
    tonight = Tonight(stream, run)
    chosen = _choose(tonight)
    if chosen is None:
        log.info("Nothing to train: the live model stays.")
        return None
    records.save(stream.store, run.plan, chosen.replace(version=_version(tonight, chosen)))
    log.info("Training by %s. %s", chosen.method, chosen.cause)
    return chosen.method


def _choose(tonight: Tonight) -> Plan | None:
    judgement = tonight.judgement
    if judgement.repeat or judgement.basis.old or judgement.verdict == Verdict.DEGRADED:
        return None
    window = judgement.state.window
    if window and judgement.verdict != Verdict.STABLE:
        return _across(tonight, window, f"The features are {judgement.verdict}.")

    last_day, last = _last_attempt(tonight)
    for_labels, drifted = _label_cause(tonight, last_day, last), _drift_cause(tonight)
    growing = window is not None and last is not None and last.method == "edm"
    if not (for_labels or drifted or growing):
        return None
    labelled = _labelled_days(tonight, tonight.profile(tonight.day).rates)
    if window and not (labelled and labelled[-1] >= window.days[0]):  # the labels lie beyond the window
        across = _across(tonight, window, for_labels or drifted or "The current stage has grown.")
        grown = across and last and across.current_rows >= _GROWTH * last.current_rows
        return across if for_labels or drifted or grown else None
    if labelled and for_labels:
        return Plan(
            method="supervised", cause=for_labels, previous=labelled, held_out=_held_out(tonight, labelled)
        )
    return _adapt(tonight, drifted) if drifted else None


def _last_attempt(tonight: Tonight) -> tuple[date, Attempt | None]:
    attempts = (
        (day, entry.attempt) for day, entry in tonight.ledger.accepted(tonight.day).items() if entry.attempt
    )
    return next(attempts, (date.min, None))


def _label_cause(tonight: Tonight, last_day: date, last: Attempt | None) -> str | None:
    ledger = tonight.ledger
    fresh = [
        labels.covers for labels in ledger.labels.values() if labels.copy_id and labels.counts_from > last_day
    ]
    covered = (day for day, entry in ledger.days.items() if entry.grade and day < tonight.day)
    if days := [str(day) for day in covered if any(first <= day <= end for first, end in fresh)]:
        return f"New labels cover {abbreviate(days[::-1], 3)}."
    if tonight.judgement.parent is None:
        return "There is no model yet."
    if last and last.outcome == "held" and last.version != ledger.live and not ledger.pinned:
        return "The last candidate was held back."
    return None


def _drift_cause(tonight: Tonight) -> str | None:
    found, rules = tonight.judgement.drift, tonight.settings.features
    if found is None or tonight.parent is None or tonight.stream.kind.turns_over:
        return None
    today = tonight.profile(tonight.day)
    lost = silences(tonight.parent.reference.rates, today.rates, today.rows)
    if lost.share >= rules.change_share:
        return f"The model relies on features that are gone: {abbreviate(lost.features)}."
    if found.size >= rules.drift_threshold:
        return (
            f"The rows have drifted by {found.size:.2f} standard deviations, most in "
            f"{abbreviate(found.features, 3)}."
        )
    return None


def _across(tonight: Tonight, window: Window, cause: str) -> Plan | None:
    """EDM from the labelled days, through a window's overlap, to the days since."""
    overlap = tuple(day for day in window.days if day == tonight.day or _has_rows(tonight, day))
    since = (day for day in (tonight.day, *tonight.ledger.accepted(tonight.day)) if day > window.days[-1])
    rates = tonight.profile(tonight.day).rates
    current = _alike(tonight, since, rates, tonight.settings.training.current_days)
    return _edm(tonight, cause, window.old, overlap, current, window) if overlap else None


def _adapt(tonight: Tonight, cause: str) -> Plan | None:
    """EDM on unchanged features: from the labelled days, through the latest day, to today."""
    rates = tonight.profile(tonight.day).rates
    between = _alike(tonight, tonight.ledger.accepted(tonight.day), rates, 1)
    unlabelled = tuple(day for day in between if not tonight.ledger.days[day].grade)
    return _edm(tonight, cause, rates, (*unlabelled, tonight.day), (tonight.day,), None)


def _edm(
    tonight: Tonight,
    cause: str,
    old: Rates,
    overlap: tuple[date, ...],
    current: tuple[date, ...],
    window: Window | None,
) -> Plan | None:
    ledger, stand_in = tonight.ledger, None
    previous = _labelled_days(tonight, old)
    if not previous:
        earlier = ledger.accepted(overlap[0] if window else tonight.day)
        previous = _alike(tonight, earlier, old, tonight.settings.training.current_days)
        stand_in = (
            (ledger.trusted_on(previous[-1]) if window else tonight.judgement.parent) if previous else None
        )
        if stand_in is None:
            return None
    today = tonight.profile(tonight.day).rates
    comparable = () if stand_in else _alike(tonight, previous[-1:], today, 1)
    return Plan(
        method="edm",
        cause=cause,
        previous=previous,
        stand_in=stand_in,
        overlap=overlap,
        current=current,
        current_rows=min(
            sum(tonight.rows_of(day).count for day in current), tonight.settings.training.max_rows
        ),
        window=window,
        held_out=_held_out(tonight, comparable),
    )


def _labelled_days(tonight: Tonight, rates: Rates) -> tuple[date, ...]:
    """The latest labelled days that had these features, if together they have labels enough."""
    ledger, rules = tonight.ledger, tonight.settings.training
    counts = {
        day: grade.labelled for day in ledger.accepted(tonight.day) if (grade := ledger.days[day].grade)
    }
    days = _alike(tonight, counts, rates, rules.labelled_days)
    return days if sum(counts[day] for day in days) >= rules.min_labelled_rows else ()


def _alike(tonight: Tonight, latest_first: Iterable[date], rates: Rates, most: int) -> tuple[date, ...]:
    """Up to `most` of the days on which the features of `rates` were heard, in order."""
    stored = (day for day in latest_first if day == tonight.day or _has_rows(tonight, day))
    alike = (day for day in islice(stored, tonight.settings.days_scanned(most)) if tonight.had(day, rates))
    return tuple(sorted(islice(alike, most)))


def _has_rows(tonight: Tonight, day: date) -> bool:
    return not tonight.ledger.days[day].pruned


def _held_out(tonight: Tonight, labelled: tuple[date, ...]) -> date | None:
    """The latest labelled day serves the gate, unless the live model has learned from it."""
    if labelled and tonight.parent and labelled[-1] not in tonight.parent.labelled_days:
        return labelled[-1]
    return None


def _version(tonight: Tonight, plan: Plan) -> str:
    """Named by all that goes into it, so that a retry or a racing run makes the same version."""
    ledger, rules = tonight.ledger, tonight.settings.training
    label_sets = [ledger.labels[copy.day] for day in plan.previous for copy in copies_for(ledger, day)]
    makings = [
        plan.model_dump(exclude={"cause"}),
        tonight.judgement.parent,
        tonight.judgement.features,
        [tonight.rows_of(day).source for day in (*plan.previous, *plan.overlap, *plan.current)],
        [(found.seen.content, found.reading) for found in label_sets],
        (rules.preset, rules.seed, rules.max_rows),
    ]
    return f"{tonight.day}-{plan.method}-{records.fingerprint(makings)[:8]}"
