"""Parquet tables in a store."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
from scipy.sparse import csr_array

from fdesl_tasks.errors import StoreError
from fdesl_tasks.rows.sparse import KEY, SparseRows
from fdesl_tasks.rows.tables import Rows
from fdesl_tasks.storage.base import Store

_FEATURES = "fdesl.features"


def write_table(store: Store, key: str, table: Rows) -> None:
    """A sparse row has two lists: its readings, and their `places` among the features in the metadata."""
    buffer, metadata = io.BytesIO(), None
    if isinstance(table, SparseRows):
        cells, metadata = table.cells, {_FEATURES: json.dumps(table.features)}
        lists = {"places": cells.indices, "readings": cells.data}
        table = table.keys.hstack(
            [pl.Series(name, pa.LargeListArray.from_arrays(cells.indptr, v)) for name, v in lists.items()]
        )
    table.write_parquet(buffer, compression="snappy", metadata=metadata)
    store.put(key, buffer.getvalue())


def read_table(store: Store, key: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
    with _naming_damage(store, key):
        return pl.read_parquet(store.read(key), columns=list(columns) if columns else None)


def read_sparse(store: Store, key: str) -> SparseRows:
    data = store.read(key)
    with _naming_damage(store, key):
        table, features = (
            pl.read_parquet(data),
            json.loads(pl.read_parquet_metadata(io.BytesIO(data))[_FEATURES]),
        )
    places, readings = (table[name].rechunk().to_arrow() for name in ("places", "readings"))
    arrays = (each.to_numpy() for each in (readings.values, places.values, places.offsets))
    return SparseRows(table.select(KEY), features, csr_array(tuple(arrays), (len(table), len(features))))


@contextmanager
def _naming_damage(store: Store, key: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise StoreError(f"{store.url(key)} is damaged: {error}. Restore it from a backup.") from error
