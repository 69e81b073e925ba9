"""What other versions would give on a day: the one from before a change, and a later one on a bad day."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import islice

from fdesl_tasks.errors import DamagedRecordError, ModelError
from fdesl_tasks.labels.stored import labelled_rows
from fdesl_tasks.model.attribution import regret
from fdesl_tasks.model.batch import outputs, predict
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.target import Labels, labels_in
from fdesl_tasks.registry.change_days import change_days, old_version
from fdesl_tasks.registry.entries import Alternative, Day, Scores
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.registry.scores import job_for
from fdesl_tasks.registry.transitions import record_alternative
from fdesl_tasks.registry.versions import load_scorer
from fdesl_tasks.rows.tables import Rows, observed
from fdesl_tasks.scoring.assessment import assess
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)

_DAYS, _ROWS = 14, 5000
# A version is worth another scoring if it gains this much.
_WORTHWHILE = 0.05


def try_old_model(stream: Stream, day: date) -> None:
    """On a day that has just been scored, if it is among the first after a change."""
    ledger = read_ledger(stream.store)
    changes = [] if stream.kind.turns_over else change_days(ledger)
    if changes and day in changes[0].after and (old := old_version(ledger, changes[0])):
        with _passing_over(old, day):
            found = _Comparison(stream, History.stored(stream.store, ledger), day, day, old).old_model()
            record_alternative(stream.store, day, old_model=found)


def try_live_model(stream: Stream, ledger: Ledger, night: date) -> Ledger:
    """On the earlier days whose scores are in doubt. Gives the ledger as it then is."""
    history = History.stored(stream.store, ledger)
    for day in [] if ledger.is_old(night) else _in_doubt(ledger):
        with _passing_over(live := ledger.lineage[-1], day):
            found = _Comparison(stream, history, night, day, live).later_model()
            ledger = record_alternative(stream.store, day, later_model=found)
    return ledger


@contextmanager
def _passing_over(version: str, day: date) -> Iterator[None]:
    """A version that has lost its files, or cannot read the day, fails no night."""
    try:
        yield
    except (ModelError, DamagedRecordError) as error:
        log.info("%s is not tried on %s: %s", version, day, error)


def _in_doubt(ledger: Ledger) -> list[date]:
    """Recent days that are flagged, or whose version labels have disproved. Each version tries them once."""
    recent = {day: ledger.days[day] for day in islice(ledger.stored(), _DAYS)}
    caught = {entry.scores.version for entry in recent.values() if entry.scores and entry.overestimated}

    def is_due(entry: Day) -> bool:
        if not (entry.scores and entry.scored and entry.scores.version in ledger.lineage[:-1]):
            return False
        if entry.scores.earlier_version:  # its figure is not that of one version
            return False
        tried = (
            entry.later_model.version if entry.later_model and entry.quality_of(entry.later_model) else None
        )
        is_doubted = entry.unreliable or entry.overestimated
        return tried != ledger.live and (
            is_doubted or (entry.scores.version in caught and not entry.measured)
        )

    return [day for day, entry in recent.items() if is_due(entry)]


@dataclass
class _Comparison:
    """A day's own version and another, on a sample of its rows. Figures are on the scale of its scores."""

    stream: Stream
    history: History
    night: date
    day: date
    version: str

    def old_model(self) -> Alternative:
        """Two models' errors differ by no more than their predictions do, which gives the interval."""
        estimate, said = self._scores.quality, predict(self._other, self._rows)
        value = estimate.value - regret(self._own, outputs(self._own, self._rows), said)
        (low, high), apart = estimate.interval, self._distance(said)
        floor = -float("inf") if estimate.units else 0.0
        low, high = max(low - apart, floor), min(2 - apart - low, high + apart, 1.0)
        return self._found(min(max(value, low), high), (low, high))

    def later_model(self) -> Alternative:
        entry, share = self.history.ledger.days[self.day], self.stream.settings.features.change_share
        job, now = job_for(self.history.ledger, self.day, self.version), entry.quality or self._scores.quality
        assessed = assess(
            self.history, self.stream, job, self._other, self._rows, self.history.profile(job.day)
        )
        then = assessed.estimate.on_scale_of(now)
        apart, low = self._distance(predict(self._other, self._rows)), then.interval[0]
        at_most = now.value if entry.measured else min(now.value, 2 - apart - low)
        is_better = (
            not (then.doubts or assessed.impaired)
            and observed(self._rows, self._other.feature_names).mean() > 1 - share
            and min(apart, then.value - at_most) >= _WORTHWHILE
            and low > at_most
            and self._wins_on_labels()
        )
        return self._found(then.value, then.interval).replace(is_better=bool(is_better))

    def _wins_on_labels(self) -> bool:
        """If the day has any."""
        if (labelled := labelled_rows(self.history, self.day, _ROWS)) is None:
            return True
        rows, truth = labelled[0], labels_in(labelled[1]["label"])
        own, other = (
            self._own.target.losses(truth, predict(each, rows)) for each in (self._own, self._other)
        )
        return bool(other.mean() < own.mean())

    def _distance(self, said: Labels) -> float:
        return float(self._own.target.losses(predict(self._own, self._rows), said).mean())

    def _found(self, value: float, interval: tuple[float, float]) -> Alternative:
        return Alternative(
            version=self.version,
            scores_run=self._scores.run,
            night=self.night,
            value=value,
            interval=interval,
        )

    @property
    def _scores(self) -> Scores:
        scores = self.history.ledger.days[self.day].scores
        assert scores
        return scores

    @cached_property
    def _rows(self) -> Rows:
        return self.history.sample(self.day, _ROWS)

    @cached_property
    def _own(self) -> Scorer:
        return load_scorer(self.stream.store, self._scores.version, "cpu")

    @cached_property
    def _other(self) -> Scorer:
        other = load_scorer(self.stream.store, self.version, "cpu")
        if bool(other.classes) != bool(self._own.classes):
            raise ModelError("One predicts classes, and the other a number.")
        return other
