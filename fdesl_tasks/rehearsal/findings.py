"""What a rehearsal finds. These records are what `fdesl rehearse --json` prints."""

from datetime import datetime
from typing import Literal

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.common.text import counted
from fdesl_tasks.rehearsal.grading import Interval, Measure, ScenarioFigures

Scenario = Literal["guess", "unchanged", "do_nothing", "carried", "carried_with_labels", "fully_labelled"]
Verdict = Literal["helps", "unclear", "not_needed", "needs_labels", "does_not_help", "no_signal"]


class Stage(Frozen):
    rows: int
    labelled_rows: int
    first: datetime | None
    last: datetime | None
    days: float | None
    """Until the next row after its last would have come."""

    @property
    def length(self) -> str:
        """Such as `3,084 rows (2.1 days)`."""
        rows = counted(self.rows, "row")
        if not self.days:
            return rows
        minutes = 1440 * self.days
        size, unit = (1440, "day") if minutes >= 1440 else (60, "hour") if minutes >= 60 else (1, "minute")
        number = round(minutes / size, int(minutes < 10 * size))
        return f"{rows} ({number:,g} {unit}{'' if number == 1 else 's'})"


class OverlapTrial(Stage):
    """What a part of the overlap would have carried across. The figures are None if it gave no model."""

    uncovered_classes: tuple[str, ...]
    """Those with too few rows in it."""
    accuracy: float | None = None
    balanced_accuracy: float | None = None


class OverlapLength(Frozen):
    trials: tuple[OverlapTrial, ...]
    """The shortest first. The last is the whole overlap."""
    enough: OverlapTrial | None
    """The shortest that covers every class, and from which on none is worse than the whole, if any is."""


class EstimateCalibration(Frozen):
    """What the carried model said of the graded rows without their labels, beside what they show."""

    accuracy: float
    interval: Interval
    doubts: tuple[str, ...]
    measured: float
    honest: bool
    """Whether the interval holds the measured accuracy."""


class Period(Frozen):
    """A run of the graded rows."""

    rows: int
    first: datetime | None
    accuracy: dict[Scenario, float]
    estimate: EstimateCalibration


class Rehearsal(Frozen):
    source: str
    retire: tuple[str, ...]
    add: tuple[str, ...]
    kept: tuple[str, ...]
    stages: dict[str, Stage]
    scenarios: dict[Scenario, ScenarioFigures]
    labels_asked: int
    measure: Measure
    """What the advice goes by: balanced accuracy where one class is most of the rows."""
    overlap: OverlapLength | None
    """None for a removal, which needs no overlap."""
    estimate: EstimateCalibration
    periods: tuple[Period, ...]
    verdict: Verdict
    advice: str
    notes: tuple[str, ...]

    @property
    def classes(self) -> list[str]:
        """Those of the graded rows, the commonest first."""
        shares = {
            name: found.share
            for name, found in self.scenarios["guess"].per_class.items()
            if found.recall is not None
        }
        return sorted(shares, key=lambda name: -shares[name])

    @property
    def titles(self) -> dict[Scenario, tuple[str, str]]:
        """Each scenario's name for people, and what it means."""
        return {
            "guess": ("guessing", "always the commonest class"),
            "unchanged": ("no change", "the old model, and the old columns stay"),
            "do_nothing": ("doing nothing", "the old model, on what is left of its columns"),
            "carried": (
                "fdesl",
                "carried across the overlap, with no new label"
                if self.add
                else "trained again, with no new label",
            ),
            "carried_with_labels": (
                f"fdesl, {counted(self.labels_asked, 'label')}",
                "with the labels that it asks for",
            ),
            "fully_labelled": ("full labels", "a new model, with a label for every row"),
        }
