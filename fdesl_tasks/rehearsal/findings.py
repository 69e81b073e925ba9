"""What a rehearsal finds. These records are what `fdesl rehearse --json` prints."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.common.text import counted
from fdesl_tasks.model.quality import Quality, Units
from fdesl_tasks.rehearsal.grading import Interval, Measure, NumberFigures, ScenarioFigures

Scenario = Literal["guess", "unchanged", "do_nothing", "carried", "carried_with_labels", "fully_labelled"]
Verdict = Literal["helps", "unclear", "not_needed", "needs_labels", "does_not_help", "no_signal"]


def _of_numbers() -> Any:
    """A field that classes lack."""
    return Field(default=None, exclude_if=lambda value: value is None)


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
    """Those with too few rows in it, or such ranges of a number."""
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    skill: float | None = _of_numbers()
    error: float | None = _of_numbers()


class OverlapLength(Frozen):
    trials: tuple[OverlapTrial, ...]
    """The shortest first. The last is the whole overlap."""
    enough: OverlapTrial | None
    """The shortest that covers every class, and from which on none is worse than the whole, if any is."""


class EstimateCalibration(Frozen):
    """What the carried model said of the graded rows without their labels, beside what they show."""

    accuracy: float | None
    error: float | None = _of_numbers()
    """In place of the accuracy. `interval` and `measured` are then errors too."""
    interval: Interval
    doubts: tuple[str, ...]
    measured: float
    honest: bool
    """Whether the interval holds what was measured."""

    @property
    def expected(self) -> float:
        return self.accuracy or self.error or 0.0


class Period(Frozen):
    """A run of the graded rows."""

    rows: int
    first: datetime | None
    accuracy: dict[Scenario, float] | None
    error: dict[Scenario, float] | None = _of_numbers()
    estimate: EstimateCalibration


class LabelBand(Frozen):
    """What the carried model predicted for the graded rows whose labels lie around one value."""

    truth: float
    rows: int
    mean: float | None
    interval: Interval | None
    """Of nine predictions in ten."""


class Rehearsal(Frozen):
    source: str
    retire: tuple[str, ...]
    add: tuple[str, ...]
    kept: tuple[str, ...]
    stages: dict[str, Stage]
    scenarios: dict[Scenario, ScenarioFigures | NumberFigures]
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
    units: Units | None = _of_numbers()
    """Its `spread` is guessing's error on the graded rows."""
    predicted: tuple[LabelBand, ...] | None = _of_numbers()

    @property
    def scale(self) -> Quality:
        """Puts accuracies and skills into words."""
        return Quality(0, (0, 0), units=self.units)

    @property
    def of_classes(self) -> dict[Scenario, ScenarioFigures]:
        return {name: found for name, found in self.scenarios.items() if isinstance(found, ScenarioFigures)}

    @property
    def classes(self) -> list[str]:
        """Those of the graded rows, the commonest first."""
        shares = {
            name: found.share
            for name, found in self.of_classes["guess"].per_class.items()
            if found.recall is not None
        }
        return sorted(shares, key=lambda name: -shares[name])

    @property
    def titles(self) -> dict[Scenario, tuple[str, str]]:
        """Each scenario's name for people, and what it means."""
        return {
            "guess": ("guessing", "always the median label" if self.units else "always the commonest class"),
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
