"""What each change of features cost: the quality before, during and after it, and that of doing nothing."""

from datetime import date
from typing import Self

from pydantic import computed_field

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.model.quality import Quality
from fdesl_tasks.registry.change_days import ChangeDays, change_days
from fdesl_tasks.registry.ledger import Ledger


class DayFigure(Frozen):
    day: date
    value: float
    """An accuracy, or a number's error."""
    interval: tuple[float, float]
    by_labels: bool
    unreliable: bool
    shown: str

    @classmethod
    def of(cls, day: date, quality: Quality, *, unreliable: bool = False) -> Self:
        low, high = sorted(map(quality.figure, quality.interval))
        return cls(
            day=day,
            value=quality.figure(quality.value),
            interval=(low, high),
            by_labels=bool(quality.labels),
            unreliable=unreliable,
            shown=quality.show_with_interval() + " but unreliable" * (unreliable and not quality.labels),
        )


class ChangeCost(Frozen):
    ended: date
    measure: str
    before: DayFigure | None
    during: DayFigure | None
    """The overlap's worst day."""
    at_first: DayFigure | None
    """The worst day after it, if that is known to have been worse than `after`."""
    after: DayFigure | None
    """The last day of the first week."""
    doing_nothing: DayFigure | None
    """The model from before the change, on the last of those days whose own scores are not in doubt."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def line(self) -> str:
        before, during, after, nothing = (
            found.shown if found else "unknown"
            for found in (self.before, self.during, self.after, self.doing_nothing)
        )
        if self.at_first and self.after:
            after = f"{self.at_first.shown} on {self.at_first.day}, and {after} by {self.after.day}"
        return (
            f"{self.measure.capitalize()} before: {before}. During: {during}. After: {after}. "
            f"Doing nothing: {nothing}."
        )


def change_costs(ledger: Ledger) -> tuple[ChangeCost, ...]:
    """The latest first."""
    return tuple(_cost(ledger, change) for change in change_days(ledger))


def _cost(ledger: Ledger, change: ChangeDays) -> ChangeCost:
    days = (change.before, *change.overlap, *change.after)
    known = {day: quality for day in days if day and (quality := ledger.days[day].quality)}

    def figure(day: date | None) -> DayFigure | None:
        return DayFigure.of(day, known[day], unreliable=ledger.days[day].unreliable) if day in known else None

    def worst(among: tuple[date, ...]) -> date | None:
        scored = [day for day in among if day in known]
        return min(scored, key=lambda day: known[day].on_scale_of(known[scored[0]]).value, default=None)

    last, lowest = max(known.keys() & change.after, default=None), worst(change.after)
    is_dip = (
        last and lowest and known[lowest].interval[1] < known[last].on_scale_of(known[lowest]).interval[0]
    )
    unadapted = [
        DayFigure.of(day, found)
        for day in change.after
        if (found := (entry := ledger.days[day]).quality_of(entry.old_model))
        and not (entry.unreliable or entry.overestimated)
    ]
    return ChangeCost(
        ended=change.after[0],
        measure="accuracy" if ledger.unit is None and not any(q.units for q in known.values()) else "error",
        before=figure(change.before),
        during=figure(worst(change.overlap)),
        at_first=figure(lowest) if is_dip else None,
        after=figure(last),
        doing_nothing=unadapted[-1] if unadapted else None,
    )
