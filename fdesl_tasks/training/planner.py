"""Decides whether a night trains, by which method, and on which days. It reads nothing but its arguments."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import islice, takewhile

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.changes import Rates, covers, silences
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.faults import masked
from fdesl_tasks.features.lifecycle import Verdict, Window
from fdesl_tasks.features.recurrence import is_alike
from fdesl_tasks.registry.cards import Card, is_initial
from fdesl_tasks.registry.labels import copies_for, last_days_of_classes
from fdesl_tasks.registry.ledger import Attempt, Ledger, StoredRows
from fdesl_tasks.registry.results import Detection, Plan
from fdesl_tasks.storage.records import fingerprint
from fdesl_tasks.training.causes import (
    Causes,
    drift_cause,
    freshly_labelled,
    label_cause,
    revision_cause,
    sensor_cause,
)

# The model is adapted again each time its current stage has grown by this factor.
_GROWTH = 2
# A model is failing once its estimate for the day lies this far below its accuracy when it was trained.
_FAILING = 0.15
# Labels since an earlier change replace the carried model as the teacher of the next from this many a class.
_LABELS_A_CLASS = 50
# Fields of a plan that count in a version's name only when they are set, so that earlier names stay the same.
_OPTIONAL_FIELDS = ("refined", "base", "without", "optional")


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
    accuracy_today: Callable[[str], tuple[float, float] | None] = lambda _: None
    """A version's estimated accuracy on today's rows, and when it was trained. None if it is gone."""
    repairs: Mapping[date, str] = field(default_factory=dict)
    """As `History.repairs` gives them."""

    def plan(self) -> Plan | None:
        """None keeps the live model."""
        chosen = self._choose()
        if chosen and self._initial_model_reads_today:
            chosen = chosen.replace(optional=True)
        if chosen and not chosen.base:
            chosen = chosen.replace(without=tuple(sorted(masked(self.detection.faults))))
        if chosen and not (chosen.base or chosen.window):  # so that their return is a cause to train
            chosen = chosen.replace(without=tuple(sorted({*chosen.without, *self.detection.needed})))
        return chosen and chosen.replace(version=self._version(chosen))

    @property
    def _today(self) -> Rates:
        return self.profile(self.day).rates

    @property
    def _initial_model_is_live(self) -> bool:
        return self.live is not None and self.live.method == "initial"

    @property
    def _initial_model_reads_today(self) -> bool:
        """While it does, the user's own model gives way only to a better one."""
        if not (self.live and self._initial_model_is_live) or self.detection.verdict == Verdict.EVOLVED:
            return False
        sick, share = masked(self.detection.faults), self.settings.features.change_share
        return sensor_cause(self.live, self.profile(self.day), sick, share, self.detection.needed) is None

    def _choose(self) -> Plan | None:
        detection, window = self.detection, self.detection.state.window
        if detection.repeat or detection.basis.old:
            return None
        if detection.verdict == Verdict.DEGRADED:
            # Any other model would have been replaced in the overlap, by one that reads the new features too.
            if window and self._initial_model_is_live and not self._initial_model_reads_today:
                return self._for_a_change(window, "Features of the initial model are gone.")
            return None
        if window and detection.verdict != Verdict.STABLE:
            return self._for_a_change(window, f"The features are {detection.verdict}.")
        owed = takewhile(lambda found: found.postponed, self.ledger.accepted(self.day).values())
        if window and any(found.verdict != Verdict.STABLE for found in owed):
            return self._for_a_change(window, "The training for the last change was put off.")
        return self._on_a_stable_day(None if self._initial_model_reads_today else window)

    def _for_a_change(self, window: Window, cause: str) -> Plan | None:
        plan = self._across(window, cause)
        if plan and self.turns_over:
            return plan.replace(optional=self.live is not None)
        old_features_teach = self.detection.verdict == Verdict.EVOLVING and not self._began_abruptly(window)
        return plan if old_features_teach else plan and self._refining(plan)

    def _began_abruptly(self, window: Window) -> bool:
        """Whether features stopped as the new ones started, so that only labels can teach those."""
        eve = next(iter(self.ledger.accepted(window.days[0])), None)
        first = self.profile(window.days[0]) if window.days[0] in self.rows else None
        return bool(eve and first and silences(self.profile(eve).rates, first.rates, first.rows).features)

    def _on_a_stable_day(self, window: Window | None) -> Plan | None:
        ledger, live, settings = self.ledger, self.live, self.settings
        attempts = ((day, found.attempt) for day, found in ledger.accepted(self.day).items() if found.attempt)
        last_day, last = next(
            ((day, each) for day, each in attempts if self._concerns(day)), (date.min, None)
        )
        fresh = [day for day in freshly_labelled(ledger, last_day, self.day) if self._concerns(day)]
        causes = Causes(label_cause(ledger, live, fresh, last_day, last))
        if live and not self.turns_over:
            sick, share = masked(self.detection.faults), settings.features.change_share
            sensors = sensor_cause(live, self.profile(self.day), sick, share, self.detection.needed)
            sensors = sensors or revision_cause(live, self.repairs, self.rows)
            causes = Causes(causes.labels, sensors, drift_cause(self.detection.drift, settings))
        if not (any(causes) or (window and last and last.method != "supervised")):
            return None

        labelled = self._labelled_days(self._today)
        if window and self._is_carried(window, labelled):
            plan = self._keep_carrying(window, causes, fresh, last)
            only_drift = causes.drift and not (causes.labels or causes.sensors)
            return self._challenging(plan, live, last_day) if plan and live and only_drift else plan
        only_asked = fresh and not (causes.sensors or self._unasked(fresh))
        if live and causes.labels and only_asked and not self._initial_model_is_live:
            return self._refine_live(live, causes.labels, live.stages["previous"][-1] + timedelta(days=1))
        if labelled and (cause := causes.labels or causes.sensors):
            return self._supervised(cause, labelled)
        if causes.sensors:
            return self._adapt(causes.sensors)
        return self._under_drift(causes.drift, live, labelled, last_day) if live and causes.drift else None

    def _concerns(self, day: date) -> bool:
        """In a stream that goes back and forth between sets of features, each set minds its own days."""
        share = self.settings.features.change_share
        return not self.detection.state.recurring or is_alike(
            self.profile(day).rates, self.profile(self.day), share
        )

    def _under_drift(self, cause: str, live: Card, labelled: tuple[date, ...], last_day: date) -> Plan | None:
        """Drift alone is no reason to give up a model that learnt from labels: it must be failing."""
        attempts = (found.attempt for found in self.ledger.accepted(self.day).values() if found.attempt)
        lineage = self.ledger.lineage
        learnt = next(
            (found.version for found in attempts if found.method != "edm" and found.version in lineage), None
        )
        figures = self.accuracy_today(learnt if learnt and live.method == "edm" else live.version)
        loss = figures[1] - figures[0] if figures else 0.0
        if live.method == "edm":
            if labelled and learnt and figures and loss < _FAILING / 3:
                return self._supervised(f"{cause} The model from labels fits them again.", labelled)
            return self._adapt(cause)
        if figures is None or loss < _FAILING or self._refused_lately(last_day, figures[0]):
            return None
        plan = self._adapt(
            f"{cause} The estimated accuracy has fallen from {figures[1]:.0%} to {figures[0]:.0%}."
        )
        return plan and plan.replace(optional=True)

    def _challenging(self, plan: Plan, live: Card, last_day: date) -> Plan | None:
        """Where drift makes a refined model fail, the same labels on a new base must be shown to help."""
        figures = self.accuracy_today(live.version) if plan.refined and live.method == "refine" else None
        if figures is None or figures[1] - figures[0] < _FAILING:
            return plan
        return None if self._refused_lately(last_day, figures[0]) else plan.replace(optional=True)

    def _refused_lately(self, last_day: date, accuracy: float) -> bool:
        """An adaptation that did not help is tried again after a while, or once things are clearly worse."""
        entry = self.ledger.days.get(last_day)
        if not (entry and entry.scores and entry.accepted and (last := entry.accepted.attempt)):
            return False
        is_as_bad = accuracy > entry.scores.estimated_accuracy - _FAILING / 3
        return (
            last.optional and is_as_bad and (self.day - last_day).days < self.settings.training.current_days
        )

    def _supervised(self, cause: str, labelled: tuple[date, ...]) -> Plan:
        return Plan(method="supervised", cause=cause, previous=labelled, held_out=self._held_out(labelled))

    def _is_carried(self, window: Window, labelled: tuple[date, ...]) -> bool:
        """Whether the stream still depends on the last change's overlap, or labels since have taken over."""
        if not labelled or labelled[-1] < window.days[0]:
            return True
        if self.turns_over or self.live is None:
            return False
        return self.live.method != "supervised" or self.live.labelled_days[-1] < window.days[0]

    def _keep_carrying(
        self, window: Window, causes: Causes, fresh: list[date], last: Attempt | None
    ) -> Plan | None:
        """Labels since the change correct the live model. Any other cause first carries it across anew."""
        cause = causes.labels or causes.sensors or causes.drift or "The current stage has grown."
        across, live = self._across(window, cause), self.live
        grown = across and last and across.current_rows >= _GROWTH * last.current_rows
        if self.detection.state.recurring and covers(
            self._today, window.old, self.settings.features.change_share
        ):
            grown = False  # the old features are still there, so more days teach nothing about the change
        if live and live.method in {"edm", "refine"} and fresh and min(fresh) > window.days[-1]:
            if not (across and (grown or causes.sensors or causes.drift)):
                plan = self._refine_live(live, cause, window.days[0])
                return plan and plan.replace(current_rows=last.current_rows if last else 0)
        elif not (grown or any(causes)):
            return None
        if across is None and causes.labels and (labelled := self._labelled_days(self._today)):
            return Plan(
                method="supervised", cause=cause, previous=labelled, held_out=self._held_out(labelled)
            )
        if across and self.turns_over:
            return across.replace(optional=live is not None)
        return across and self._refining(across)

    def _refining(self, plan: Plan) -> Plan:
        """Adds the labels on the new features, if there are any."""
        days = self._labelled_since(plan.overlap[0])
        return plan.replace(method="refine", refined=days, held_out=self._held_out(days)) if days else plan

    def _refine_live(self, live: Card, cause: str, first: date) -> Plan | None:
        if not (days := self._labelled_since(first)):
            return None
        return Plan(
            method="refine",
            cause=cause,
            previous=(),
            current=(self.day,),
            refined=days,
            base=live.version,
            held_out=self._held_out(days),
            without=live.without,
        )

    def _labelled_since(self, first: date) -> tuple[date, ...]:
        days = (day for day in self.ledger.accepted(self.day) if day >= first and self.ledger.days[day].grade)
        return self._days_with(self._today, days, self.settings.training.labelled_days)

    def _unasked(self, days: Iterable[date]) -> int:
        return sum(grade.labelled - grade.asked for day in days if (grade := self.ledger.days[day].grade))

    def _across(self, window: Window, cause: str) -> Plan | None:
        """EDM from the labelled days, through a window's overlap, to the days since."""
        overlap = tuple(day for day in window.days if day in self.rows)
        since = (day for day in (self.day, *self.ledger.accepted(self.day)) if day > window.days[-1])
        current = self._days_with(self._today, since, self.settings.training.current_days)
        return self._edm(cause, window.old, overlap, current, window) if overlap else None

    def _adapt(self, cause: str) -> Plan | None:
        """EDM on unchanged features: from the labelled days to today."""
        return self._edm(cause, self._today, (self.day,), (self.day,), None)

    def _edm(
        self,
        cause: str,
        old: Rates,
        overlap: tuple[date, ...],
        current: tuple[date, ...],
        window: Window | None,
    ) -> Plan | None:
        ledger, rules, teacher = self.ledger, self.settings.training, None
        previous = self._labelled_days(
            old, until=window.days[-1] if window and not self.turns_over else self.day
        )
        if not previous or not self._can_stand_alone(previous):
            previous = self._days_with(
                old, ledger.accepted(overlap[0] if window else self.day), rules.current_days
            )
            if previous:
                teacher = ledger.trusted_on(previous[-1]) if window else self.detection.parent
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
            current_rows=min(sum(self.rows[day].count for day in current), rules.max_rows),
            window=window,
            held_out=None if teacher else self._held_out(self._days_with(self._today, previous[-1:], 1)),
        )

    def _labelled_days(self, rates: Rates, until: date = date.max) -> tuple[date, ...]:
        """The latest labelled days that had these features, if together they have labels enough.

        A class of the live model that they lack brings its own last day, so that no rare event is lost.
        """
        ledger, rules = self.ledger, self.settings.training
        counts = {
            day: grade.labelled
            for day in ledger.accepted(self.day)
            if day <= until and (grade := ledger.days[day].grade)
        }
        days = self._days_with(rates, counts, rules.labelled_days)
        if self.live and (named := last_days_of_classes(ledger, days)):
            last = last_days_of_classes(ledger, counts.keys() & self.rows.keys())
            rare = {last[name] for name in self.live.classes if name in last and name not in named}
            days = tuple(sorted({*days, *(day for day in rare if self._days_with(rates, [day], 1))}))
        return days if sum(counts[day] for day in days) >= rules.min_labelled_rows else ()

    def _can_stand_alone(self, labelled: tuple[date, ...]) -> bool:
        """A few labels that only corrected a carried model are no substitute for all that it knows."""
        live = self.live
        if live is None or live.method == "supervised" or self.turns_over:
            return True
        if live.stand_in is None and set(labelled) & set(live.stages["previous"]):
            return True
        grades = [grade for day in labelled if (grade := self.ledger.days[day].grade)]
        seen = {name for grade in grades for name, found in grade.per_class.items() if found.share}
        enough = self._unasked(labelled) >= _LABELS_A_CLASS * len(live.classes)
        return enough and (seen >= set(live.classes) or not seen)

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
        label_sets = [
            ledger.labels[copy.day]
            for day in (*plan.previous, *plan.refined)
            for copy in copies_for(ledger, day)
        ]
        inputs: list[object] = [
            plan.model_dump(
                exclude={"cause", *(name for name in _OPTIONAL_FIELDS if not getattr(plan, name))}
            ),
            self.detection.parent,
            self.detection.features,
            [self.rows[day].source for day in plan.days],
            [(found.seen.content, found.reading) for found in label_sets],
            (rules.preset, rules.seed, rules.max_rows),
        ]
        if repairs := [(day, self.repairs[day]) for day in (*plan.days, self.day) if day in self.repairs]:
            inputs.append(repairs)
        if self.settings.maintenance:  # which the version's recipe holds
            inputs.append([entry.model_dump() for entry in self.settings.maintenance])
        return f"{self.day}-{plan.method}-{fingerprint(inputs)[:8]}"
