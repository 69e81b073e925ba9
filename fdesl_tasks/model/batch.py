"""Scores tables of rows with a loaded model."""

from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.model.blueprint import Floats
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.sequences import Sequences
from fdesl_tasks.model.target import Labels
from fdesl_tasks.rows.sparse import KEY
from fdesl_tasks.rows.tables import Rows, keys_of, matrix, observed


def sequences_of(keys: pl.DataFrame) -> Sequences:
    """From each row's `id` and `time`."""
    ids = keys["id"].cast(pl.String).cast(pl.Categorical(pl.Categories.random())).to_physical()
    seconds = keys["time"].dt.epoch("us") / 1e6
    return Sequences.of(ids.cast(pl.Int64).fill_null(-1).to_numpy(), seconds.to_numpy())


def outputs(
    scorer: Scorer, rows: Rows, only: Collection[str] | None = None, keys: pl.DataFrame | None = None
) -> Floats:
    """The model's answers, from all of its features or as if `only` some were there.

    A model that uses history draws on each id's other rows among these. `keys` stand in for their own.
    """

    def read(part: Rows) -> Floats:
        values = matrix(part, scorer.feature_names)
        if only is not None:
            values[:, ~np.isin(scorer.feature_names, list(only))] = np.nan
        return values

    if scorer.persistence is None:
        return scorer.answers(read(rows))
    sequences = sequences_of(keys_of(rows) if keys is None else keys)
    return scorer.follow(lambda positions: read(rows[positions]), sequences)


def predict(scorer: Scorer, rows: Rows, only: Collection[str] | None = None) -> Labels:
    return scorer.target.predictions(scorer.classes, outputs(scorer, rows, only))


def score_table(
    scorer: Scorer, rows: Rows, version: str | None = None, answers: Floats | None = None
) -> pl.DataFrame:
    """The rows' keys, the target's columns and, if it is given, `model_version`.

    Without the rows' `answers`, each is judged alone.
    """
    answers = scorer.answers(matrix(rows, scorer.feature_names)) if answers is None else answers
    keys = (rows.get_column(name) for name in KEY if name in rows.columns)
    table = pl.DataFrame([*keys, *scorer.target.scores(scorer.classes, answers)])
    return table.with_columns(model_version=pl.lit(version)) if version else table


def rescore_blind_rows(
    table: pl.DataFrame, rows: Rows, blind: NDArray[np.bool_], earlier: Scorer, version: str
) -> tuple[pl.DataFrame, NDArray[np.bool_]]:
    """Hands the `blind` rows that an earlier model can read to it. Gives the table, and those rows."""
    served = blind & observed(rows, earlier.feature_names)
    both = [table.filter(~served), score_table(earlier, rows.filter(served), version)]
    return pl.concat(both, how="diagonal").fill_null(0.0).sort(KEY[::-1]), served
