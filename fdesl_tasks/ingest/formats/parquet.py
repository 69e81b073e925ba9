"""Parquet, whose cells keep their types. A row's number stands in for its line."""

from collections.abc import Iterator
from typing import BinaryIO

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from fdesl_tasks.ingest.layouts import LayoutSet
from fdesl_tasks.ingest.quarantine import Chunk
from fdesl_tasks.ingest.source import InputFile

CHUNK_CELLS = 4_000_000


def parquet_chunks(source: InputFile, stream: BinaryIO, layouts: LayoutSet) -> Iterator[Chunk]:
    source.assumed["format"], source.has_typed_numbers = "Parquet", True
    try:
        file = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        about = file.metadata
        stored = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        source.check_size(max(stored, about.num_rows * about.num_columns))
        empty = _flat(file.schema_arrow.empty_table())
        names = ["" if name.startswith("__index_level_") else name for name in empty.column_names]
        roles = layouts.assign(source, names)
        tables = (
            _flat(pa.Table.from_batches([batch]))
            for batch in file.iter_batches(max(CHUNK_CELLS // max(len(names), 1), 1))
        )
        # Spark and Hive write UTC into this type, which has no place to say so.
        in_utc = {column.path for column in file.schema if column.physical_type == "INT96"}
        zones = [
            pl.col(role).dt.replace_time_zone("UTC") for role, at in roles.items() if names[at] in in_utc
        ]
        line = 1
        for table in tables if about.num_rows else [empty]:
            lines = pl.int_range(line, line + len(table), dtype=pl.UInt32, eager=True).alias("line")
            cells = pl.DataFrame([lines, *(pl.Series(role, table[at]) for role, at in roles.items())])
            yield Chunk(cells.with_columns(zones))
            line += len(table)
    except (pa.ArrowException, OSError, pl.exceptions.PolarsError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise source.refusal(f"is truncated or damaged ({cause}). Deliver it again.") from None


def _flat(table: pa.Table) -> pa.Table:
    """Nested fields become columns named `outer.inner`, as in JSON."""
    return _flat(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table
