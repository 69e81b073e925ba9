"""Reads labels, from files or by a kind's rule, and keeps a copy of each day's in the store."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

import polars as pl

from fdesl_tasks.common.text import counted, printable, sentence
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.completeness import FIRST_DAY
from fdesl_tasks.ingest.landing import (
    Fetched,
    Fingerprints,
    Landing,
    Listing,
    SourceFile,
    fetch,
    files_named,
    list_days,
)
from fdesl_tasks.ingest.quarantine import too_many_bad_lines
from fdesl_tasks.ingest.source import quoted
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.labels.files import LabelReading, read_labels
from fdesl_tasks.labels.matching import (
    check_labels,
    check_not_features,
    covered_days,
    fitted,
    known_classes,
    rows_stamp,
    times_fit_rows,
)
from fdesl_tasks.labels.numbers import spelled_unit
from fdesl_tasks.labels.rows import renamed_classes
from fdesl_tasks.labels.targets import check_still_classes
from fdesl_tasks.model.target import TargetName
from fdesl_tasks.registry.changed_files import has_only_lost
from fdesl_tasks.registry.days import contents, read_ids, read_observations
from fdesl_tasks.registry.entries import DELETED, DERIVED, EXPIRED, LabelCheck, LabelSet, Withdrawal
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.versions import Card, find_card, read_card
from fdesl_tasks.rows.files import read_table, write_table
from fdesl_tasks.storage import keys, records
from fdesl_tasks.stream import Stream

_NO_PROBLEM = {"problem": None, "problem_since": None, "faulty": ()}
_MOST_WARNINGS = 10


class LabelFile(SourceFile):
    counts_from: date


class LabelFiles(records.Record):
    files: tuple[LabelFile, ...]


def is_unchanged(stream: Stream, listing: Listing, known: LabelSet) -> bool:
    """Whether a day's label files, and the settings that read them, are as they were."""
    return (known.seen.listing, known.reading) == (listing.stamp, stream.label_reading)


def _has_other_rows(ledger: Ledger, known: LabelSet) -> bool:
    """Whether the days that the labels cover have rows which they were never held against."""
    first, last = known.covers
    stamp = known.check.rows if known.check else None
    return stamp != rows_stamp(ledger, known.covers) and any(first <= day <= last for day in ledger.stored())


def take_in_files(stream: Stream, landing: Landing, run: keys.Run, ledger: Ledger) -> dict[date, LabelSet]:
    """The label sets of the days whose files or rows have landed, changed or gone since the last reading."""
    first, taken = max(ledger.first_day or run.day, FIRST_DAY), dict[date, LabelSet]()
    landed = {day: listing for day, listing in list_days(landing, first, run.day).items() if listing.files}
    landed = {day: files for day, files in landed.items() if not _is_expiring(stream, ledger, day, files)}
    for day, listing in landed.items():
        known = ledger.labels.get(day)
        if not (known and is_unchanged(stream, listing, known)) or _has_other_rows(ledger, known):
            so_far = ledger.replace(labels=ledger.labels | taken)
            taken[day] = read_label_files(stream, run, day, listing, so_far)
    for day, known in ledger.labels.items():
        if (
            first <= day < run.day
            and day not in landed
            and known.seen.listing not in {DERIVED, EXPIRED, DELETED}
        ):
            taken[day] = _without_files(stream, run, ledger, day, known)
    return taken


def _is_expiring(stream: Stream, ledger: Ledger, day: date, listing: Listing) -> bool:
    """A lifecycle rule that has taken a day's input takes its label files one by one, as they landed."""
    known = ledger.labels.get(day)
    if not (known and known.copy_id) or known.seen.listing == listing.stamp or day not in ledger.accepted():
        return False
    read = records.load(stream.store, keys.LabelCopy(day, known.copy_id).files, LabelFiles).files
    return has_only_lost(listing, read) and not Listing.of(stream.input, day).files


def _without_files(stream: Stream, run: keys.Run, ledger: Ledger, day: date, known: LabelSet) -> LabelSet:
    """Labels that went with their day's input have expired, and their copy stands. Others are withdrawn."""
    known, entry = known.replace(**_NO_PROBLEM, check=None), ledger.days.get(day)
    if entry and entry.accepted and not Listing.of(stream.input, day).files:
        return known.replace(seen=known.seen.replace(listing=EXPIRED))
    gone = known.replace(seen=Fingerprints(listing=DELETED, content=""), copy_id=None, counts_from=run.day)
    if known.copy_id is None:
        return gone
    first, last = known.covers
    learnt = ledger.live and any(
        first <= d <= last for d in read_card(stream.store, ledger.live).labelled_days
    )
    return gone.replace(
        withdrawn=Withdrawal(copy_id=known.copy_id, learnt_by=ledger.live if learnt else None)
    )


def describe_withdrawal(stream: Stream, day: date, withdrawn: Withdrawal) -> str:
    copy = stream.store.url(keys.LabelCopy(day, withdrawn.copy_id).table)
    return (
        f"The label files of {day} were deleted, so their labels no longer count. If that was a mistake, "
        f"put them back, or put {copy} in their place."
    )


def describe_intake(stream: Stream, taken: Mapping[date, LabelSet]) -> tuple[str, ...]:
    """The warnings of the night that took these labels in."""
    gone = [describe_withdrawal(stream, day, each.withdrawn) for day, each in taken.items() if each.withdrawn]
    found = [warning for each in reversed([*taken.values()]) if each.check for warning in each.check.warnings]
    if more := found[_MOST_WARNINGS:]:
        found[_MOST_WARNINGS:] = [f"The label files have {counted(len(more), 'more warning')}."]
    return (*gone, *found)


def read_label_files(stream: Stream, run: keys.Run, day: date, listing: Listing, ledger: Ledger) -> LabelSet:
    """Files that cannot be used give a set with a `problem`, in which an earlier good copy stands."""
    copy, known = keys.LabelCopy(day, run.id), ledger.labels.get(day)
    with fetch(listing) as fetched:
        reading = fetched.seen.content, stream.label_reading
        same = known if known and (known.seen.content, known.reading) == reading else None
        if same and not _has_other_rows(ledger, same):
            return same.replace(seen=fetched.seen)
        try:
            labels, warnings = _parse(stream, ledger, copy, fetched)
            table = fitted(stream, ledger, day, labels.table)
        except InputError as error:
            known = known or LabelSet(
                seen=fetched.seen, reading="", copy_id=None, counts_from=run.day, covers=(day, day)
            )
            return known.replace(
                seen=fetched.seen,
                reading=stream.label_reading,
                problem=f"The labels in {listing.landing.location.show(day)} cannot be used. {error}",
                problem_since=(same and same.problem_since) or run.day,
                faulty=files_named(fetched.sources, str(error)),
                check=LabelCheck(night=run.day, rows=rows_stamp(ledger, known.covers)),
            )

    check = check_labels(stream, ledger, day, table, run.day)
    check = check.replace(warnings=(*check.warnings, *warnings))
    since, renamed = {}, {}
    if known and known.copy_id:
        earlier = keys.LabelCopy(day, known.copy_id)
        kept = read_table(stream.store, earlier.table)
        if same and same.unit == labels.unit and kept.equals(table):
            is_news = same.check and same.check.unused not in ((), check.unused)  # they have found their rows
            counts_from = run.day if is_news else same.counts_from
            return same.replace(**_NO_PROBLEM, seen=fetched.seen, check=check, counts_from=counts_from)
        before = records.load(stream.store, earlier.files, LabelFiles)
        if known.unit is None and labels.unit is None:
            renamed = renamed_classes(kept, table, known.renamed)
        since = {(file.url, file.sha256): file.counts_from for file in before.files}
    files = [
        LabelFile(**dict(file), counts_from=since.get((file.url, file.sha256), run.day))
        for file in fetched.sources
    ]
    return _keep(stream, run, copy, table, fetched.seen, files).replace(
        renamed=renamed, check=check, unit=labels.unit
    )


def derive_labels(stream: Stream, run: keys.Run, ledger: Ledger, delay_days: int) -> dict[date, LabelSet]:
    """Labels the days that are old enough by the kind's own rule, as reviews are by their helpfulness.

    It does so again after a correction or a change of the settings, unless some of the days are pruned.
    """
    store, delay, derived = stream.store, timedelta(days=delay_days), {}
    pruned = [day for day, entry in ledger.days.items() if entry.pruned]
    for day, entry in ledger.stored(run.day).items():
        known, first, end = (
            ledger.labels.get(day),
            day - timedelta(days=stream.kind.history_days),
            day + delay,
        )
        outdated = (
            known
            and known.seen.listing == DERIVED
            and known.reading != stream.label_reading
            and not any(first <= past < end for past in pruned)
        )
        if (known is None or outdated) and end <= run.day:
            ids = read_ids(store, day, entry.rows)
            table = stream.kind.derive_labels(read_observations(store, ledger, first, end), ids)
            seen = Fingerprints(listing=DERIVED, content=records.fingerprint(contents(ledger, first, end)))
            derived[day] = _keep(stream, run, keys.LabelCopy(day, run.id), table, seen)
    return derived


def _settled_target(stream: Stream, ledger: Ledger, live: Card | None, day: date) -> TargetName | None:
    """That of the stream's models, else of its settings. Once labels were a number, later ones are too."""
    if live:
        return "class" if live.classes else "number"
    return stream.settings.target or (
        None if ledger.unit_until(day - timedelta(days=1)) is None else "number"
    )


def _read(
    stream: Stream, ledger: Ledger, day: date, fetched: Fetched, target: TargetName | None
) -> LabelReading:
    """A column of an unknown name is the labels' time if its times are those of their rows."""
    labels = read_labels(stream.kind, fetched.files, day, target, known_classes(stream, ledger, day))
    for name in labels.other_times:
        columns = stream.settings.label_columns.model_copy(update={"time": name})
        kind = kind_of(stream.settings.model_copy(update={"label_columns": columns}))
        with suppress(InputError):
            timed = read_labels(kind, fetched.files, day, "class" if labels.unit is None else "number")
            if times_fit_rows(stream, ledger, day, fitted(stream, ledger, day, timed.table)):
                taken = f"{quoted(name)} holds the rows' times, and is taken for `label_columns.time`"
                return replace(timed, warnings=(printable(taken), *timed.warnings))
    return labels


def _parse(
    stream: Stream, ledger: Ledger, copy: keys.LabelCopy, fetched: Fetched
) -> tuple[LabelReading, list[str]]:
    """The labels, and what to warn of."""
    live, wanted = find_card(stream.store, ledger.live) if ledger.live else None, stream.settings.target
    target, unit = (
        _settled_target(stream, ledger, live, copy.day),
        ledger.unit_until(copy.day - timedelta(days=1)),
    )
    labels = _read(stream, ledger, copy.day, fetched, target)
    if live and live.classes and wanted != "class":
        check_still_classes(labels.table["label"], live.classes, stream.name)
    if unit and labels.unit and spelled_unit(unit) != spelled_unit(labels.unit):
        raise InputError(
            f"They are in {labels.unit}, and earlier labels are in {unit}. Convert them to one unit."
        )
    check_not_features(stream, ledger, copy.day, labels.class_columns)
    warnings = list(labels.warnings)
    if wanted and wanted != target:
        warnings.append(f"`target` counts only after `fdesl rebuild {stream.name}`, as the stream has models")
    if bad := labels.quarantine.height:
        write_table(stream.store, copy.quarantine, labels.quarantine)
        limit = stream.settings.validation.max_quarantined_share
        if bad > limit * labels.read:
            raise InputError(too_many_bad_lines(labels.quarantine, labels.read, limit))
        file, line, reason, _ = labels.quarantine.row(0)
        warnings.insert(
            0, printable(f"{counted(bad, 'line')} set aside, first {file}, line {line}: {reason}")
        )
    return labels, [sentence(f"Labels of {copy.day}: {warning}") for warning in warnings]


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
    return LabelSet(
        seen=seen,
        reading=stream.label_reading,
        copy_id=copy.id,
        counts_from=run.day,
        covers=covered_days(stream, copy.day, table),
    )
