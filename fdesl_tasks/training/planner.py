"""Decides whether a night trains, by which method, and on which days. It reads nothing but its arguments."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from itertools import islice

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.changes import Rates, covers, silences
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.lifecycle import Verdict, Window
from fdesl_tasks.registry.cards import Card
from fdesl_tasks.registry.labels import copies_for
from fdesl_tasks.registry.ledger import Attempt, Ledger, StoredRows
from fdesl_tasks.registry.results import Detection, Plan
from fdesl_tasks.storage.records import fingerprint
from fdesl_tasks.text import abbreviate

# The model is adapted again each time its current stage has grown by this factor.
_GROWTH = 2


@dataclass(frozen=True)
class Planner:
    day: date
    detection: Detection
    ledger: Ledger
    """With tonight's labels."""
    rows: dict[date, StoredRows]
    """Of today, and of each earlier day whose rows are still stored."""
    profile: Callable[[date], Profile]
    """Of any of those days. Few are needed, so they are asked for one by one."""
    live: Card | None
    settings: StreamSettings
    turns_over: bool = False

    def plan(self) -> Plan | None:
        """None keeps the live model."""
        chosen = self._choose()
        return chosen and chosen.replace(version=self._version(chosen))

    @property
    def _today(self) -> Rates:
        return self.profile(self.day).rates

    def _choose(self) -> Plan | None:
        detection, window = self.detection, self.detection.state.window
        if detection.repeat or detection.basis.old or detection.verdict == Verdict.DEGRADED:
            return None
        if window and detection.verdict != Verdict.STABLE:
            return self._across(window, f"The features are {detection.verdict}.")

        attempts = (
            (day, entry.attempt) for day, entry in self.ledger.accepted(self.day).items() if entry.attempt
        )
        last_day, last = next(attempts, (date.min, None))
        for_labels, drifted = self._label_cause(last_day, last), self._drift_cause()
        growing = window is not None and last is not None and last.method == "edm"
        if not (for_labels or drifted or growing):
            return None
        labelled = self._labelled_days(self._today)
        if window and not (labelled and labelled[-1] >= window.days[0]):  # the labels lie before the window
            across = self._across(window, for_labels or drifted or "The current stage has grown.")
            grown = across and last and across.current_rows >= _GROWTH * last.current_rows
            return across if for_labels or drifted or grown else None
        if labelled and for_labels:
            return Plan(
                method="supervised", cause=for_labels, previous=labelled, held_out=self._held_out(labelled)
            )
        return self._adapt(drifted) if drifted else None

    def _label_cause(self, last_day: date, last: Attempt | None) -> str | None:
        ledger = self.ledger
        fresh = [
            found.covers for found in ledger.labels.values() if found.copy_id and found.counts_from > last_day
        ]
        covered = (day for day, entry in ledger.days.items() if entry.grade and day < self.day)
        if days := [str(day) for day in covered if any(first <= day <= end for first, end in fresh)]:
            return f"New labels cover {abbreviate(days[::-1], 3)}."
        if self.live is None:
            return "There is no model yet."
        for day, found in ledger.labels.items():
            if (
                found.withdrawn
                and found.withdrawn.learnt_by == self.live.version
                and found.counts_from > last_day
            ):
                return f"The labels of {day} were withdrawn."
        if last and last.outcome == "held" and last.version != ledger.live and not ledger.pinned:
            return "The last candidate was held back."
        return None

    def _drift_cause(self) -> str | None:
        drift, rules = self.detection.drift, self.settings.features
        if drift is None or self.live is None or self.turns_over:
            return None
        lost = silences(self.live.reference.rates, self._today, self.rows[self.day].count)
        if lost.share >= rules.change_share:
            return f"The model relies on features that are gone: {abbreviate(lost.features)}."
        if drift.size >= rules.drift_threshold:
            return (
                f"The rows have drifted by {drift.size:.2f} standard deviations, most in "
                f"{abbreviate(drift.features, 3)}."
            )
        return None

    def _across(self, window: Window, cause: str) -> Plan | None:
        """EDM from the labelled days, through a window's overlap, to the days since."""
        overlap = tuple(day for day in window.days if day in self.rows)
        since = (day for day in (self.day, *self.ledger.accepted(self.day)) if day > window.days[-1])
        current = self._days_with(self._today, since, self.settings.training.current_days)
        return self._edm(cause, window.old, overlap, current, window) if overlap else None

    def _adapt(self, cause: str) -> Plan | None:
        """EDM on unchanged features: from the labelled days, through the latest day, to today."""
        between = self._days_with(self._today, self.ledger.accepted(self.day), 1)
        unlabelled = tuple(day for day in between if not self.ledger.days[day].grade)
        return self._edm(cause, self._today, (*unlabelled, self.day), (self.day,), None)

    def _edm(
        self,
        cause: str,
        old: Rates,
        overlap: tuple[date, ...],
        current: tuple[date, ...],
        window: Window | None,
    ) -> Plan | None:
        ledger, rules, teacher = self.ledger, self.settings.training, None
        previous = self._labelled_days(old)
        if not previous:
            previous = self._days_with(
                old, ledger.accepted(overlap[0] if window else self.day), rules.current_days
            )
            if previous:
                teacher = ledger.trusted_on(previous[-1]) if window else self.detection.parent
            if teacher is None:
                return None
        return Plan(
            method="edm",
            cause=cause,
            previous=previous,
            stand_in=teacher,
            overlap=overlap,
            current=current,
            current_rows=min(sum(self.rows[day].count for day in current), rules.max_rows),
            window=window,
            held_out=None if teacher else self._held_out(self._days_with(self._today, previous[-1:], 1)),
        )

    def _labelled_days(self, rates: Rates) -> tuple[date, ...]:
        """The latest labelled days that had these features, if together they have labels enough."""
        ledger, rules = self.ledger, self.settings.training
        counts = {
            day: grade.labelled for day in ledger.accepted(self.day) if (grade := ledger.days[day].grade)
        }
        days = self._days_with(rates, counts, rules.labelled_days)
        return days if sum(counts[day] for day in days) >= rules.min_labelled_rows else ()

    def _days_with(self, rates: Rates, latest_first: Iterable[date], most: int) -> tuple[date, ...]:
        """Up to `most` of the days that had these features, in order. If they turn over, any will do."""
        stored = islice((day for day in latest_first if day in self.rows), self.settings.days_scanned(most))
        share = self.settings.features.change_share
        alike = (day for day in stored if self.turns_over or covers(self.profile(day).rates, rates, share))
        return tuple(sorted(islice(alike, most)))

    def _held_out(self, labelled: tuple[date, ...]) -> date | None:
        """The latest labelled day serves the gate, unless the live model has learned from it."""
        if labelled and self.live and labelled[-1] not in self.live.labelled_days:
            return labelled[-1]
        return None

    def _version(self, plan: Plan) -> str:
        """Named by all that goes into it, so that a retry or a racing run makes the same version."""
        ledger, rules = self.ledger, self.settings.training
        label_sets = [ledger.labels[copy.day] for day in plan.previous for copy in copies_for(ledger, day)]
        inputs = [
            plan.model_dump(exclude={"cause"}),
            self.detection.parent,
            self.detection.features,
            [self.rows[day].source for day in (*plan.previous, *plan.overlap, *plan.current)],
            [(found.seen.content, found.reading) for found in label_sets],
            (rules.preset, rules.seed, rules.max_rows),
        ]
        return f"{self.day}-{plan.method}-{fingerprint(inputs)[:8]}"
