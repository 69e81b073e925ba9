"""A version's stored forecast of how the new features would do once the old hardware is switched off."""

from datetime import date

from pydantic import ConfigDict, Field, computed_field

from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.model.quality import ErrorFigures, Quality, Units
from fdesl_tasks.storage import Store, keys
from fdesl_tasks.storage.records import Record, find

# A class or a feature needs this many rows of the overlap in order to count as covered.
COVERING_ROWS = 20
# The overlap is still helping if its second half brought this much.
HELPFUL_GAIN = 0.02
# Uncovered features matter from this share of the new readings.
_REAL_SHARE = 0.1


class Answer(Record):
    """On its own, that of an overlap day without a forecast."""

    model_config = ConfigDict(extra="ignore")  # what is computed is stored too

    day: date
    obstacle: str | None = None
    """What forbids the switch, however long the overlap is."""
    command: str | None = None
    """What to run about it."""

    @property
    def answer(self) -> str:
        return "Not yet."

    @property
    def reasons(self) -> list[str]:
        return [self.obstacle] if self.obstacle else []


class Forecast(Answer):
    """How a model of the new features alone would do, from the overlap so far."""

    paired_rows: int
    accuracy: float
    interval: tuple[float, float]
    accuracy_before: float | None = None
    """The estimate for the model that was live before the overlap."""
    gain: float | None
    """What the overlap's later half added to `accuracy`. None if the earlier half alone gives no model."""
    uncovered_classes: dict[str, int]
    """With their rows in the overlap."""
    uncovered_features: tuple[str, ...]
    """The weightiest first."""
    uncovered_share: float
    """Their share of the new features' readings."""
    needs_approval: bool = False
    """The model of the new features alone will not go live until a person approves it."""
    units: Units | None = Field(default=None, exclude_if=lambda value: value is None)
    """Of a number. The accuracies are then skills, and `uncovered_classes` ranges of its values."""

    @property
    def quality(self) -> Quality:
        return Quality(self.accuracy, self.interval, units=self.units)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def error(self) -> ErrorFigures | None:
        return self.quality.errors

    @computed_field  # type: ignore[prop-decorator]
    @property
    def still_helping(self) -> bool:
        return self.gain is None or self.gain >= HELPFUL_GAIN

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ready(self) -> bool:
        """Whether the overlap has given what it can."""
        return not (
            self.obstacle
            or self.still_helping
            or self.uncovered_classes
            or self.uncovered_share >= _REAL_SHARE
        )

    @property
    def answer(self) -> str:
        if not self.ready:
            return "Not yet."
        terms = ["Yes"]
        if self.accuracy_before is not None and self.interval[1] < self.accuracy_before:
            terms.append(
                f"at a cost of about {self.quality.show_step(self.accuracy_before - self.accuracy, 0)}"
            )
        if self.needs_approval:
            terms.append("if you approve the model of the first night without it")
        return f"{', '.join(terms)}."

    @property
    def reasons(self) -> list[str]:
        return [*super().reasons, self._expectation(), self._classes(), self._features(), self._trend()]

    def _expectation(self) -> str:
        quality, what = self.quality, "an error of " if self.units else ""
        before = (
            ""
            if self.accuracy_before is None
            else f" The old ones gave {quality.show(self.accuracy_before)}."
        )
        return (
            f"Expect {what}{quality.show()} ({quality.show_interval()}) from the new features alone.{before}"
        )

    def _classes(self) -> str:
        if not self.uncovered_classes:
            return f"The overlap has covered {'low and high values' if self.units else 'every class'}."
        names = [f"{name} ({counted(rows, 'row')})" for name, rows in self.uncovered_classes.items()]
        what = "Ranges" if self.units else "Classes"
        return f"{what} that the overlap has not covered: {abbreviate(names, 10)}."

    def _features(self) -> str:
        if not self.uncovered_features:
            return "It has covered every new feature."
        share = f"{self.uncovered_share:.0%}" if self.uncovered_share >= 0.01 else "under 1%"
        return (
            f"New features that it has not covered, with {share} of the new readings: "
            f"{abbreviate(self.uncovered_features)}."
        )

    def _trend(self) -> str:
        if self.gain is None:
            return (
                f"More overlap is still helping: half of its {self.paired_rows:,} rows would give no model."
            )
        sign = "-" if (self.gain < 0) != bool(self.units) else "+"
        return (
            f"More overlap {'is still helping' if self.still_helping else 'has stopped helping'}: the later "
            f"half of its {self.paired_rows:,} rows moved the forecast by "
            f"{sign}{self.quality.show_step(self.gain)}."
        )


def find_forecast(store: Store, version: str) -> Forecast | None:
    return find(store, keys.forecast(version), Forecast)
