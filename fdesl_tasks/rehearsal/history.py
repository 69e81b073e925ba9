"""The labelled rows that a change is tried on: from a file, or from a stream's stored days."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from fdesl_tasks.common import progress
from fdesl_tasks.config.loading import input_settings
from fdesl_tasks.config.stream import Training
from fdesl_tasks.errors import FdeslError
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.kinds.reading import make_rows, read_batch
from fdesl_tasks.labels.rows import label_rows
from fdesl_tasks.labels.stored import is_asked, labels_for
from fdesl_tasks.registry.history import History
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.rehearsal.history_file import HistoryFile
from fdesl_tasks.rows.sparse import KEY
from fdesl_tasks.rows.tables import as_dense, feature_names
from fdesl_tasks.stream import Stream

_MOST_CELLS = 100_000_000
"""Of a stream's days together, which keeps them near 400 MB."""


@dataclass(frozen=True)
class LabelledHistory:
    name: str
    rows: pl.DataFrame
    """As a night stores them, in time order. `time` is in the user's zone, or null if it is not known."""
    labels: pl.Series
    """One for each row, or null."""
    columns: dict[str, str]
    """The feature behind each name that the user knows."""
    categories: frozenset[str]
    """The features that hold words."""
    notes: tuple[str, ...] = ()
    rules: Training = field(default_factory=Training)
    device: str = "auto"
    one_example_per_id: bool = False
    timed: bool = False
    """Whether each id's history may be used."""
    unit: str = ""


def from_file(name: str, file: HistoryFile) -> LabelledHistory:
    """The clean table goes through the `table` kind, so that its rows are those that a night would make."""
    kind = kind_of(
        input_settings(
            kind="table", keep_sentinels=True, no_reading=file.settings.no_reading, categories=file.categories
        )
    )
    day, table = datetime.now(UTC).date(), file.table.drop("time")
    table = table.with_columns(id=pl.int_range(pl.len()).cast(pl.String).str.zfill(12))
    with TemporaryDirectory(prefix="fdesl-") as folder:
        table.write_parquet(path := Path(folder, "rows"))
        observations = read_batch(kind, [LandedFile(name, path)], day).observations
    rows = as_dense(make_rows(kind, observations, day, [], {})[0])
    rows = rows.with_columns(
        file.table["id"], file.table["time"].dt.convert_time_zone(file.settings.timezone)
    )
    columns = {file.written[feature]: feature for feature in file.features if feature in rows}
    timed = not rows["time"].has_nulls() and rows["id"].is_duplicated().any()
    return LabelledHistory(
        name, rows, file.labels, columns, kind.categories, file.notes, timed=timed, unit=file.unit
    )


def from_stream(stream: Stream) -> LabelledHistory:
    """The days from the first labels to the last."""
    ledger, rules = read_ledger(stream.store), stream.settings.training
    stored = ledger.stored()
    labelled = [day for day in stored if ledger.days[day].grade]
    if not labelled:
        raise FdeslError(
            f"{stream.name} has no stored day with labels. Land some, and run the day after them with "
            f"`fdesl run {stream.name}`."
        )
    days = sorted(day for day in stored if min(labelled) <= day <= max(labelled))
    history = History(
        stream.store,
        ledger,
        {day: stored[day].rows for day in days},
        {day: stored[day].faults for day in days},
    )
    width = len({name for day in days for name in history.profile(day).features})
    most = max(min(rules.max_rows, _MOST_CELLS // max(width, 1)) // len(days), 1)
    tables, labels = [], []
    for day in progress.track(days, "reading days"):
        tables.append(rows := as_dense(history.sample(day, most)).cast({"id": pl.String}))
        labels.append(_labels(history, day, rows))
    rows = pl.concat(tables, how="diagonal")
    return LabelledHistory(
        stream.name,
        rows.with_columns(pl.col("time").dt.convert_time_zone(stream.settings.timezone)),
        pl.concat(labels),
        {name: name for name in feature_names(rows)},
        stream.kind.categories,
        rules=rules,
        device=stream.training_device,
        one_example_per_id=stream.kind.one_example_per_id,
        timed=stream.kind.has_sensors,
        unit=ledger.unit or "",
    )


def _labels(history: History, day: date, rows: pl.DataFrame) -> pl.Series:
    """Rows that were asked for are the hardest, and would misjudge every model. They get no label."""
    grade, written = history.ledger.days[day].grade, labels_for(history.store, history.ledger, day)
    if grade is None or written is None:
        return pl.repeat(
            None, rows.height, dtype=pl.String if history.ledger.unit is None else pl.Float64, eager=True
        ).alias("label")
    known = label_rows(rows[KEY], written)
    fair = known.filter(~is_asked(history, day, known))
    return rows[KEY].join(fair, on=KEY, how="left", maintain_order="left")["label"]
