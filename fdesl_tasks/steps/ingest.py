"""From a day's landed files to its stored rows."""

import logging
from datetime import date, timedelta

import polars as pl

from fdesl_tasks.errors import InputError
from fdesl_tasks.features.tables import profile
from fdesl_tasks.registry.days import StoredProfile, write_rows
from fdesl_tasks.registry.ledger import Counts, Ledger
from fdesl_tasks.steps.notes import Batch, Vocabulary
from fdesl_tasks.steps.shares import Delivery, delivery
from fdesl_tasks.steps.verdicts import record_no_data, reject
from fdesl_tasks.steps.wait import check_ready
from fdesl_tasks.storage import Store, keys, records
from fdesl_tasks.storage.tables import read_table, write_table
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)


def ingest(stream: Stream, day: date, *, force: bool = False) -> keys.Run | None:
    """Starts a run of the day, or records `no_data` and returns None."""
    arrival = check_ready(stream, day, force=force)
    if not arrival.listing.files:
        record_no_data(stream, day)
        return None
    run, own = keys.Run(day, keys.new_id()), arrival.ledger.accepted().get(day)
    with delivery(stream, day, arrival.listing) as files:
        batch = Batch(
            seen=files.seen,
            sources=files.sources,
            missing=arrival.missing,
            forced=force,
            replaces=own.run if own else None,
        )
        try:
            batch = _with_rows(stream, arrival.ledger, run, batch, files)
        except InputError as error:
            reject(stream, run, batch.replace(counts=Counts(files=len(files.sources))), (str(error),))
    records.save(stream.store, run.batch, batch)
    log.info("Read %s: %s", day, batch.counts)
    return run


def _with_rows(stream: Stream, ledger: Ledger, run: keys.Run, batch: Batch, files: Delivery) -> Batch:
    store, settings = stream.store, stream.settings
    source = records.fingerprint([files.seen.content, settings.reading])
    entry = ledger.days.get(run.day)
    if entry and entry.accepted and entry.accepted.rows.source == source and not entry.pruned:
        made = records.load(store, keys.Run(run.day, entry.accepted.rows.run).batch, Batch)
        return batch.replace(rows=entry.accepted.rows, counts=made.counts, warnings=made.warnings)

    first = run.day - timedelta(days=stream.kind.history_days)
    history, vocabulary = (
        stored_observations(store, ledger, first, run.day),
        vocabulary_before(store, ledger, run.day),
    )
    read, stretches = files.read(), []
    for observations in stream.kind.observations(read, run.day):
        stretches.append(stream.kind.build_rows(observations, run.day, history, vocabulary))
        if first < run.day:
            write_table(store, run.observations, observations)
    table, account = pl.concat([rows.table for rows in stretches], how="diagonal"), read.summary()
    if account.quarantined:
        write_table(store, run.quarantine, account.quarantine)
    records.save(store, run.vocabulary, Vocabulary(entries=stretches[-1].vocabulary))
    records.save(store, run.profile, StoredProfile(**dict(profile(table))))
    counts = Counts(
        files=len(files.sources),
        read=account.read,
        accepted=account.accepted,
        quarantined=account.quarantined,
        duplicates=account.duplicates,
        rows=table.height,
    )
    rows = write_rows(store, run, table, source, settings.split.score_cells)
    return batch.replace(rows=rows, counts=counts, warnings=account.warnings)


def stored_observations(store: Store, ledger: Ledger, first: date, before: date) -> list[pl.DataFrame]:
    """The observations of the accepted days from `first` on, in order, for kinds that look back."""
    days = {
        day: entry
        for day, entry in ledger.accepted(before).items()
        if day >= first and not ledger.days[day].pruned
    }
    return [read_table(store, keys.Run(day, days[day].rows.run).observations) for day in sorted(days)]


def vocabulary_before(store: Store, ledger: Ledger, day: date) -> dict[str, object]:
    for earlier, entry in ledger.accepted(day).items():
        if entry.state_run:
            return records.load(store, keys.Run(earlier, entry.rows.run).vocabulary, Vocabulary).entries
    return {}
