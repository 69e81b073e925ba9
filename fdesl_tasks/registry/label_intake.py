"""Reads labels, from files or by a kind's rule, and keeps a copy of each day's in the store."""

import logging
from collections.abc import Sequence
from datetime import date, timedelta

import polars as pl

from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.landing import Fetched, Fingerprints, Listing, SourceFile, fetch
from fdesl_tasks.registry.days import read_observations, read_rows
from fdesl_tasks.registry.ledger import LabelSet, Ledger
from fdesl_tasks.storage import keys, records
from fdesl_tasks.storage.tables import write_table
from fdesl_tasks.stream import Stream
from fdesl_tasks.validation.quarantine import too_many_bad_lines

log = logging.getLogger(__name__)


class LabelFile(SourceFile):
    counts_from: date


class LabelFiles(records.Record):
    files: tuple[LabelFile, ...]


def is_unchanged(stream: Stream, listing: Listing, known: LabelSet) -> bool:
    """Whether a day's label files, and the settings that read them, are as they were."""
    return (known.seen.listing, known.reading) == (listing.stamp, stream.label_reading)


def read_label_files(
    stream: Stream, run: keys.Run, day: date, listing: Listing, known: LabelSet | None
) -> LabelSet:
    """Files that cannot be used give a set with a `problem`, in which an earlier good copy stands."""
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


def derive_labels(stream: Stream, run: keys.Run, ledger: Ledger, delay_days: int) -> dict[date, LabelSet]:
    """Labels the days that are old enough by the kind's own rule, as reviews are by their helpfulness."""
    store, delay, derived = stream.store, timedelta(days=delay_days), {}
    for day, entry in ledger.stored(run.day).items():
        if day not in ledger.labels and day + delay <= run.day:
            first = day - timedelta(days=stream.kind.history_days)
            ids = read_rows(store, day, entry.rows, ["id"])["id"]
            table = stream.kind.derive_labels(read_observations(store, ledger, first, day + delay), ids)
            seen = Fingerprints(listing="derived", content=entry.rows.source)
            derived[day] = _keep(stream, run, keys.LabelCopy(day, run.id), table, seen)
    return derived


def _parse(stream: Stream, copy: keys.LabelCopy, fetched: Fetched) -> pl.DataFrame:
    labels = stream.kind.read_labels(fetched.files, copy.day)
    for warning in labels.warnings:
        log.warning("Labels of %s: %s", copy.day, warning)
    if bad := labels.quarantine.height:
        write_table(stream.store, copy.quarantine, labels.quarantine)
        limit = stream.settings.validation.max_quarantined_share
        if bad > limit * labels.read:
            raise InputError(too_many_bad_lines(labels.quarantine, labels.read, limit))
        log.warning("%d label lines of %s are in %s", bad, copy.day, stream.store.url(copy.quarantine))
    return labels.table


def _keep(
    stream: Stream,
    run: keys.Run,
    copy: keys.LabelCopy,
    table: pl.DataFrame,
    seen: Fingerprints,
    files: Sequence[LabelFile] = (),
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
