"""Reads and writes what is stored for a day: its rows, their profile, and its scores."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import Any

import polars as pl

from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.profiling import profile
from fdesl_tasks.ingest.landing import Fingerprints
from fdesl_tasks.registry.ledger import Ledger, Scores, StoredRows
from fdesl_tasks.storage import Store, keys, records
from fdesl_tasks.storage.tables import read_table, write_table
from fdesl_tasks.stream import Stream
from fdesl_tasks.tables import KEY


class StoredProfile(records.Record, Profile):
    pass


class Vocabulary(records.Record):
    """What a kind carries from one day's rows to the next."""

    entries: dict[str, Any]


def part_key(area: str, day: date, run_id: str, number: int) -> str:
    return keys.day_folder(area, day) + keys.part(run_id, number)


def source_names(stream: Stream, ledger: Ledger, day: date, files: Fingerprints) -> tuple[str, ...]:
    """The fingerprints that rows made from these files may bear, with that for new rows first.

    Where rows look back, it covers the files of their window. Rows that were stored without that are
    as good, until a correction marks them.
    """
    own = [files.content, stream.settings.reading]
    if not stream.kind.history_days:
        return (records.fingerprint(own),)
    window = contents(ledger, day - timedelta(days=stream.kind.history_days), day)
    whole = records.fingerprint([*own, window] if window else own)
    return (
        (whole,) if day in ledger.days and ledger.days[day].outdated_by else (whole, records.fingerprint(own))
    )


def contents(ledger: Ledger, first: date, before: date) -> list[str]:
    """The fingerprints of the files behind the accepted days from `first` on."""
    return [
        seen.content for day in ledger.accepted(before) if day >= first and (seen := ledger.days[day].seen)
    ]


def write_rows(
    store: Store, run: keys.Run, table: pl.DataFrame, source: str, cells_per_part: int
) -> StoredRows:
    parts = list(table.iter_slices(max(cells_per_part // table.width, 1))) or [table]
    for number, part in enumerate(parts):
        write_table(store, part_key(keys.ROWS, run.day, run.id, number), part)
    records.save(store, run.profile, StoredProfile(**dict(profile(table))))
    return StoredRows(run=run.id, parts=len(parts), count=table.height, source=source)


def _parts(
    store: Store, area: str, day: date, run_id: str, parts: int, columns: Sequence[str] | None
) -> Iterator[pl.DataFrame]:
    return (read_table(store, part_key(area, day, run_id, number), columns) for number in range(parts))


def read_rows(
    store: Store, day: date, rows: StoredRows, columns: Sequence[str] | None = None
) -> pl.DataFrame:
    return pl.concat(_parts(store, keys.ROWS, day, rows.run, rows.parts, columns))


def sample_rows(
    store: Store, day: date, rows: StoredRows, most: int, only: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Up to about `most` of a day's rows, in time order: of all, or of those joined to `only`."""
    share = most / max(rows.count if only is None else only.height, 1)
    parts = []
    for part in _parts(store, keys.ROWS, day, rows.run, rows.parts, None):
        kept = part if only is None else part.join(only, on=KEY, maintain_order="left")
        parts.append(kept.sample(fraction=share, seed=0).sort("time", "id") if share < 1 else kept)
    return pl.concat(parts)


def read_scores(
    store: Store, day: date, scores: Scores, columns: Sequence[str] | None = None
) -> pl.DataFrame:
    return pl.concat(_parts(store, keys.SCORES, day, scores.run, scores.rows.parts, columns))


def read_profile(store: Store, day: date, rows: StoredRows) -> Profile:
    stored = records.load(store, keys.Run(day, rows.run).profile, StoredProfile)
    return Profile.model_construct(rows=stored.rows, features=stored.features)


def read_vocabulary(store: Store, day: date, rows: StoredRows) -> dict[str, Any]:
    return records.load(store, keys.Run(day, rows.run).vocabulary, Vocabulary).entries


def read_observations(store: Store, ledger: Ledger, first: date, before: date) -> list[pl.DataFrame]:
    """The observations of the accepted days from `first` on, in order, for kinds that look back."""
    days = sorted((day, entry.rows.run) for day, entry in ledger.stored(before).items() if day >= first)
    return [read_table(store, keys.Run(day, run).observations) for day, run in days]
