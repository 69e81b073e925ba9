"""Divides a day's records by id, so that each partition can be made into rows without the others."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.rows.files import read_table, write_table
from fdesl_tasks.storage import Store

HELD_BYTES = 320_000_000
"""The most records, by `weight`, that are made into rows at once. Ten million RFID reads are that much."""
_OBSERVATION_BYTES = 32
_HASH = ""
"""The column of hashes in a stored piece. No role has this name."""
_HOUR = 3600 * 10**6
_GOLDEN_RATIO = np.uint32(0x9E3779B1)

Hashing = Callable[[pl.DataFrame], NDArray[np.uint32]]


def weight(records: pl.DataFrame) -> int:
    """The bytes of some records or, if they are more, of the observations that their numbers will become."""
    numbers = sum(len(column) - column.null_count() for column in records if column.dtype.is_float())
    return max(int(records.estimated_size()), _OBSERVATION_BYTES * numbers)


def hash_ids(ids: pl.Series, times: pl.Series | None = None) -> NDArray[np.uint32]:
    """The same on every machine and in every release, which polars does not promise of its own hashes.

    With `times`, each hour of an id has its own hash, so that even a day with one id can be divided.
    """
    coded = ids.cast(pl.Categorical)
    distinct = coded.unique()
    codes = distinct.to_physical().to_numpy()
    table = np.zeros(codes.max(initial=0) + 1, np.uint32)
    table[codes] = [zlib.crc32(name) for name in distinct.cast(pl.String).cast(pl.Binary).to_list()]
    hashes = table[coded.to_physical().to_numpy()]
    if times is not None:
        hashes += (times.to_physical() // _HOUR).to_numpy().astype(np.uint32)
    return np.asarray((hashes * _GOLDEN_RATIO) >> 8)


class Piece(Frozen):
    """Some stored records, all of one bucket."""

    key: str
    bucket: int
    weight: int


class Scatter:
    """Stores records by their hashes, in so many buckets, below `prefix`."""

    def __init__(self, store: Store, prefix: str, buckets: int, hashing: Hashing | None) -> None:
        self._store, self._prefix, self._buckets, self._hashing = store, prefix, buckets, hashing
        self._waiting: list[pl.DataFrame] = []
        self._waiting_bytes = self._seen_bytes = 0
        self.pieces: list[Piece] = []
        self.count = 0
        """Of the records that it has taken."""

    def is_due(self, records: pl.DataFrame) -> bool:
        """Asked of each chunk in turn. A day of one bucket stays in memory for as long as it fits."""
        self._seen_bytes += weight(records)
        return self._buckets > 1 or self._seen_bytes > HELD_BYTES

    def add(self, records: pl.DataFrame) -> None:
        self.count += len(records)
        self._waiting.append(records)
        self._waiting_bytes += weight(records)
        if self._waiting_bytes > HELD_BYTES // 3:
            self.flush()

    def flush(self) -> None:
        waiting, self._waiting, self._waiting_bytes = [each for each in self._waiting if len(each)], [], 0
        if not waiting:
            return
        records = pl.concat(waiting, how="diagonal", rechunk=False)
        hashes = self._hashing(records) if self._hashing else np.zeros(len(records), np.uint32)
        records = records.with_columns(pl.Series(_HASH, hashes)).rechunk()
        del waiting
        buckets = (hashes % self._buckets).astype(np.uint16)
        order, ends = np.argsort(buckets, kind="stable"), np.cumsum(np.bincount(buckets))
        for bucket, places in enumerate(np.split(order, ends[:-1])):
            if len(places):
                key, piece = f"{self._prefix}{len(self.pieces)}.parquet", records[places]
                write_table(self._store, key, piece)
                self.pieces.append(Piece(key=key, bucket=bucket, weight=weight(piece.drop(_HASH))))


@dataclass(frozen=True)
class Partition:
    """A bucket or, if that holds too much, as after compressed files, one of its equal shares."""

    bucket: int
    buckets: int
    share: int = 0
    shares: int = 1

    def read(self, store: Store, pieces: Sequence[Piece]) -> pl.DataFrame:
        """Its records among some pieces, in their order."""
        is_own = pl.col(_HASH) // self.buckets % self.shares == self.share
        own = (read_table(store, piece.key) for piece in pieces if piece.bucket == self.bucket)
        tables = [(table.filter(is_own) if self.shares > 1 else table).drop(_HASH) for table in own]
        return pl.concat(tables, how="diagonal", rechunk=False) if tables else pl.DataFrame()


def partitions_of(pieces: Sequence[Piece], buckets: int) -> list[Partition]:
    weights = np.bincount([piece.bucket for piece in pieces], [piece.weight for piece in pieces])
    shares = (math.ceil(total / HELD_BYTES) for total in weights)
    return [Partition(bucket, buckets, n, count) for bucket, count in enumerate(shares) for n in range(count)]
