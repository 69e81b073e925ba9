"""How far a replacement has come: which ids have what, and whether the next ones need an overlap."""

from datetime import date

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.registry.entries import Scores
from fdesl_tasks.registry.forecasts import Forecast
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.rows.files import read_table
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream
from fdesl_tasks.training.switch_off import read_forecast

_SIDES = {"old": "Only the old features", "both": "Both", "new": "Only the new features"}


class ScoredGroup(Frozen):
    version: str | None
    """None for the guesses."""
    rows: int
    estimated_accuracy: float | None
    estimated_error: float | None
    words: str


class RolloutProgress(Frozen):
    day: date
    since: date
    ids: dict[str, tuple[str, ...]]
    """Those that had only the `old` features on that day, `both`, or only the `new`."""
    paired_rows: int
    enough_pairs: bool
    """If so, the remaining ids need no overlap."""
    groups: tuple[ScoredGroup, ...]

    @property
    def headline(self) -> str:
        reached = len(self.ids["both"]) + len(self.ids["new"])
        return (
            f"The new features have reached {reached:,} of {counted(reached + len(self.ids['old']), 'id')}."
        )

    @property
    def reasons(self) -> list[str]:
        sides = (f"{_SIDES[side]}: {abbreviate(ids, 10)}." for side, ids in self.ids.items() if ids)
        pairs = f"{counted(self.paired_rows, 'row')} have had both since {self.since}."
        verdict = "That is enough" if self.enough_pairs else "That is not yet shown to be enough"
        if self.ids["old"]:
            verdict += f", so the next ids {'need no' if self.enough_pairs else 'still need an'} overlap"
        return [*sides, f"{pairs} {verdict}.", *(group.words for group in self.groups)]


def rollout_progress(stream: Stream, ledger: Ledger) -> RolloutProgress | None:
    """On the last accepted day. None unless its ids differed in what they had."""
    day, accepted = next(iter(ledger.accepted().items()), (None, None))
    if not (day and accepted and (rollout := accepted.rollout)):
        return None
    census = keys.Run(day, accepted.run).census
    spread = rollout.spread
    if max(
        spread.old, spread.both, spread.new
    ) == spread.old + spread.both + spread.new or not stream.store.list(census):
        return None
    table, forecast = read_table(stream.store, census), read_forecast(stream, ledger)
    scores = ledger.days[day].scores
    return RolloutProgress(
        day=day,
        since=rollout.since,
        ids={side: tuple(table.filter(has=side)["id"]) for side in _SIDES},
        paired_rows=rollout.paired_rows,
        enough_pairs=isinstance(forecast, Forecast) and forecast.ready,
        groups=_groups(scores) if scores else (),
    )


def _groups(scores: Scores) -> tuple[ScoredGroup, ...]:
    found = []
    for group in scores.groups:
        quality = scores.replace(estimated_accuracy=group.estimated_accuracy, interval=group.interval).quality
        rows, errors = counted(group.rows, "row"), quality.errors
        estimate = f"an estimated {quality.measure} of {quality.show()} ({quality.show_interval()})"
        found.append(
            ScoredGroup(
                version=group.version,
                rows=group.rows,
                estimated_accuracy=quality.accuracy,
                estimated_error=errors.error if errors else None,
                words=f"{group.version} scored {rows}, with {estimate}."
                if group.version
                else f"No model could read {rows}, whose scores are marked as guesses.",
            )
        )
    return tuple(found)
