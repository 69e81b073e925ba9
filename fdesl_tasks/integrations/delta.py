"""Keeps a stream's published scores as one Delta table.

The table is partitioned by `day` and `run`, so its own log says which scores it holds, and the log's
statistics say how they are flagged. Nothing else has to remember what was written.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from itertools import chain
from pathlib import Path

import polars as pl
import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import CommitFailedError, TableNotFoundError

from fdesl_tasks.common import timeouts
from fdesl_tasks.common.progress import track
from fdesl_tasks.common.text import counted
from fdesl_tasks.errors import ConfigError, ConflictError
from fdesl_tasks.integrations.delta_s3 import Options, like_client
from fdesl_tasks.registry.days import part_key
from fdesl_tasks.registry.entries import Scores
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.rows.files import read_table
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

_ROUNDS = 10
_SCHEMA = pa.schema(
    {
        "day": pa.date32(),
        "id": pa.string(),
        "time": pa.timestamp("us", "UTC"),
        "prediction": pa.string(),
        "model_version": pa.string(),
        "unreliable": pa.bool_(),
        "run": pa.string(),
    }
)


def check(stream: Stream) -> str:
    with _reaching(stream) as options:
        return (
            f"{stream.delta_location} {'holds the table' if _find(stream, options) else 'has no table yet'}"
        )


def sync(stream: Stream) -> str:
    with _reaching(stream) as options:
        return _sync(stream, options)


def _sync(stream: Stream, options: Options) -> str:
    """Gives each day that differs from the ledger one commit.

    The table is read before the ledger, a commit fails if another has changed its day since, and the round
    is repeated until nothing differs. So a slow writer cannot leave old scores behind.
    """
    for _ in range(_ROUNDS):
        if (table := _find(stream, options) or _create(stream, options)) is None:
            return f"{stream.delta_location} has no table until there are scores"
        held, ledger = _held(table), read_ledger(stream.store)
        due = _differences(ledger, held)
        if not due:
            return f"{stream.delta_location} holds {counted(len(held), 'day')}"
        try:
            for day in track(list(due), "writing the Delta table"):
                if scores := due[day]:
                    _replace_day(stream, table, day, scores, ledger.days[day].unreliable)
                else:
                    table.delete(f"day = '{day}'")
        except CommitFailedError:
            continue
    raise ConflictError(f"{stream.delta_location} keeps changing under this run.")


def _held(table: DeltaTable) -> dict[tuple[date, str], bool | None]:
    """Each day and run, and whether it is unreliable. None where the log has no statistics of that."""
    files = pa.table(table.get_add_actions(flatten=True)).to_pylist()
    return {(file["partition.day"], file["partition.run"]): file.get("max.unreliable") for file in files}


def _differences(ledger: Ledger, held: dict[tuple[date, str], bool | None]) -> dict[date, Scores | None]:
    """The scores that days should have, the latest first.

    Only a forgotten day is taken out. Of any other, the table may have the last copy.
    """
    days = {day for day, _ in held}
    due: dict[date, Scores | None] = {day: None for day in ledger.forgotten if day in days}
    for day, entry in reversed(ledger.days.items()):
        if (scores := entry.scores) and not scores.pruned:
            key = day, scores.run
            if key not in held or held[key] not in {None, entry.unreliable}:
                due[day] = scores
    return due


def _find(stream: Stream, options: Options) -> DeltaTable | None:
    location = str(stream.delta_location)
    if f"{location}/".startswith(f"{stream.store.url().rstrip('/')}/"):
        raise ConfigError(f"{location} is inside the stream's store. Give `publish.delta` another place.")
    # A hung mount has no time-out of its own.
    if "://" not in location and not timeouts.begin(Path(location).is_dir, location)():
        return None
    try:
        table = DeltaTable(location, storage_options=options)
    except TableNotFoundError:
        return None
    if table.metadata().name != _name(stream):
        raise ConfigError(
            f"{location} holds another table ({table.metadata().name or 'without a name'}), which is left "
            "as it is. Give `publish.delta` a place of its own."
        )
    return table


def _create(stream: Stream, options: Options) -> DeltaTable | None:
    """None until there are scores, which show whether a prediction is text or a number."""
    scores = [entry.scores for entry in read_ledger(stream.store).days.values() if entry.scores]
    if not scores:
        return None
    number = _SCHEMA.set(_SCHEMA.get_field_index("prediction"), pa.field("prediction", pa.float32()))
    return DeltaTable.create(
        str(stream.delta_location),
        number if scores[-1].units else _SCHEMA,
        partition_by=["day", "run"],
        name=_name(stream),
        storage_options=options,
    )


def _name(stream: Stream) -> str:
    return f"fdesl_{stream.name}_scores"


def _reaching(stream: Stream) -> AbstractContextManager[Options]:
    location = str(stream.delta_location)
    return like_client(stream.client, location, stream.config.s3) if "://" in location else nullcontext({})


def _replace_day(stream: Stream, table: DeltaTable, day: date, scores: Scores, unreliable: bool) -> None:
    """Only one part of a big day is in memory at a time."""
    columns = [field.name for field in table.schema().fields]
    if (pa.schema(table.schema().to_arrow()).field("prediction").type == pa.float32()) != bool(scores.units):
        raise ConfigError(
            f"{stream.delta_location} holds {'classes' if scores.units else 'numbers'}, which the scores of "
            f"{day} are not. Give `publish.delta` a new place."
        )

    def parts() -> Iterator[pa.Table]:
        for number in range(scores.rows.parts):
            part = read_table(stream.store, part_key(keys.SCORES, day, scores.run, number))
            part = part.rename(_distinct_names(part.columns, columns))
            part = part.with_columns(day=day, unreliable=unreliable, run=pl.lit(scores.run))
            yield part.to_arrow(compat_level=pl.CompatLevel.oldest())

    rest = parts()
    first = next(rest)
    batches = (batch for part in chain([first], rest) for batch in part.to_batches())
    write_deltalake(
        table,
        pa.RecordBatchReader.from_batches(first.schema, batches),
        mode="overwrite",
        predicate=f"day = '{day}'",
        schema_mode="merge",
    )


def _distinct_names(names: Sequence[str], columns: Sequence[str]) -> dict[str, str]:
    """Delta ignores letter case, so of `p_A` and `p_a` the later one becomes `p_a_`."""
    taken, renamed = {column.lower(): column for column in columns}, {}
    for name in names:
        free = name
        while taken.setdefault(free.lower(), free) != free or (free != name and free in names):
            free += "_"
        renamed[name] = free
    return renamed
