"""Takes in the labels that have landed since the last night, for whichever earlier day."""

import logging
from collections import defaultdict
from datetime import date, timedelta

import polars as pl

from fdesl_tasks.errors import InputError
from fdesl_tasks.registry.days import read_rows
from fdesl_tasks.registry.ledger import LabelSet, Ledger, Seen, read_ledger
from fdesl_tasks.steps.ingest import stored_observations
from fdesl_tasks.steps.landing import Fetched, Listing, fetch
from fdesl_tasks.steps.notes import Intake, LabelFile, LabelFiles
from fdesl_tasks.steps.verdicts import too_many_bad_lines
from fdesl_tasks.storage import Entry, keys, records
from fdesl_tasks.storage.tables import write_table
from fdesl_tasks.stream import Landing, Stream

log = logging.getLogger(__name__)


def take_labels(stream: Stream, run: keys.Run) -> None:
    """A rerun takes in nothing: it works from what was known the first time."""
    ledger = read_ledger(stream.store)
    taken: dict[date, LabelSet] = {}
    if not ledger.is_old(run.day) and run.day not in ledger.accepted():
        if stream.labels:
            for day, listing in _listings(stream.labels, ledger.first_day or run.day, run.day).items():
                known = ledger.labels.get(day)
                if listing.files and not (known and is_unchanged(stream, listing, known)):
                    taken[day] = _read(stream, run, day, listing, known)
        elif stream.kind.label_delay_days is not None:
            taken = _derive(stream, run, ledger)
    records.save(stream.store, run.intake, Intake(labels=taken))
    log.info("Labels were taken in for: %s", ", ".join(map(str, taken)) or "no day")


def is_unchanged(stream: Stream, listing: Listing, known: LabelSet) -> bool:
    """Whether a day's label files, and the settings that read them, are as they were."""
    return (known.seen.listing, known.reading) == (listing.stamp, stream.label_reading)


def _listings(landing: Landing, first: date, before: date) -> dict[date, Listing]:
    """One listing serves all days, so a night costs no more requests as the stream grows older."""
    days = (first + timedelta(days=step) for step in range((before - first).days))
    owners = {landing.location.prefix(day): day for day in days}
    lengths = {len(prefix) for prefix in owners}
    found: dict[date, list[Entry]] = defaultdict(list)
    for entry in landing.store.list(landing.location.pattern.partition("{")[0]) if owners else ():
        for length in lengths:
            if day := owners.get(entry.key[:length]):
                found[day].append(entry)
                break
    return {day: Listing.of(landing, day, entries) for day, entries in sorted(found.items())}


def _read(stream: Stream, run: keys.Run, day: date, listing: Listing, known: LabelSet | None) -> LabelSet:
    copy = keys.LabelCopy(day, run.id)
    with fetch(listing) as fetched:
        if known and (known.seen.content, known.reading) == (fetched.seen.content, stream.label_reading):
            return known.replace(seen=fetched.seen)
        try:
            table = _parse(stream, copy, fetched)
        except InputError as error:
            blank = LabelSet(
                seen=fetched.seen, reading="", copy_id=None, counts_from=run.day, covers=(day, day)
            )
            problem = f"The labels in {listing.landing.location.show(day)} cannot be used. {error}"
            return (known or blank).replace(
                seen=fetched.seen, reading=stream.label_reading, problem=problem, problem_since=run.day
            )

    since = {}
    if known and known.copy_id:
        before = records.load(stream.store, keys.LabelCopy(day, known.copy_id).files, LabelFiles)
        since = {(file.url, file.sha256): file.counts_from for file in before.files}
    files = [
        LabelFile(**dict(file), counts_from=since.get((file.url, file.sha256), run.day))
        for file in fetched.sources
    ]
    return _keep(stream, run, copy, table, fetched.seen, files)


def _parse(stream: Stream, copy: keys.LabelCopy, fetched: Fetched) -> pl.DataFrame:
    labels = stream.kind.read_labels(fetched.files, copy.day)
    for warning in labels.warnings:
        log.warning("Labels of %s: %s", copy.day, warning)
    if bad := labels.quarantine.height:
        write_table(stream.store, copy.quarantine, labels.quarantine)
        read, limit = labels.read, stream.settings.validation.max_quarantined_share
        if bad > limit * read:
            raise InputError(too_many_bad_lines(labels.quarantine, read, limit))
        log.warning("%d label lines of %s are in %s", bad, copy.day, stream.store.url(copy.quarantine))
    return labels.table


def _keep(
    stream: Stream,
    run: keys.Run,
    copy: keys.LabelCopy,
    table: pl.DataFrame,
    seen: Seen,
    files: list[LabelFile],
) -> LabelSet:
    write_table(stream.store, copy.table, table)
    records.save(stream.store, copy.files, LabelFiles(files=tuple(files)))
    intervals = table.drop_nulls(["start", "end"])
    local = pl.concat([intervals["start"], intervals["end"]]).dt.convert_time_zone(stream.settings.timezone)
    days = [copy.day, *local.dt.date().unique()]
    return LabelSet(
        seen=seen,
        reading=stream.label_reading,
        copy_id=copy.id,
        counts_from=run.day,
        covers=(min(days), max(days)),
    )


def _derive(stream: Stream, run: keys.Run, ledger: Ledger) -> dict[date, LabelSet]:
    """Reviews without label files are labelled by their helpfulness, once it has had time to gather."""
    kind, taken = stream.kind, {}
    delay = timedelta(days=kind.label_delay_days or 1)
    for day, entry in ledger.accepted(run.day).items():
        if day in ledger.labels or day + delay > run.day or ledger.days[day].pruned:
            continue
        first = day - timedelta(days=kind.history_days)
        observations = stored_observations(stream.store, ledger, first, day + delay)
        table = kind.derive_labels(observations, read_rows(stream.store, day, entry.rows, ["id"])["id"])
        seen = Seen(listing="derived", content=entry.rows.source)
        taken[day] = _keep(stream, run, keys.LabelCopy(day, run.id), table, seen, [])
    return taken
