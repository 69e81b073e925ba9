"""The time in which old and new features are both there, and how far the new ones have spread."""

from datetime import date, timedelta

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.common.text import counted

# A pilot that runs both instruments for good is learnt from its latest days.
_MOST_DAYS = 366


class Spread(Frozen):
    """Who has the new features on one day."""

    old: int = 0
    """This and the next two count ids."""
    both: int = 0
    new: int = 0
    reach: float = 1.0
    """The share of the rows whose id has new features. It is 1 where things move among the sensors."""
    rows: int = 0
    """Those with a new feature."""
    paired_rows: int = 0
    """Those of them that have the old features too, or have them nearby in time."""
    leaving: tuple[str, ...] = ()
    """Old features that the rows with new ones lack."""
    apart: tuple[str, ...] = ()
    """Those of them that are there, on a clock of their own."""
    uneven: bool = False
    """The rows differ in their features by their id, or by their instrument's clock."""
    by_id: bool = False
    """Each id has sensors of its own."""

    @property
    def words(self) -> str:
        return (
            f"Of {counted(self.old + self.both + self.new, 'id')}, {self.old:,} had only the old features, "
            f"{self.both:,} both, and {self.new:,} only the new."
        )


class WindowIdentity(Frozen):
    """The part of a window that counts in a version's name. Another field here would change those names."""

    days: tuple[date, ...]
    old: dict[str, float]
    """The rates of the old features that were alive in the overlap."""
    new: tuple[str, ...]
    paired_rows: int
    open: bool = True
    age: int = 1
    """Days with data since it opened."""


class Window(WindowIdentity):
    """An overlap of old and new features. It outlives its closing, as the bridge from the last labels."""

    rows: int = 0
    """Those with a new feature, paired or not."""
    uneven: bool = False
    """As in `Spread`, on any of its days. It is then a rollout."""
    leaving: tuple[str, ...] = ()
    share: float = 0.0
    """That of the new features in the readings, when it last rose clearly."""
    still_days: int = 0
    """Its days since then, that one included."""
    is_news: bool = False
    """On its last day its rows passed a power of two, or lost an old feature."""
    opened: date | None = None
    """The day from which the live model follows it, if it began as a pilot."""
    cut: tuple[str, ...] = ()
    """Features that stopped as the new ones started, so that only the survivors overlap with them."""

    @property
    def last_old_day(self) -> date:
        """The model that was live at its end reads the old features."""
        return (self.opened or self.days[0]) - timedelta(days=1)

    def with_day(self, day: date, new: set[str], spread: Spread, share: float, step: float) -> "Window":
        """The new features have spread if their `share` has risen by a `step`. Only days with pairs count."""
        has_spread = share >= self.share + step or not self.days
        days = (*self.days, day) if spread.paired_rows or not self.days else self.days
        has_doubled = (self.rows + spread.rows).bit_length() > self.rows.bit_length()
        return self.replace(
            is_news=has_doubled or not set(spread.leaving) <= set(self.leaving),
            days=days[-_MOST_DAYS:],
            new=tuple(sorted((new - self.old.keys()) | set(self.new))),
            paired_rows=self.paired_rows + spread.paired_rows,
            rows=self.rows + spread.rows,
            uneven=self.uneven or spread.uneven,
            leaving=spread.leaving,
            share=share if has_spread else self.share,
            still_days=1 if has_spread else self.still_days + 1,
        )


class Rollout(Frozen):
    """What the ledger keeps of a day on which a change is under way."""

    spread: Spread
    since: date
    paired_rows: int
    """On all its days so far."""
    is_pilot: bool = False
    """Most rows still have the old features, so their model stays live."""
    last_old_day: date | None = None
    """As in `Window`, once the live model follows a rollout."""
