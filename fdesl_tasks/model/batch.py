"""Scores tables of rows with a loaded model."""

from collections.abc import Collection

import numpy as np
import polars as pl

from fdesl_tasks.model.blueprint import Floats
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.sequences import Sequences
from fdesl_tasks.model.target import Labels
from fdesl_tasks.rows.sparse import KEY
from fdesl_tasks.rows.tables import Rows, keys_of, matrix


def sequences_of(keys: pl.DataFrame) -> Sequences:
    """From each row's `id` and `time`."""
    ids = keys["id"].cast(pl.String).cast(pl.Categorical(pl.Categories.random())).to_physical()
    seconds = keys["time"].dt.epoch("us") / 1e6
    return Sequences.of(ids.cast(pl.Int64).fill_null(-1).to_numpy(), seconds.to_numpy())


def outputs(
    scorer: Scorer,
    rows: Rows,
    only: Collection[str] | None = None,
    keys: pl.DataFrame | None = None,
    *,
    alone: bool = False,
) -> Floats:
    """The model's answers, from all of its features or as if `only` some were there.

    A model that uses history draws on each id's other rows among these, unless each is to be judged
    `alone`. `keys` stand in for their own.
    """

    def read(part: Rows) -> Floats:
        values = matrix(part, scorer.feature_names)
        if only is not None:
            values[:, ~np.isin(scorer.feature_names, list(only))] = np.nan
        return values

    if alone or scorer.persistence is None:
        return scorer.answers(read(rows))
    sequences = sequences_of(keys_of(rows) if keys is None else keys)
    return scorer.follow(lambda positions: read(rows[positions]), sequences)


def predict(scorer: Scorer, rows: Rows, only: Collection[str] | None = None) -> Labels:
    return scorer.target.predictions(scorer.classes, outputs(scorer, rows, only))


def score_table(scorer: Scorer, rows: Rows) -> pl.DataFrame:
    """The rows' keys and the target's columns, with each row judged alone."""
    return table_of(scorer, rows, outputs(scorer, rows, alone=True))


def table_of(scorer: Scorer, rows: Rows, answers: Floats) -> pl.DataFrame:
    keys = (rows.get_column(name) for name in KEY if name in rows.columns)
    return pl.DataFrame([*keys, *scorer.target.scores(scorer.classes, answers)])
