"""What the page shows of a day beyond its entry in the ledger, gathered into one small file a month.

Digests are only a cache of the runs' records. Each names the records that it came from, so one that a crash
left out, or that a rerun has overtaken, is noticed and made again.
"""

import io
import zlib
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date
from itertools import groupby
from typing import Any

import polars as pl
from pydantic import ConfigDict

from fdesl_tasks.errors import ConflictError, DamagedRecordError
from fdesl_tasks.features.changes import Rates
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.model.quality import Weight
from fdesl_tasks.registry.days import StoredProfile
from fdesl_tasks.registry.entries import Day
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.results import IngestResult
from fdesl_tasks.registry.versions import Metrics
from fdesl_tasks.rows.files import read_table
from fdesl_tasks.storage import Blob, Store, keys
from fdesl_tasks.storage.records import FORMAT_VERSION, Record, find

MOST_FEATURES = 1000
_MOST_REASONS = 10
_MOST_CHARACTERS = 200
_READS_AT_ONCE = 8
_ROUNDS = 5

_FAULT = {"reason": pl.String, "lines": pl.Int64, "file": pl.String, "line": pl.Int64, "value": pl.String}
SCHEMA = pl.Schema(
    {
        "format_version": pl.Int32(),
        "day": pl.Date(),
        "stamp": pl.String(),
        "feature_count": pl.Int32(),
        "features": pl.List(pl.String),
        "rates": pl.List(pl.Float32),
        "quarantine": pl.List(pl.Struct(_FAULT)),
        "card": pl.String(),
    }
)


class ShownCard(Record):
    """A model's card without its long lists."""

    model_config = ConfigDict(extra="ignore")

    version: str
    cause: str
    parent: str | None
    stand_in: str | None
    classes: tuple[str, ...]
    stages: dict[str, tuple[date, ...]]
    seed: int
    device: str
    metrics: Metrics
    training: dict[str, Any]
    reliance: tuple[Weight, ...] = ()
    reliance_before: tuple[Weight, ...] = ()


def shown_card(store: Store, version: str | None) -> ShownCard | None:
    """A card that is lost must not take down the page that would tell of it."""
    with suppress(DamagedRecordError):
        return find(store, keys.ModelFiles(version).card, ShownCard) if version else None
    return None


def stamp(entry: Day) -> str:
    return f"{entry.run}/{entry.accepted.rows.run if entry.accepted else ''}"


def read_digests(store: Store, ledger: Ledger, days: Iterable[date]) -> pl.DataFrame:
    """One row for each of the days that has had a run, in order. It writes nothing."""
    stamps = {day: stamp(ledger.days[day]) for day in days if ledger.days[day].run}
    with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
        months = pool.map(lambda key: _parse(store.get(key)), {keys.digests(day) for day in stamps})
        wanted = pl.DataFrame([list(stamps), list(stamps.values())], SCHEMA.to_frame()["day", "stamp"].schema)
        found = pl.concat([SCHEMA.to_frame(), *months]).join(wanted, on=["day", "stamp"], how="semi")
        missing = stamps.keys() - set(found["day"])
        made = pool.map(lambda day: _digest(store, day, ledger.days[day]), missing)
        return pl.concat([found, *made]).sort("day")


def keep_digests(store: Store, days: Mapping[date, Day]) -> None:
    """Puts the days' digests into their months. If other writers keep coming between, readers make them."""
    for key, month in groupby(sorted(days), keys.digests):
        made = pl.concat(_digest(store, day, days[day]) for day in month)
        for _ in range(_ROUNDS):
            seen, buffer = store.get(key), io.BytesIO()
            pl.concat([_parse(seen).join(made, on="day", how="anti"), made]).write_parquet(buffer)
            with suppress(ConflictError):
                store.swap(key, buffer.getvalue(), seen)
                break


def sample_of(rates: Rates) -> dict[str, float]:
    """At most `MOST_FEATURES` features, whose rates stand for all (priority sampling).

    The draw is a hash of the name, so a feature that is taken on one day is taken on the next.
    """
    if len(rates) <= MOST_FEATURES:
        return dict(rates)
    priority = {name: rate * 2**32 / (zlib.crc32(name.encode()) + 1) for name, rate in rates.items()}
    *taken, first_left = sorted(priority, key=priority.__getitem__, reverse=True)[: MOST_FEATURES + 1]
    return {name: max(rates[name], priority[first_left]) for name in taken}


def _digest(store: Store, day: date, entry: Day) -> pl.DataFrame:
    accepted = entry.accepted
    profile = accepted and find(store, keys.Run(day, accepted.rows.run).profile, StoredProfile)
    card = (
        accepted
        and accepted.attempt
        and find(store, keys.ModelFiles(accepted.attempt.version).card, ShownCard)
    )
    rates = sample_of(profile.rates) if profile else {}
    row = {
        "format_version": FORMAT_VERSION,
        "day": day,
        "stamp": stamp(entry),
        "feature_count": len(profile.features) if profile else 0,
        "features": list(rates),
        "rates": list(rates.values()),
        "quarantine": _faults(store, day, entry) if entry.counts.quarantined else [],
        "card": card.model_dump_json() if card else None,
    }
    return pl.DataFrame([row], SCHEMA)


def _faults(store: Store, day: date, entry: Day) -> list[dict[str, Any]]:
    """The commonest reasons for quarantine, each with its first line."""
    rows = entry.accepted.rows if entry.accepted else None
    if entry.verdict == Verdict.REJECTED and entry.run:
        batch = IngestResult.find(store, keys.Run(day, entry.run))
        rows = batch.rows if batch else None
    if rows is None:
        return []
    return (
        read_table(store, keys.Run(day, rows.run).quarantine)
        .group_by("reason", maintain_order=True)
        .agg(pl.len().alias("lines"), pl.col("file", "line", "value").first())
        .sort("lines", descending=True, maintain_order=True)
        .head(_MOST_REASONS)
        .with_columns(pl.col("value").str.head(_MOST_CHARACTERS))
        .to_dicts()
    )


def _parse(blob: Blob | None) -> pl.DataFrame:
    """A month that is damaged, or of another format, counts as empty."""
    try:
        month = pl.read_parquet(blob.data) if blob else None
    except pl.exceptions.PolarsError:
        month = None
    if month is None or month.schema != SCHEMA:
        return SCHEMA.to_frame()
    return month.filter(format_version=FORMAT_VERSION)
