"""From a day's landed files to its stored rows."""

import logging
from datetime import date, timedelta
from functools import partial

from fdesl_tasks.errors import InputError
from fdesl_tasks.night.closing import reject
from fdesl_tasks.night.partitions import build_rows, join
from fdesl_tasks.night.shards import DayFiles, ScatteredDay, open_day
from fdesl_tasks.night.wait import check_ready
from fdesl_tasks.registry.changed_files import is_expiring
from fdesl_tasks.registry.days import (
    Vocabulary,
    pinned,
    read_observations,
    read_vocabulary,
    source_names,
    write_rows,
)
from fdesl_tasks.registry.entries import Counts
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.results import Delivery, IngestResult
from fdesl_tasks.registry.row_settings import adopt_settings
from fdesl_tasks.registry.transitions import record_no_data
from fdesl_tasks.rows.files import write_table
from fdesl_tasks.storage import keys, records
from fdesl_tasks.stream import Stream

log = logging.getLogger(__name__)


def ingest(stream: Stream, day: date, *, force: bool = False) -> tuple[keys.Run, IngestResult] | None:
    """Starts a run of the day, or records `no_data` and returns None."""
    arrival = check_ready(stream, day, force=force)
    if not arrival.listing.files:
        reason = f"Nothing landed in {stream.input.location.show(day)}."
        if record_no_data(stream.store, day, reason).days[day].accepted:
            log.warning("The files of %s are gone. What was made from them stands.", day)
        return None
    if not force and is_expiring(stream.store, arrival.ledger, day, arrival.listing):
        log.warning(
            "Some files of %s are gone, as are those of the day before. What was made from them stands. "
            "To make the day from the rest, add --force.",
            day,
        )
        return None
    adopt_settings(stream, arrival.ledger)
    run, own = keys.Run(day, keys.new_id()), arrival.ledger.accepted().get(day)
    with open_day(stream, day, arrival.listing) as files:
        delivery = Delivery(
            seen=files.seen,
            sources=files.sources,
            missing=arrival.missing,
            forced=force,
            replaces=own.run if own else None,
            counts=Counts(files=len(files.sources)),
        )
        try:
            batch = _make_rows(stream, arrival.ledger, run, delivery, files)
        except InputError as error:
            reject(stream, run, delivery, (str(error),))
    log.info("Read %s: %s", day, batch.counts)
    return run, batch.save(stream.store, run)


def _make_rows(
    stream: Stream, ledger: Ledger, run: keys.Run, delivery: Delivery, files: DayFiles
) -> IngestResult:
    store, kind, day = stream.store, stream.kind, run.day
    sources = source_names(stream, ledger, day, files.seen)
    if (own := ledger.stored().get(day)) and own.rows.source in sources:
        made = IngestResult.load(store, keys.Run(day, own.rows.run))
        return IngestResult(
            **dict(delivery.replace(counts=made.counts, warnings=made.warnings)), rows=own.rows
        )

    history = read_observations(store, ledger, day - timedelta(days=kind.history_days), day)
    earlier = ((past, entry.rows) for past, entry in ledger.accepted(day).items() if entry.state_run)
    vocabulary = next((read_vocabulary(store, *found) for found in earlier), {}) | pinned(store, kind)
    keep = partial(write_table, store, run.observations) if kind.history_days else None
    build = partial(build_rows, kind, day, history, vocabulary, keep=keep)
    read = files.read()
    built = join(read, build) if isinstance(read, ScatteredDay) else build(read)
    account = built.account
    if len(built.quarantine):
        write_table(store, run.quarantine, built.quarantine)
    records.save(store, run.vocabulary, Vocabulary(entries=account.vocabulary))
    counts = delivery.counts.replace(
        read=account.read,
        accepted=account.accepted,
        quarantined=len(built.quarantine),
        duplicates=account.duplicates,
        rows=account.shape.height,
    )
    rows = write_rows(store, run, built.tables, account.shape, sources[0], stream.settings.split.score_cells)
    return IngestResult(**dict(delivery.replace(counts=counts, warnings=account.warnings)), rows=rows)
