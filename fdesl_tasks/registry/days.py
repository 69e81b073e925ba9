"""Reads and writes what is stored for a day: its rows, their profile, and its scores."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from functools import cache
from typing import Any

import polars as pl

from fdesl_tasks.common import progress
from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.features.profiling import Profiler
from fdesl_tasks.ingest.landing import Fingerprints
from fdesl_tasks.kinds import Kind, if_pretrained
from fdesl_tasks.registry.entries import Scores, StoredRows
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.rows.files import read_sparse, read_table, write_table
from fdesl_tasks.rows.sparse import KEY
from fdesl_tasks.rows.tables import Rows, Shape, as_dense, as_sparse, coalesced, cut, stack, with_features
from fdesl_tasks.storage import Store, keys, records
from fdesl_tasks.stream import Stream

_BLOCK_CELLS = 4_000_000
"""Parts that hold little, as sparse ones and keys do, are read together up to about this many cells."""
_KEPT_CELLS = 32_000_000
"""A day of up to this many cells is kept in memory between a step's passes over it."""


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
    store: Store, run: keys.Run, tables: Iterable[Rows], shape: Shape, source: str, cells_per_part: int
) -> StoredRows:
    """`tables` are the day's rows in order. How they are divided makes no difference to what is stored."""
    profiler, height = Profiler(shape.features), max(cells_per_part // shape.width, 1)
    in_form = map(as_sparse if shape.is_mostly_empty else lambda rows: rows, tables)
    with progress.task("storing rows", shape.height) as storing:
        for number, rows in enumerate(cut(in_form, height)):
            part = with_features(rows, shape.features)
            write_table(store, part_key(keys.ROWS, run.day, run.id, number), table := as_dense(part))
            if shape.is_mostly_empty:
                write_table(store, _sparse_key(run.day, run.id, number), part)
            profiler.add(part if shape.is_mostly_empty else table)
            storing.done += part.height
    records.save(store, run.profile, StoredProfile(**dict(profiler.profile())))
    return StoredRows(
        run=run.id, parts=number + 1, count=shape.height, source=source, sparse=shape.is_mostly_empty
    )


def _sparse_key(day: date, run_id: str, number: int) -> str:
    return keys.day_folder(keys.ROWS, day) + keys.sparse_part(run_id, number)


def read_part(
    store: Store, day: date, rows: StoredRows, number: int, features: Sequence[str] | None = None
) -> Rows:
    """Given some of its features, it may leave out the others."""
    if rows.sparse:
        return read_sparse(store, _sparse_key(day, rows.run, number))
    columns = None if features is None else [*KEY, *features]
    return read_table(store, part_key(keys.ROWS, day, rows.run, number), columns)


def read_blocks(
    store: Store, day: date, rows: StoredRows, features: Sequence[str] | None = None
) -> Iterator[Rows]:
    parts = (read_part(store, day, rows, number, features) for number in range(rows.parts))
    return coalesced(parts, _BLOCK_CELLS)


def open_rows(store: Store, day: date, rows: StoredRows) -> Blocks:
    """For a step that goes over the day more than once."""
    profile = read_profile(store, day, rows)
    readings = sum(count for count, _, _ in profile.features.values())
    if (2 * readings if rows.sparse else rows.count * len(profile.features)) + 4 * rows.count > _KEPT_CELLS:
        return Blocks(profile, lambda features: read_blocks(store, day, rows, features))
    kept = cache(lambda: list(read_blocks(store, day, rows)))
    return Blocks(profile, lambda _: kept())


def read_ids(store: Store, day: date, rows: StoredRows) -> pl.Series:
    """Each id once, in the order of their first rows."""
    ids = (block.get_column("id").unique(maintain_order=True) for block in read_blocks(store, day, rows, []))
    return pl.concat(ids).unique(maintain_order=True)


def _parts(
    store: Store, area: str, day: date, run_id: str, parts: int, columns: Sequence[str] | None
) -> Iterator[pl.DataFrame]:
    return (read_table(store, part_key(area, day, run_id, number), columns) for number in range(parts))


def read_rows(
    store: Store, day: date, rows: StoredRows, columns: Sequence[str] | None = None
) -> pl.DataFrame:
    """The whole day at once, as a consumer reads it. No step of a night does."""
    return pl.concat(_parts(store, keys.ROWS, day, rows.run, rows.parts, columns))


class Sampler:
    """Takes the same share of each block, and carries what is rounded off on to the next."""

    def __init__(self, most: int, count: int) -> None:
        self._most, self._count, self._seen = most, max(count, most, 1), 0

    def positions(self, height: int) -> pl.Series:
        before, after = (seen * self._most // self._count for seen in (self._seen, self._seen + height))
        self._seen += height
        return pl.int_range(height, eager=True).sample(after - before, seed=0).sort()


def sample_rows(store: Store, day: date, rows: StoredRows, most: int) -> Rows:
    """Up to `most` of a day's rows, in time order."""
    blocks, sampler = read_blocks(store, day, rows), Sampler(most, rows.count)
    if rows.count <= most:
        return stack(list(blocks))
    return stack([block[sampler.positions(block.height).to_numpy()] for block in blocks])


def read_scores(
    store: Store, day: date, scores: Scores, columns: Sequence[str] | None = None
) -> pl.DataFrame:
    return pl.concat(_parts(store, keys.SCORES, day, scores.run, scores.rows.parts, columns))


def read_score_parts(store: Store, day: date, scores: Scores) -> Iterator[pl.DataFrame]:
    return _parts(store, keys.SCORES, day, scores.run, scores.rows.parts, None)


def read_predictions(store: Store, day: date, scores: Scores) -> Iterator[pl.DataFrame]:
    """`id`, `time` and `prediction`, block by block."""
    parts = _parts(store, keys.SCORES, day, scores.run, scores.rows.parts, (*KEY, "prediction"))
    return map(as_dense, coalesced(parts, _BLOCK_CELLS))


def read_profile(store: Store, day: date, rows: StoredRows) -> Profile:
    stored = records.load(store, keys.Run(day, rows.run).profile, StoredProfile)
    return Profile.model_construct(rows=stored.rows, features=stored.features)


def read_vocabulary(store: Store, day: date, rows: StoredRows) -> dict[str, Any]:
    return records.load(store, keys.Run(day, rows.run).vocabulary, Vocabulary).entries


def read_observations(store: Store, ledger: Ledger, first: date, before: date) -> list[pl.DataFrame]:
    """The observations of the accepted days from `first` on, in order, for kinds that look back."""
    days = sorted((day, entry.rows.run) for day, entry in ledger.stored(before).items() if day >= first)
    return [read_table(store, keys.Run(day, run).observations) for day, run in days]


def find_pins(store: Store, kind: Kind) -> dict[str, Any] | None:
    found = records.find(store, _pins_key(kind), Vocabulary)
    return found.entries if found else None


def pinned(store: Store, kind: Kind) -> dict[str, Any]:
    """What holds a pretrained model to the revision that the stream began with.

    It is stored apart from any day, so that a rerun of the first one, or a rebuild, takes the same.
    """
    if not (encoding := if_pretrained(kind)):
        return {}
    if (found := find_pins(store, kind)) is not None:
        return found
    store.create(_pins_key(kind), Vocabulary(entries=encoding.load_pretrained({})).encode())
    return records.load(store, _pins_key(kind), Vocabulary).entries


def _pins_key(kind: Kind) -> str:
    return keys.pins(records.fingerprint(kind.own.model_dump(exclude_defaults=True)))
