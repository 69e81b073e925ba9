"""Loads the model, tells rows from raw files, and scores either."""

import io
import json
import logging
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from fdesl_tasks.common.spreadsheets import to_csv
from fdesl_tasks.common.text import abbreviate, counted, printable, sentence
from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.errors import FdeslError, InputError, ModelError
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.kinds.reading import settings_of
from fdesl_tasks.kinds.table.wide import MOMENT, has_features, is_of_a_table, read_wide, wide_settings
from fdesl_tasks.model.batch import outputs, score_table
from fdesl_tasks.model.blueprint import Floats
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.rows.sparse import KEY
from fdesl_tasks.rows.tables import Rows, as_dense, observed, stack
from fdesl_tasks.scoring.locations import Locations
from fdesl_tasks.scoring.raw_rows import RawRows, corrected, maintenance_of

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_CELLS_AT_ONCE = 16_000_000

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Scored:
    table: pl.DataFrame
    device: str
    notes: list[str]


def score_files(
    model: Location,
    files: Location | Iterable[Location],
    *,
    day: date | str | None = None,
    raw: bool = False,
    device: str = "auto",
    **settings: Any,
) -> "pd.DataFrame":
    """Gives each row's `id`, `time`, `prediction` and `p_CLASS`, or `low` and `high`. It logs its doubts.

    Args:
        model: A `model.onnx`, or a stream's `live.json`. Here and in `files`, `s3://` addresses work.
        files: One file with a column for each feature, or raw files and folders of the model's kind.
        day: Scores only the rows of this day. It is also the day of files without times.
        raw: Reads a file as a night does, even if it has a column for each feature.
        settings: Any of a stream's reading settings, such as `decimal`, in place of those in the model.

    Raises:
        FdeslError: If the model or a file cannot be used. The message names the cause.
    """
    given = [files] if isinstance(files, str | os.PathLike) else files
    chosen = date.fromisoformat(str(day)[:10]) if day else None
    scored = score(os.fspath(model), [os.fspath(file) for file in given], chosen, device, settings, raw=raw)
    for note in scored.notes:
        log.warning("%s", note)
    return scored.table.to_pandas()


def score(
    model: str,
    files: Sequence[str],
    day: date | None,
    device: str,
    overrides: Mapping[str, Any],
    *,
    raw: bool,
) -> Scored:
    locations = Locations()
    scorer = _load(locations, model, device)
    recipe, what = scorer.row_recipe, abbreviate(files, 3)
    kind, wide = recipe.get("kind"), wide_settings(recipe, overrides)
    with locations.fetch(files) as fetched:
        is_one_file = len(files) == len(fetched) == 1 and files[0].endswith(
            fetched[0].file.name.rpartition("/")[2]
        )
        file = LandedFile(files[0], fetched[0].file.path) if is_one_file and not (raw or day) else None
        names = [*scorer.feature_names, *recipe.get("aliases", {})]
        if file and (kind is None or has_features(file, names, wide)):
            return _scored(scorer, [_wide_rows(file, scorer, wide)], what, [])
        if kind is None:
            raise ModelError(
                f"{model} does not say how to make rows of raw files, as it is not from a stream. "
                "Give one file with a column for each feature, and neither --day nor --raw."
            )
        rows = RawRows(fetched, recipe, settings_of(recipe, overrides), day, device)
        try:
            parts = (corrected(part, scorer, rows.no_time) for part in rows)
            scored = _scored(scorer, parts, f"{what} on {day}" if day else what, rows.notes)
        except InputError as error:
            if file is None or is_of_a_table(recipe):
                raise
            raise InputError(
                f"{error}\nIt was read as a raw {kind} file, since it has no column for a feature of the "
                f"model, such as {abbreviate(scorer.feature_names, 3)}."
            ) from error
    table = scored.table.sort(KEY[::-1])
    if table["time"].max() == rows.no_time:
        table = table.drop("time")
    elif table["time"].min() == rows.no_time:
        table = table.with_columns(pl.col("time").replace(rows.no_time, None))
    return replace(scored, table=table)


def check_target(out: str, files: Sequence[str]) -> None:
    if not out.lower().endswith((".csv", ".parquet")):
        raise FdeslError(f"{out} must end in .csv or .parquet.")
    target, inputs = Path(out).resolve(), {Path(file).resolve() for file in files}
    if target in inputs or (inputs.intersection(target.parents) and Locations().exists(out)):
        raise FdeslError(f"{out} is the input. Give --out another name.")


def write_scores(table: pl.DataFrame, out: str) -> None:
    data = io.BytesIO()
    if out.lower().endswith(".csv"):
        data.write(to_csv(table).encode())
    else:
        table.write_parquet(data)
    Locations().write(out, data.getvalue())


def _load(locations: Locations, model: str, device: str) -> Scorer:
    data = locations.read(model)
    if model.endswith(".json"):
        try:
            model = model[: model.rfind("/") + 1] + json.loads(data)["model"]
        except (ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"{model} names no live model. Give a live.json that does, or a model.onnx."
            ) from error
        data = locations.read(model)
    try:
        return Scorer(data, device)
    except ModelError as error:
        raise ModelError(f"{model}: {error}") from error


def _wide_rows(file: LandedFile, scorer: Scorer, settings: InputSettings) -> pl.DataFrame:
    aliases = scorer.row_recipe.get("aliases", {})
    names, words = (
        [*own, *(other for other in aliases if aliases[other] in own)]
        for own in (scorer.feature_names, scorer.categories)
    )
    rows = read_wide(
        file,
        names,
        settings,
        scorer.row_recipe,
        words,
        timed=bool(maintenance_of(scorer) or scorer.persistence),
    )
    if MOMENT not in rows.columns:
        return as_dense(corrected(rows, scorer))
    return as_dense(corrected(rows.with_columns(time=MOMENT), scorer)).with_columns(rows["time"])


def _by_days(scorer: Scorer, rows: Rows) -> Floats | None:
    """The answers of a model that uses history, with each day on its own as in a night. Else None."""
    time = MOMENT if MOMENT in rows.columns else "time"
    if not (
        scorer.persistence and {"id", time} <= set(rows.columns) and rows.get_column(time).dtype.is_temporal()
    ):
        return None
    moments = rows.get_column(time)
    day = moments.dt.convert_time_zone(scorer.row_recipe.get("timezone", "UTC")).dt.to_string("%F")
    return outputs(
        scorer, rows, keys=pl.DataFrame({"id": day + rows.get_column("id").cast(pl.String), "time": moments})
    )


def _scored(scorer: Scorer, parts: Iterable[Rows], what: str, notes: list[str]) -> Scored:
    tables, missing, blind = [], set(scorer.feature_names), 0
    height = _CELLS_AT_ONCE // len(scorer.feature_names)
    if scorer.persistence:  # an id's rows of a day are scored together
        parts, height = [stack(list(parts))], sys.maxsize
    for rows in (part[start : start + height] for part in parts for start in range(0, part.height, height)):
        tables.append(score_table(scorer, rows, answers=_by_days(scorer, rows)))
        missing -= set(rows.columns)
        blind += int(np.count_nonzero(~observed(rows, scorer.feature_names)))
    if not sum(map(len, tables)):
        raise InputError(printable(f"There are no rows in {what}."))
    if len(missing) == len(scorer.feature_names):
        raise InputError(
            printable(f"{what} has none of the model's features: {abbreviate(sorted(missing))}.")
        )
    notes = list(map(sentence, notes))
    if missing:
        notes.append(f"Not in the file, and taken as no reading: {abbreviate(sorted(missing))}.")
    if blind:
        notes.append(f"{counted(blind, 'row')} had no reading that the model knows.")
    return Scored(pl.concat(tables), scorer.device, notes)
