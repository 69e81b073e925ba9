"""What the planner knows of a night, and what follows from that."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import islice, takewhile

from fdesl_tasks.config import StreamSettings
from fdesl_tasks.features.changes import Rates, covers, silences
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.faults import masked
from fdesl_tasks.features.lifecycle import Verdict, Window
from fdesl_tasks.features.recurrence import is_alike
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.registry.entries import Attempt, StoredRows
from fdesl_tasks.registry.ledger import Ledger, last_days_of_classes
from fdesl_tasks.registry.results import Detection
from fdesl_tasks.registry.versions import Card
from fdesl_tasks.training.causes import (
    Causes,
    drift_cause,
    freshly_labelled,
    label_cause,
    revision_cause,
    sensor_cause,
)

FAILING = 0.15
"""A model is failing once its estimate for the day lies this far below its accuracy when it was trained."""
# Labels since an earlier change replace the carried model as the teacher of the next from this many a class.
_LABELS_A_CLASS = 50
_BANDS = 4  # A number counts as so many classes.


@dataclass(frozen=True)
class Facts:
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
    accuracy_today: Callable[[str], tuple[Quality, Quality] | None] = lambda _: None
    """A version's estimated quality on today's rows, and when it was trained. None if it is gone."""
    repairs: Mapping[date, str] = field(default_factory=dict)
    """As `History.repairs` gives them."""

    @property
    def today(self) -> Rates:
        return self.profile(self.day).rates

    @property
    def live_method(self) -> str | None:
        return self.live.method if self.live else None

    @cached_property
    def initial_model_reads_today(self) -> bool:
        """While it does, the user's own model gives way only to a better one."""
        is_live = self.live_method == "initial" and self.detection.verdict != Verdict.EVOLVED
        return is_live and not self._lacking_sensors

    @property
    def _lacking_sensors(self) -> str | None:
        if self.live is None:
            return None
        sick, share = masked(self.detection.faults), self.settings.features.change_share
        return sensor_cause(self.live, self.profile(self.day), sick, share, self.detection.needed)

    @property
    def window(self) -> Window | None:
        """Of the last change. The user's own model does not depend on it while it reads a stable day."""
        is_settled = self.detection.verdict == Verdict.STABLE and not self.owes_training
        return None if is_settled and self.initial_model_reads_today else self.detection.state.window

    @property
    def owes_training(self) -> bool:
        """Whether that of a change was put off, and has been ever since."""
        owed = takewhile(lambda found: found.postponed, self.ledger.accepted(self.day).values())
        return any(found.verdict != Verdict.STABLE for found in owed)

    @cached_property
    def last_trained(self) -> date:
        days = (day for day, found in self.ledger.accepted(self.day).items() if found.attempt)
        return next(filter(self._concerns, days), date.min)

    @property
    def last_attempt(self) -> Attempt | None:
        found = self.ledger.accepted().get(self.last_trained)
        return found.attempt if found else None

    @cached_property
    def fresh(self) -> list[date]:
        """The days whose labels came after the last training."""
        return list(filter(self._concerns, freshly_labelled(self.ledger, self.last_trained, self.day)))

    @cached_property
    def causes(self) -> Causes:
        labels = label_cause(self.ledger, self.live, self.fresh, self.last_trained, self.last_attempt)
        if self.live is None or self.turns_over:
            return Causes(labels)
        sensors = self._lacking_sensors or revision_cause(self.live, self.repairs, self.rows)
        return Causes(labels, sensors, drift_cause(self.detection.drift, self.settings))

    @cached_property
    def labelled(self) -> tuple[date, ...]:
        """The days from whose labels a model of today's features could learn."""
        return self.labelled_days(self.today)

    @property
    def is_carried(self) -> bool:
        """Whether the stream still depends on the last change's overlap, or labels since have taken over."""
        if self.window is None:
            return False
        if not self.labelled or self.labelled[-1] < self.window.days[0]:
            return True
        if self.turns_over or self.live is None:
            return False
        return self.live.method != "supervised" or self.live.labelled_days[-1] < self.window.days[0]

    @cached_property
    def from_labels(self) -> str | None:
        """The latest version in the live model's lineage that learnt from labels."""
        attempts = (found.attempt for found in self.ledger.accepted(self.day).values() if found.attempt)
        learnt = (found.version for found in attempts if found.method != "edm")
        return next((version for version in learnt if version in self.ledger.lineage), None)

    @cached_property
    def standing(self) -> tuple[Quality, Quality] | None:
        """`accuracy_today` of the live model or, if that was adapted, of the one from labels before it."""
        original = self.from_labels if self.live_method == "edm" else None
        return self.accuracy_today(original or self.live.version) if self.live else None

    def _concerns(self, day: date) -> bool:
        """In a stream that goes back and forth between sets of features, each set minds its own days."""
        share = self.settings.features.change_share
        return not self.detection.state.recurring or is_alike(
            self.profile(day).rates, self.profile(self.day), share
        )

    def began_abruptly(self, window: Window) -> bool:
        """Whether features stopped as the new ones started, so that only labels can teach those."""
        eve = next(iter(self.ledger.accepted(window.days[0])), None)
        first = self.profile(window.days[0]) if window.days[0] in self.rows else None
        return bool(eve and first and silences(self.profile(eve).rates, first.rates, first.rows).features)

    def refused_lately(self, today: Quality) -> bool:
        """An adaptation that did not help is tried again after a while, or once things are clearly worse."""
        entry = self.ledger.days.get(self.last_trained)
        if not (entry and entry.scores and entry.accepted and (last := entry.accepted.attempt)):
            return False
        is_as_bad = today.value > entry.scores.quality.on_scale_of(today).value - FAILING / 3
        return (
            last.optional
            and is_as_bad
            and (self.day - self.last_trained).days < self.settings.training.current_days
        )

    def labelled_since(self, first: date) -> tuple[date, ...]:
        days = (day for day in self.ledger.accepted(self.day) if day >= first and self.ledger.days[day].grade)
        return self.days_with(self.today, days, self.settings.training.labelled_days)

    def unasked(self, days: Iterable[date]) -> int:
        return sum(grade.labelled - grade.asked for day in days if (grade := self.ledger.days[day].grade))

    def labelled_days(self, rates: Rates, until: date = date.max) -> tuple[date, ...]:
        """The latest labelled days that had these features, if together they have labels enough.

        A class of the live model that they lack brings its own last day, so that no rare event is lost.
        """
        ledger, rules = self.ledger, self.settings.training
        counts = {
            day: grade.labelled
            for day in ledger.accepted(self.day)
            if day <= until and (grade := ledger.days[day].grade)
        }
        days = self.days_with(rates, counts, rules.labelled_days)
        if self.live and (named := last_days_of_classes(ledger, days)):
            last = last_days_of_classes(ledger, counts.keys() & self.rows.keys())
            rare = {last[name] for name in self.live.classes if name in last and name not in named}
            days = tuple(sorted({*days, *(day for day in rare if self.days_with(rates, [day], 1))}))
        return days if sum(counts[day] for day in days) >= rules.min_labelled_rows else ()

    def can_stand_alone(self, labelled: tuple[date, ...]) -> bool:
        """A few labels that only corrected a carried model are no substitute for all that it knows."""
        live = self.live
        if live is None or live.method == "supervised" or self.turns_over:
            return True
        if live.stand_in is None and set(labelled) & set(live.stages["previous"]):
            return True
        grades = [grade for day in labelled if (grade := self.ledger.days[day].grade)]
        seen = {name for grade in grades for name, found in grade.per_class.items() if found.share}
        enough = self.unasked(labelled) >= _LABELS_A_CLASS * (len(live.classes) or _BANDS)
        return enough and (seen >= set(live.classes) or not seen)

    def days_with(self, rates: Rates, latest_first: Iterable[date], most: int) -> tuple[date, ...]:
        """Up to `most` of the days that had these features, in order. If they turn over, any will do."""
        stored = islice((day for day in latest_first if day in self.rows), self.settings.days_scanned(most))
        share = self.settings.features.change_share
        alike = (day for day in stored if self.turns_over or covers(self.profile(day).rates, rates, share))
        return tuple(sorted(islice(alike, most)))

    def held_out(self, labelled: tuple[date, ...]) -> date | None:
        """The latest labelled day serves the gate, unless the live model has learned from it."""
        if labelled and self.live and labelled[-1] not in self.live.labelled_days:
            return labelled[-1]
        return None
