"""The one way from files to rows, for any kind: files, records, observations, rows.

A night, `fdesl inspect`, `fdesl score` and the rehearsal all take it.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.config.inputs import InputSettings, kind_settings_class
from fdesl_tasks.config.loading import input_settings
from fdesl_tasks.errors import InputError
from fdesl_tasks.features.repairs import apply_aliases
from fdesl_tasks.ingest.batch import BatchReader, Observations
from fdesl_tasks.ingest.clocks import is_outside, reject_wrong_times, settle_repeated_hour
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.ingest.partitions import Scatter, hash_ids
from fdesl_tasks.ingest.source import MAX_COLUMNS
from fdesl_tasks.ingest.values.text import distinct
from fdesl_tasks.kinds import Kind, Vocabulary
from fdesl_tasks.kinds.pivoting import pivot_compactly
from fdesl_tasks.rows.tables import Rows


def read_records(
    kind: Kind, files: Iterable[LandedFile], day: date | None, scatter: Scatter | None = None
) -> BatchReader:
    """Reads the files, whose order makes no difference, and checks their times. Tasks can share this half.

    Once it is due, `scatter` takes the records whose times need no such check, as they are read.
    """
    reader, settings = kind.reader(), kind.settings

    def divert(records: pl.DataFrame) -> pl.DataFrame:
        if scatter is None or day is None or not scatter.is_due(records):
            return records
        doubtful = is_outside(records["time"], settings, day)
        if "second_time" in records.columns:
            doubtful |= records["second_time"].is_not_null()
        scatter.add(records.drop("second_time", strict=False).filter(~doubtful))
        return records.filter(doubtful) if doubtful.any() else records.schema.to_frame()

    batch = BatchReader(reader, files, settings, day, divert)
    if len(batch.records):
        settle_repeated_hour(batch, settings, one_row_a_time="time" in reader.key)
        reject_wrong_times(batch, settings, day)
    return batch


def read_batch(kind: Kind, files: Iterable[LandedFile], day: date | None) -> Observations:
    """All observations at once. Bad rows are quarantined, and an unreadable file raises `InputError`."""
    batch = read_records(kind, files, day)
    observations = pl.concat(batch.observations(day))
    return Observations(observations=observations, **vars(batch.summary()))


def make_rows(
    kind: Kind, observations: pl.DataFrame, day: date, history: Sequence[pl.DataFrame], vocabulary: Vocabulary
) -> tuple[Rows, Vocabulary]:
    """What `build_rows` gives, under the features' usual names. The default rows may be made sparse."""
    if _has_default_rows(kind):
        if len(distinct(observations["feature"].cast(pl.Categorical))) > MAX_COLUMNS:
            raise InputError(
                f"The files together name more than the limit of {MAX_COLUMNS:,} features. Check that the "
                "column of sensors or antennas holds no ids (see `columns`)."
            )
        timed = observations.with_columns(kind.row_times(observations["time"], day))
        return apply_aliases(pivot_compactly(timed), kind.aliases), {}
    built = kind.build_rows(observations, day, history, vocabulary)
    return apply_aliases(built.table, kind.aliases), built.vocabulary


def partition_hashes(kind: Kind, day: date, records: pl.DataFrame) -> NDArray[np.uint32]:
    """Records that may make one row have the same."""
    return hash_ids(records["id"], kind.row_times(records["time"], day) if _has_default_rows(kind) else None)


def _has_default_rows(kind: Kind) -> bool:
    return type(kind).build_rows is Kind.build_rows


def settings_of(recipe: Mapping[str, Any], overrides: Mapping[str, Any]) -> InputSettings:
    """Those of the stream that a model with this `row_recipe` came from."""
    return input_settings(**{**_upgraded_recipe(recipe)["settings"], **overrides})


def _upgraded_recipe(recipe: Mapping[str, Any]) -> Mapping[str, Any]:
    """A recipe in an ONNX file of an earlier release has only a few settings, among its other keys."""
    if "settings" in recipe:
        return recipe
    known = InputSettings.model_fields | kind_settings_class(recipe["kind"]).model_fields
    return {**recipe, "settings": {key: value for key, value in recipe.items() if key in known}}
