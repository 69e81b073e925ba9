"""Checks a day's rows, and rejects the day if they are unfit."""

from pathlib import Path

from fdesl_tasks.registry.days import open_rows
from fdesl_tasks.registry.results import IngestResult, ValidationResult
from fdesl_tasks.steps.reject import reject
from fdesl_tasks.storage import keys, records
from fdesl_tasks.storage.tables import read_table
from fdesl_tasks.stream import Stream
from fdesl_tasks.validation.checks import check_rows
from fdesl_tasks.validation.quarantine import too_many_bad_lines


def validate(stream: Stream, run: keys.Run, batch: IngestResult) -> ValidationResult:
    store, suites = stream.store, Path(stream.config.resolve(stream.config.expectations))
    checked = check_rows(open_rows(store, run.day, batch.rows), suites, stream.name, stream.settings.kind)
    records.save(store, run.validation, checked.stored)

    counts, failures, limit = batch.counts, checked.failures, stream.settings.validation.max_quarantined_share
    if counts.quarantined > limit * counts.read:
        quarantine = read_table(store, keys.Run(run.day, batch.rows.run).quarantine)
        failures = (too_many_bad_lines(quarantine, counts.read, limit), *failures)
    if failures:
        reject(stream, run, batch, failures)
    return ValidationResult(warnings=checked.warnings).save(store, run)
