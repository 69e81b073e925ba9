"""Checks a day's rows, and rejects the day if they are unfit."""

from fdesl_tasks.ingest.quarantine import folders_in_utc, too_many_bad_lines
from fdesl_tasks.night.closing import reject
from fdesl_tasks.registry.days import open_rows
from fdesl_tasks.registry.results import IngestResult, ValidationResult
from fdesl_tasks.rows.files import read_table
from fdesl_tasks.storage import keys, records
from fdesl_tasks.stream import Stream
from fdesl_tasks.validation.checks import check_rows
from fdesl_tasks.validation.suites import own_suites


def validate(stream: Stream, run: keys.Run, batch: IngestResult) -> ValidationResult:
    store, suites = stream.store, own_suites(stream.config)
    checked = check_rows(open_rows(store, run.day, batch.rows), suites, stream.name, stream.settings.kind)
    records.save(store, run.validation, checked.stored)

    counts, failures, limit = batch.counts, checked.failures, stream.settings.validation.max_quarantined_share
    if counts.quarantined:
        quarantine = read_table(store, keys.Run(run.day, batch.rows.run).quarantine)
        if counts.quarantined > limit * counts.read:
            failures = (too_many_bad_lines(quarantine, counts.read, limit), *failures)
        if misfiled := folders_in_utc(quarantine, run.day, stream.settings):
            failures = (misfiled, *failures)
    if failures:
        reject(stream, run, batch, failures)
    return ValidationResult(warnings=checked.warnings).save(store, run)
