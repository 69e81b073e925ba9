"""The files that the ledger counts on and the store no longer has, and how to make them again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.ingest.landing import Listing
from fdesl_tasks.registry.days import part_key
from fdesl_tasks.registry.entries import Day
from fdesl_tasks.registry.ledger import Ledger, update_ledger
from fdesl_tasks.registry.results import Detection, IngestResult
from fdesl_tasks.registry.versions import day_of, is_swept, is_whole
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream


@dataclass(frozen=True)
class Damage:
    """Each list is in order. What a prune has taken is no damage."""

    versions: list[str]
    labels: list[date]
    records: list[date]
    """The days that lack what their runs wrote of them, such as their profile or their known features."""
    rows: list[date]
    scores: list[date]
    first: date | None
    """The earliest night that made any of it. None if there is no damage."""

    @property
    def days(self) -> list[date]:
        return sorted({*self.records, *self.rows, *self.scores})

    @property
    def needs_rebuild(self) -> bool:
        """Later days do not change when a day's rows and scores are made again."""
        return bool(self.versions or self.labels or self.records)

    def describe(self, stream: Stream) -> str:
        lost: dict[str, Sequence[object]] = {
            "the files of": self.versions,
            "the labels of": self.labels,
            "the records of": self.records,
            "the rows of": self.rows,
            "the scores of": self.scores,
        }
        listed = "; ".join(
            f"{what} {abbreviate(list(map(str, each)))}" for what, each in lost.items() if each
        )
        if self.needs_rebuild or not all(Listing.of(stream.input, day).files for day in self.days):
            command = f"fdesl rebuild {stream.name} --from {self.first}"
        else:
            command = f"fdesl run {stream.name} --from {self.days[0]} --to {self.days[-1]} --force"
        return (
            f"Missing or damaged in {stream.store.url()}: {listed}. Restore them from a backup, or run "
            f"`{command}` to make them again from the landed files."
        )


def find_damage(stream: Stream, ledger: Ledger) -> Damage:
    """From one listing, which must be younger than the ledger, and from the files of the live model."""
    store, accepted = stream.store, sorted(ledger.accepted())
    present = {entry.key for entry in store.list()}
    versions = [version for version in _versions_in_use(ledger, present) if not _has_files(version, present)]
    if ledger.live and not is_whole(store, ledger, ledger.live):
        versions.append(ledger.live)
    labels = [
        day
        for day, found in ledger.labels.items()
        if found.copy_id and not {(copy := keys.LabelCopy(day, found.copy_id)).table, copy.files} <= present
    ]
    records, rows, scores = (
        [day for day in accepted if not present.issuperset(files(stream, day, ledger.days[day]))]
        for files in (_records, _rows, _scores)
    )
    nights = [*map(day_of, versions), *(ledger.labels[day].counts_from for day in labels)]
    first = min([*nights, *records, *rows, *scores], default=None)
    last = max(ledger.days, default=date.max)
    return Damage(sorted(set(versions)), labels, records, rows, scores, first and min(first, last))


def _versions_in_use(ledger: Ledger, present: set[str]) -> Iterator[str]:
    """Those of the stored days. A day that was pruned and brought back may name one with only a card left."""
    owners = {keys.owner_of(key) for key in present if not key.endswith("/card.json")}
    for day, found in ledger.stored().items():
        scores = ledger.days[day].scores
        for version in (found.attempt and found.attempt.version, scores and scores.version):
            if version and not is_swept(ledger, version):
                files = keys.ModelFiles(version)
                if files.folder in owners or files.card not in present:
                    yield version


def _has_files(version: str, present: set[str]) -> bool:
    return {keys.ModelFiles(version).card, keys.ModelFiles(version).onnx} <= present


def _records(stream: Stream, day: date, entry: Day) -> Iterator[str]:
    """A day that was written off keeps only its scores."""
    if (accepted := entry.accepted) and accepted.rows.source:
        made = keys.Run(day, accepted.rows.run)
        yield from (made.profile, made.vocabulary, made.folder + IngestResult.file)
        runs = filter(None, (accepted.run, accepted.state_run))
        yield from (keys.Run(day, run).folder + Detection.file for run in runs)


def _rows(stream: Stream, day: date, entry: Day) -> Iterator[str]:
    if entry.accepted and not entry.pruned:
        rows = entry.accepted.rows
        yield from (part_key(keys.ROWS, day, rows.run, number) for number in range(rows.parts))
        if rows.sparse:
            yield from (
                keys.day_folder(keys.ROWS, day) + keys.sparse_part(rows.run, n) for n in range(rows.parts)
            )
        if stream.kind.history_days:
            yield keys.Run(day, rows.run).observations


def _scores(stream: Stream, day: date, entry: Day) -> Iterator[str]:
    if (scores := entry.scores) and not scores.pruned:
        yield from (part_key(keys.SCORES, day, scores.run, number) for number in range(scores.rows.parts))
        if scores.has_stays:
            yield keys.stays_table(day, scores.run)


def written_off(ledger: Ledger, damage: Damage) -> Ledger:
    """The ledger without the lost labels, and with lost rows and scores counted as pruned."""
    days = dict(ledger.days)
    for day in damage.days:
        entry = days[day].replace(pruned=days[day].pruned or day in damage.rows or day in damage.records)
        if entry.scores and day in damage.scores:
            entry = entry.replace(scores=entry.scores.replace(pruned=True))
        if entry.accepted and day in damage.records:  # no rerun or later day must look for them
            rows = entry.accepted.rows.replace(source="")
            entry = entry.replace(accepted=entry.accepted.replace(rows=rows, state_run=None))
        days[day] = entry
    labels = {day: found for day, found in ledger.labels.items() if day not in damage.labels}
    for first, last in (ledger.labels[day].covers for day in damage.labels):
        days |= {day: days[day].replace(grade=None) for day in ledger.stored() if first <= day <= last}
    return ledger.replace(days=days, labels=labels)


def reopen_day(stream: Stream, damage: Damage, seen: Ledger, day: date) -> None:
    """So that a run of the day makes its lost rows and scores again. `damage` was found with `seen`."""

    def change(ledger: Ledger) -> Ledger:
        if (entry := ledger.days.get(day)) != seen.days[day]:
            return ledger
        scores = None if day in damage.scores else entry.scores
        return ledger.with_day(day, entry.replace(pruned=entry.pruned or day in damage.rows, scores=scores))

    update_ledger(stream.store, change)
