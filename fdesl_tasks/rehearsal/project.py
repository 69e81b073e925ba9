"""Turns a file of labelled history into a project: settings, and each day's rows and labels."""

import os
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import yaml

from fdesl_tasks.common import progress
from fdesl_tasks.common.spreadsheets import to_csv
from fdesl_tasks.common.text import counted
from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.config.stream import Training
from fdesl_tasks.errors import FdeslError
from fdesl_tasks.ingest.completeness import FIRST_DAY
from fdesl_tasks.rehearsal.history_file import HistoryFile
from fdesl_tasks.rows.sparse import KEY

SETTINGS = "fdesl.yaml"
_OWN_NAMES = ("landing", "labels", "store", SETTINGS)
_MADE_UP_DAYS, _ROWS_A_MADE_UP_DAY = 5, 100
_HEADING = """\
# Each day's rows land in landing/DAY/, and labels, when there are any, in labels/DAY/.
# Models and scores go to store/. An s3:// address works in place of each folder.
"""


@dataclass(frozen=True)
class Project:
    days: list[date]
    """Those with rows."""
    to_run: tuple[date, date]
    """The first and the last day of a run that ends in scores."""
    notes: list[str]


def create(history: HistoryFile, folder: Path, stream: str) -> Project:
    """Writes nothing unless all of it can be written, and never over anything."""
    settings = _settings(history, stream)
    if folder.exists() and not folder.is_dir():
        raise FdeslError(f"{folder} is a file. Name a folder with --folder.")
    if taken := [name for name in _OWN_NAMES if os.path.lexists(folder / name)]:
        raise FdeslError(f"{folder / taken[-1]} is there already, and stays as it is. Name another --folder.")
    if (labelled := history.labels.count()) < (needed := Training().min_labelled_rows):
        raise FdeslError(
            f"The file has {counted(labelled, 'labelled row')}, and a first model needs {needed}."
        )

    yesterday = datetime.now(history.settings.zone).date() - timedelta(days=1)
    table, notes = history.table, []
    table = table.with_columns(pl.col("time").dt.convert_time_zone(history.settings.timezone))
    days = table["time"].dt.date()
    if (to_run := _range_to_run(days, history.labels, yesterday)) is None:
        days = _made_up_days(history.labels, yesterday)
        to_run = _range_to_run(days, history.labels, yesterday) or (days[0], yesterday)
        why = "no dates" if table["time"].has_nulls() else "no finished day after its first labels"
        notes.append(f"The file has {why}, so its rows are dealt in order to days that are made up")
        table = _undated(table)
    elif to_run[0] > days[0]:
        notes.append(
            f"A model learns from the last {Training().labelled_days} labelled days, so the run below leaves "
            "out earlier ones. `training.labelled_days` raises that"
        )

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".fdesl-", dir=folder) as scratch:
            _write_days(Path(scratch), history, table, days)
            for name in "landing", "labels":
                Path(scratch, name).rename(folder / name)
            with (folder / SETTINGS).open("x", encoding="utf-8") as file:
                file.write(settings)
    except OSError as error:
        raise FdeslError(
            f"Cannot write to {folder}: {error.strerror or error}. Name another --folder."
        ) from error
    return Project(days.unique().sort().to_list(), to_run, notes)


def _settings(history: HistoryFile, stream: str) -> str:
    reading = history.settings.model_dump(mode="json", exclude_defaults=True)
    if history.labels.dtype.is_float():  # one day's labels may be too few to tell
        reading["target"] = "number"
    if history.categories:
        reading["categories"] = [history.written[name] for name in history.categories]
    places = {"kind": "table", "input": "landing/{day}/", "labels": "labels/{day}/"}
    document = {"store": "store", "streams": {stream: places | reading}}
    return _HEADING + yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def _range_to_run(days: pl.Series, labels: pl.Series, yesterday: date) -> tuple[date, date] | None:
    """From the first labels that a model would learn from. None if no day that can run would get scores."""
    rows = pl.DataFrame({"day": days, "label": labels}).filter(pl.col("day").is_between(FIRST_DAY, yesterday))
    if rows.is_empty():
        return None
    last, rules = rows["day"][-1], Training()
    taught = rows.filter(pl.col("day") < last).drop_nulls()
    taught = taught.filter(pl.col("day").rank("dense", descending=True) <= rules.labelled_days)
    is_enough = taught.height >= rules.min_labelled_rows and taught["label"].n_unique() > 1
    return (taught["day"][0], last) if is_enough else None


def _made_up_days(labels: pl.Series, yesterday: date) -> pl.Series:
    """Equal shares of the labelled rows, ending yesterday. The last day leaves enough labels before it."""
    total = labels.count()
    count = min(max(total // _ROWS_A_MADE_UP_DAY, 2), _MADE_UP_DAYS)
    each = max(-(-total // count), Training().min_labelled_rows)
    place = ((labels.is_not_null().cum_sum().cast(pl.Int64) - 1).clip(0) // each).alias("place")
    return pl.select(pl.lit(yesterday) - pl.duration(days=pl.lit(place).max() - pl.lit(place))).to_series()


def _undated(table: pl.DataFrame) -> pl.DataFrame:
    """Where an id has several rows, its times become part of it, and keep them apart."""
    if table["id"].is_duplicated().any():
        table = table.with_columns(id=pl.col("id") + "/" + pl.col("time").dt.to_string("%FT%T%.f%:z"))
    return table.drop("time")


def _write_days(folder: Path, history: HistoryFile, table: pl.DataFrame, days: pl.Series) -> None:
    start = 0
    for length, day in progress.track(days.rle().struct.unnest().rows(), "writing days"):
        rows, labels = table[start : start + length], history.labels[start : start + length]
        start += length
        # A column without any reading is left out, as it would be from a file of that day.
        columns = [column for column in rows if column.name in KEY or column.count()]
        written = pl.DataFrame([column.alias(history.written[column.name]) for column in columns])
        _write(folder / "landing" / str(day) / "rows", written, history.settings)
        if labels.count():
            ends = history.settings.day_span(day)[1]
            name = f"label ({history.unit})" if history.unit and labels.dtype.is_float() else "label"
            table_of_labels = _label_file(rows, labels, ends).rename({"label": name})
            _write(folder / "labels" / str(day) / "labels", table_of_labels, history.settings)


def _label_file(rows: pl.DataFrame, labels: pl.Series, day_end: datetime) -> pl.DataFrame:
    """Where an id has several rows in a day, each run of its rows with one class becomes an interval."""
    if not rows["id"].is_duplicated().any():
        return pl.DataFrame({"id": rows["id"], "label": labels}).drop_nulls()
    if labels.dtype.is_float():
        return pl.DataFrame({"id": rows["id"], "time": rows["time"], "label": labels}).drop_nulls("label")
    spans = pl.DataFrame({"id": rows["id"], "label": labels, "start": rows["time"]})
    label, start = pl.col("label"), pl.col("start")
    spans = spans.filter(label.ne_missing(label.shift()).over("id"))
    last = pl.lit(day_end.astimezone(UTC)).cast(spans.schema["start"])
    return spans.with_columns(end=start.shift(-1).over("id").fill_null(last)).drop_nulls()


def _write(stem: Path, table: pl.DataFrame, settings: InputSettings) -> None:
    """As CSV, unless the stream's settings, or the guard against formulas, would change what is read back."""
    stem.parent.mkdir(parents=True)
    spelled = table.with_columns(pl.selectors.datetime().dt.to_string("%FT%T%.f%:z"))
    text = to_csv(spelled)
    if settings.decimal or settings.encoding or settings.time_format or text != spelled.write_csv():
        table.write_parquet(stem.with_suffix(".parquet"))
    else:
        stem.with_suffix(".csv").write_text(text, "ascii" if text.isascii() else "utf-8-sig")
