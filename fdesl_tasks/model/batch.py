"""Scores tables of rows with a loaded model."""

from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.target import CLASSES, Labels
from fdesl_tasks.rows.sparse import KEY
from fdesl_tasks.rows.tables import Rows, matrix, observed


def predict(scorer: Scorer, rows: Rows, only: Collection[str] | None = None) -> Labels:
    """The predictions, from all of the model's features or as if only some were there."""
    values = matrix(rows, scorer.feature_names)
    if only is not None:
        values[:, ~np.isin(scorer.feature_names, list(only))] = np.nan
    return CLASSES.predict(scorer, values)


def score_table(scorer: Scorer, rows: Rows, version: str | None = None) -> pl.DataFrame:
    """The rows' keys, the target's columns and, if it is given, `model_version`."""
    keys = (rows.get_column(name) for name in KEY if name in rows.columns)
    table = pl.DataFrame([*keys, *CLASSES.scores(scorer, matrix(rows, scorer.feature_names))])
    return table.with_columns(model_version=pl.lit(version)) if version else table


def rescore_blind_rows(
    table: pl.DataFrame, rows: Rows, blind: NDArray[np.bool_], earlier: Scorer, version: str
) -> tuple[pl.DataFrame, NDArray[np.bool_]]:
    """Hands the `blind` rows that an earlier model can read to it. Gives the table, and those rows."""
    served = blind & observed(rows, earlier.feature_names)
    both = [table.filter(~served), score_table(earlier, rows.filter(served), version)]
    return pl.concat(both, how="diagonal").fill_null(0.0).sort(KEY[::-1]), served
