"""Runs a stream's days again in a draft of its ledger, which one write then makes count.

Until that write, consumers see the model and the scores that they saw before, whatever goes wrong.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import takewhile
from pathlib import Path

from fdesl_tasks.errors import ConflictError, FdeslError
from fdesl_tasks.ingest.landing import list_days
from fdesl_tasks.registry.changed_files import is_expiring
from fdesl_tasks.registry.damage import Damage, find_damage, written_off
from fdesl_tasks.registry.entries import DERIVED, Day, Move
from fdesl_tasks.registry.ledger import Ledger, read_ledger, update_ledger
from fdesl_tasks.registry.publishing import publish
from fdesl_tasks.registry.row_settings import changed_settings, reading_of
from fdesl_tasks.registry.versions import day_of, is_whole, read_card, read_onnx
from fdesl_tasks.storage import Blob, Entry, Store, keys
from fdesl_tasks.stream import Stream

ONE_DAY = timedelta(days=1)


class DraftStore(Store):
    """The stream's store, but with a ledger, pointers and index of its own, which pruning sweeps away."""

    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, keys.draft(keys.new_id())

    def _key(self, key: str) -> str:
        own = key in {keys.LEDGER, keys.LEDGER_COPY, keys.LIVE, keys.DOCS_INDEX} or key.endswith(
            keys.MANIFEST
        )
        return self._folder + key if own else key

    def url(self, key: str = "") -> str:
        return self._store.url(self._key(key))

    def list(self, prefix: str = "") -> list[Entry]:
        return self._store.list(prefix)

    def get(self, key: str) -> Blob | None:
        return self._store.get(self._key(key))

    def refresh(self, key: str, known: Blob | None) -> Blob | None:
        return self._store.refresh(self._key(key), known)

    def download(self, entry: Entry, target: Path) -> None:
        self._store.download(entry, target)

    def put(self, key: str, data: bytes) -> None:
        self._store.put(self._key(key), data)

    def swap(self, key: str, data: bytes, seen: Blob | None) -> None:
        self._store.swap(self._key(key), data, seen)

    def delete(self, keys: Iterable[str]) -> None:
        self._store.delete(map(self._key, keys))


@dataclass(frozen=True)
class Draft:
    stream: Stream
    """On the draft's store. Its nights are run as any others."""
    days: tuple[date, ...]
    """Those to run: they have landed files."""
    left: tuple[date, ...]
    """Accepted days that are not made again. They keep their scores."""
    base: Ledger
    anew: bool
    """The rows change their meaning, so no earlier row or model is of use."""
    moves: int
    """The length of the history that the draft began with."""
    damage: Damage
    """What the store has lost. It is made again or, without landed files, written off."""

    @property
    def pinned_from(self) -> date | None:
        """The first of the latest days that the pinned version scored. It scores those again."""
        base = self.base
        if not (base.pinned and base.live) or self.anew or base.live in self.damage.versions:
            return None
        first = max(self.days[0], day_of(base.live))
        scored = (day for day in reversed(self.days) if day >= first and day in base.days)
        versions = {day: scores.version for day in scored if (scores := base.days[day].scores)}
        return min(takewhile(lambda day: versions[day] == base.live, versions), default=None)


def open_draft(stream: Stream, first: date | None = None) -> Draft:
    """For the days from `first`, by default all, up to the last that was run.

    If the store has lost files of an earlier night that later days build on, it starts there.
    """
    base = update_ledger(stream.store, lambda ledger: ledger)
    anew, damage = bool(changed_settings(stream, base)), find_damage(stream, base)
    earliest = min(base.days, default=date.max)
    lost_since = damage.first if damage.needs_rebuild else None
    days = _landed(stream, base, min(first or earliest, lost_since or date.max))
    if damage.first and not days:  # what is lost can only be written off, which one day's rebuild does
        days = _landed(stream, base, earliest)[-1:]
    if not days:
        raise FdeslError(
            f"No day that {stream.name} has run has files left to rebuild from. Nothing changed."
        )
    left = [day for day in sorted(base.accepted()) if day not in days and (anew or day > days[0])]
    live = None if anew else base.trusted_on(days[0] - ONE_DAY)
    live = live if live and is_whole(stream.store, base, live) else None
    seed = _seed(written_off(base, damage), days[0], live, anew=anew).replace(
        reading=reading_of(stream.settings)
    )
    store = DraftStore(stream.store)
    store.put(keys.LEDGER, seed.encode())
    twin = stream.with_store(store)
    quiet = stream.settings.labelling.model_copy(update={"rows": 0})  # nobody can label a day long past
    twin.settings = stream.settings.without_mirrors().model_copy(update={"labelling": quiet})
    # No earlier model could serve while a candidate waits, so asking for the rebuild approves them.
    if anew or base.live in damage.versions:
        gate = stream.settings.gate.model_copy(update={"approval": False})
        twin.settings = twin.settings.model_copy(update={"gate": gate})
    return Draft(twin, days, tuple(left), base, anew, len(seed.history), damage)


def _landed(stream: Stream, base: Ledger, first: date) -> tuple[date, ...]:
    last = max(base.days, default=date.min)
    landed = list_days(stream.input, first, last + ONE_DAY) if first <= last else {}
    return tuple(
        day
        for day, listing in landed.items()
        if listing.files and day not in base.forgotten and not is_expiring(stream.store, base, day, listing)
    )


def _seed(base: Ledger, first: date, live: str | None, *, anew: bool) -> Ledger:
    """The ledger as on the eve of `first`. All labels are at hand, and count from the day after their own."""
    days = {} if anew else {day: entry for day, entry in base.days.items() if day < first}
    labels = {
        day: found
        if day in days and found.counts_from < first
        else found.replace(counts_from=max(day + ONE_DAY, first))
        for day, found in base.labels.items()
        if found.seen.listing != DERIVED or (day in days and found.counts_from < first)
    }
    until = max((at + 1 for at, move in enumerate(base.history) if live and move.version == live), default=0)
    return Ledger(
        first_day=first if anew else base.first_day,
        days=days,
        labels=labels,
        forgotten=base.forgotten,
        history=base.history[:until],
        swept=base.swept,
    )


def commit_draft(stream: Stream, draft: Draft) -> Ledger:
    """A pin holds, unless the pinned model was made for other rows, or is lost."""
    made, base = read_ledger(draft.stream.store), draft.base
    if base.live and not made.live:
        raise FdeslError(
            "The rebuilt days gave no model, for lack of usable labels or of an approval. Nothing changed."
        )
    last, could_stay = draft.days[-1], not draft.anew and base.live not in draft.damage.versions
    is_worse = _is_served(base.days.get(last)) and not _is_served(made.days[last])
    if could_stay and is_worse and not base.pinned and (waiting := _not_promoted(made)):
        raise FdeslError(
            f"After the rebuild, the live model would not fit the features of {last}: the last candidate was "
            f"{waiting}. Nothing changed. To keep {base.live}, run `fdesl pin {stream.name}` first."
        )
    if made.live:
        read_onnx(stream.store, read_card(stream.store, made.live))
    moves = tuple(move.replace(reason=f"Rebuilt. {move.reason}") for move in made.history[draft.moves :])

    lost = [version for version in draft.damage.versions if not is_whole(stream.store, base, version)]

    def change(ledger: Ledger) -> Ledger:
        if all(day in ledger.days and ledger.days[day].run == made.days[day].run for day in draft.days):
            return ledger
        if (ledger.days, ledger.history) != (base.days, base.history):
            raise ConflictError("A run or a command changed the stream during the rebuild. Start it again.")
        rest = written_off(ledger, draft.damage).replace(
            pinned=ledger.pinned and not draft.anew and ledger.live not in lost,
            swept=tuple(sorted({*ledger.swept, *(keys.ModelFiles(version).folder for version in lost)})),
        )
        return _merged(rest, made, draft, moves)

    update_ledger(stream.store, change)
    gone = {keys.ROWS: draft.damage.rows, keys.SCORES: draft.damage.scores}
    stream.store.delete(keys.manifest(area, day) for area, days in gone.items() for day in days)
    return publish(stream.store, draft.days)


def _is_served(entry: Day | None) -> bool:
    """Whether it was scored by a model that has its features."""
    return bool(entry and entry.scored and entry.scores and not entry.scores.impaired)


def _not_promoted(made: Ledger) -> str | None:
    """The last candidate's outcome, if it waits for a person."""
    last = next((found.attempt for found in made.accepted().values() if found.attempt), None)
    if last is None or last.outcome == "promoted" or last.for_pilot:
        return None
    return last.outcome


def _merged(ledger: Ledger, made: Ledger, draft: Draft, moves: tuple[Move, ...]) -> Ledger:
    days = ledger.days | {day: _left_behind(ledger.days[day], anew=draft.anew) for day in draft.left}
    for day, entry in made.days.items():
        days[day] = _with_earlier_scores(entry, ledger.days.get(day), anew=draft.anew)
    idle = (day for day, entry in days.items() if day >= draft.days[0] and entry.accepted is None)
    days |= {day: days[day].replace(live=made.live_on(day)) for day in idle}
    retired = {*ledger.retired, *(ledger.versions if draft.anew else ())} - made.versions
    pin = ledger.live if ledger.pinned else None
    merged = ledger.replace(
        days=dict(sorted(days.items())),
        labels=dict(sorted({**({} if draft.anew else ledger.labels), **made.labels}.items())),
        failures={day: failure for day, failure in ledger.failures.items() if day not in draft.days},
        reading=made.reading,
        retired=tuple(sorted(retired)),
        pinned=pin is not None,
    )
    if draft.moves and merged.live != (start := made.history[draft.moves - 1].version):
        merged = merged.moved("revert", start, f"The days from {draft.days[0]} were rebuilt.")
    merged = merged.replace(history=(*merged.history, *moves))
    return (
        merged.moved("pin", pin, "It stays pinned after the rebuild.")
        if pin and merged.live != pin
        else merged
    )


def _left_behind(entry: Day, *, anew: bool) -> Day:
    """Nothing builds on its feature state any more, nor on its rows if they are of the earlier sort."""
    accepted = entry.accepted and entry.accepted.replace(state_run=None)
    return entry.replace(accepted=accepted, pruned=entry.pruned or anew)


def _with_earlier_scores(entry: Day, earlier: Day | None, *, anew: bool) -> Day:
    """A day that gets no scores this time, being rejected or before the first model, keeps those it had."""
    if entry.scores or earlier is None or earlier.scores is None:
        return entry
    if entry.accepted:
        return entry.replace(scores=earlier.scores)
    kept = _left_behind(earlier, anew=anew)
    return kept.replace(verdict=entry.verdict, reasons=entry.reasons, run=entry.run, faulty=entry.faulty)
