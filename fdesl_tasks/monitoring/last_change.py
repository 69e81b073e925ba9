"""The stream's latest change of features: when it was, what changed, and what the forecast had said."""

from datetime import date
from itertools import takewhile

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.common.text import sentence
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.storage import Store
from fdesl_tasks.training.switch_off import Answer, forecast_of


class FeatureChange(Frozen):
    overlap: tuple[date, ...]
    ended: date | None
    """The day on which the old features were found gone. None if they have not been."""
    reasons: tuple[str, ...]
    forecast: Answer | None
    """The last of the overlap."""

    @property
    def headline(self) -> str:
        if self.ended:
            return f"The features changed on {self.ended}."
        return f"New features came on {self.overlap[0]}, beside the old ones."


def last_change(store: Store, ledger: Ledger) -> FeatureChange | None:
    """None before the first change, and while the last day is itself in an overlap."""
    accepted = {day: found.verdict for day, found in ledger.accepted().items()}
    changing = [day for day, verdict in accepted.items() if verdict in {Verdict.EVOLVING, Verdict.EVOLVED}]
    last = next((day for day in changing if accepted[day] == Verdict.EVOLVING), None)
    if last is None or last == next(iter(accepted)):
        return None
    earlier = (day for day in accepted if day <= last and accepted[day] != Verdict.DEGRADED)
    overlap = tuple(takewhile(lambda day: accepted[day] == Verdict.EVOLVING, earlier))[::-1]
    ends = [day for day in changing if day > last][::-1]
    reasons = (
        f"{day}: {sentence(entry.reasons[0])}"
        for day in (overlap[0], *ends)
        if (entry := ledger.days[day]).reasons and entry.verdict != Verdict.REJECTED
    )
    return FeatureChange(
        overlap=overlap,
        ended=ends[-1] if ends else None,
        reasons=tuple(reasons),
        forecast=forecast_of(store, ledger, last),
    )
