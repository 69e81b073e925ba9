"""The health rules for the live model and its candidates."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import takewhile
from statistics import median

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.monitoring.rules.problem import Problem
from fdesl_tasks.monitoring.rules.trust import disproof
from fdesl_tasks.registry.days import read_profile
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.versions import find_card
from fdesl_tasks.stream import Stream

# The usual level is the median of this many days. A drop that lasts as long has become the usual level.
_USUAL_DAYS = 30


@dataclass(frozen=True)
class AccuracyDrop:
    day: date
    fallen: Quality
    usual: float

    @property
    def words(self) -> str:
        now, verb = self.fallen, "rose" if self.fallen.units else "fell"
        what = (
            f"{now.measure.capitalize()} on {now.labels:,} labels"
            if now.labels
            else f"Estimated {now.measure}"
        )
        context = f"; {now.context}" if now.units else ""
        return f"{what} {verb} from {now.show(self.usual)} to {now.show()} on {self.day}{context}."


def standing_drop(ledger: Ledger, least: float, *, turns_over: bool) -> AccuracyDrop | None:
    """By labels, and by the estimate on the days that they have not reached.

    Degraded and disputed days are left out, since their cause is known. So is the estimate of a stream whose
    features turn over, since it moves with every new set of them. Answers to a request have their own rule.
    """
    measured, estimated = {}, {}
    for day, entry in ledger.days.items():
        is_whole = entry.accepted and entry.accepted.verdict != Verdict.DEGRADED
        if is_whole and entry.scores and not entry.scores.disputed:
            estimated[day] = entry.scores.quality
            if (found := entry.measured) and entry.grade and not entry.grade.only_answers:
                measured[day] = found
    by_labels = last_drop(measured, least)
    by_estimate = None if turns_over else last_drop(estimated, least)
    if by_estimate and (not measured or max(measured) < by_estimate.day):
        return by_labels or by_estimate
    return by_labels


def last_drop(days: Mapping[date, Quality], least: float) -> AccuracyDrop | None:
    """A drop stands until half of it is made good, and gives way to a further drop from the new level."""
    level: list[float] = []
    drop, latest = None, list(days.values())[-1:]
    for day, own in days.items():
        found = own.on_scale_of(latest[0])
        usual = median(level[-_USUAL_DAYS:]) if level else found.value
        if usual - (found.interval[1] if found.labels else found.value) >= least:
            drop, level = AccuracyDrop(day, found, usual), []
        elif drop and found.value >= drop.usual - least / 2:
            drop, level = None, []
        elif len(level) >= _USUAL_DAYS:
            drop = None
        level.append(found.value)
    return drop


def waiting_candidate(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    if not (waiting := ledger.waiting):
        return
    day, until, title = waiting.day, f"{waiting.until:%Y-%m-%d %H:%M} UTC", "a candidate awaits approval"
    if datetime.now(UTC) < waiting.until:
        reason = (
            f"{waiting.attempt.version} passed the gate, and awaits approval. The day gets no scores until "
            f"someone answers under Required Actions in Airflow, or until {until}."
        )
        yield Problem(f"approval:{day}", day, title, (reason,), headline="A candidate awaits approval.")
    else:
        reason = (
            f"The time to approve {waiting.attempt.version} ran out at {until}, and the run has not gone on."
        )
        yield Problem(f"approval:{day}", day, title, (reason,), stream.command_for(day))


def last_candidate(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """The refusal of a candidate that was not needed is no news. Where features turn over, none by EDM is."""
    attempts = [
        (day, attempt)
        for day, found in ledger.accepted().items()
        if day <= night
        and (attempt := found.attempt)
        and not (attempt.for_pilot and attempt.outcome == "refused")
        and not (
            attempt.outcome == "refused"
            and (attempt.optional or (stream.kind.turns_over and attempt.method == "edm"))
        )
    ]
    if not attempts or any(move.version == attempts[0][1].version for move in ledger.history):
        return
    day, last = attempts[0]
    if last.fate in {"held", "declined"}:
        command, lead = f"fdesl promote {stream.name} {last.version}", f"The last candidate was {last.fate}."
        why = last.reasons[: 2 if last.approval and last.approval.granted else 1]
        if not ledger.pinned and "pinned" in why[0]:  # as of that night
            why = ("The pin that held it has been lifted.", *why[1:])
        yield Problem(f"held:{day}", day, "a candidate is held", ("It passed the gate.", *why), command, lead)
    elif refusals := list(takewhile(lambda found: found[1].fate == "refused", attempts)):
        # Overruling the gate is no step to take before reading its reasons.
        reasons, command = (
            (f"{last.version} did not pass the gate.", *last.reasons),
            f"fdesl history {stream.name}",
        )
        yield Problem(
            f"refused:{refusals[-1][0]}", day, "a candidate is refused", reasons, command, alert_on=day
        )


def fallen_accuracy(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    if drop := standing_drop(ledger, stream.settings.alerts.accuracy_drop, turns_over=stream.kind.turns_over):
        day, history = drop.day, f"fdesl history {stream.name}"
        title = f"{drop.fallen.measure} has {drop.fallen.worsened}"
        cause = disproof(stream, day, ledger.days[day])[1:]
        yield Problem(f"accuracy:{day}", day, title, (drop.words, *cause), history, alert_on=night)


def pinned_model(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    if ledger.pinned:
        yield Problem(
            "pinned",
            None,
            "the model is pinned",
            (f"{ledger.live} is pinned.",),
            f"fdesl unpin {stream.name}",
        )


def unfit_live_model(stream: Stream, ledger: Ledger, night: date) -> Iterator[Problem]:
    """A version that a person has made live, and that has not met the latest rows yet."""
    day = next(iter(ledger.accepted()), None)
    scores = ledger.days[day].scores if day else None
    if not (day and scores and ledger.live) or scores.version == ledger.live or stream.kind.turns_over:
        return
    if card := find_card(stream.store, ledger.live):
        rows = read_profile(stream.store, day, scores.rows)
        lost = silences(card.reference.rates, rows.rates, rows.rows)
        if lost.share >= stream.settings.features.change_share:
            reason = (
                f"The live model, {ledger.live}, relies on features that were silent on {day} "
                f"({lost.share:.0%} of its readings): {abbreviate(lost.features)}"
            )
            command = f"fdesl promote {stream.name} {scores.version}"
            yield Problem(f"unfit:{ledger.live}", None, "the live model lacks features", (reason,), command)
