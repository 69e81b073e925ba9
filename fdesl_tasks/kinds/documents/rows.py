"""A row is a document, with TF-IDF weights for each language that it comes in."""

import math
from typing import Any

import numpy as np
import polars as pl

SETTLED_DOCUMENTS = 100
"""Until a language has brought this many documents, it can still gain terms."""


def document_rows(
    observations: pl.DataFrame, max_terms: int, vocabulary: dict[str, Any]
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """A term that a document lacks is 0. The terms of a language that it does not come in are null."""
    counts = observations.cast({"id": pl.String, "feature": pl.String, "language": pl.String})
    keys = counts.group_by("id").agg(pl.col("time").min()).sort("time", "id")
    counts = counts.join(keys.select("id").with_row_index("row"), "id")
    languages = dict(vocabulary.get("languages", {}))
    columns = keys.get_columns()
    for (language,), part in sorted(counts.partition_by("language", as_dict=True).items()):
        part = part.with_columns(term=pl.col("feature").str.strip_prefix(f"{language}:"))
        languages[language] = _grown(languages.get(language, {"documents": 0, "idf": {}}), part, max_terms)
        idf = languages[language]["idf"]
        for term, weights in zip(sorted(idf), _weights(part, idf, len(keys)), strict=True):
            columns.append(pl.Series(f"{language}:{term}", weights, nan_to_null=True))
    return pl.DataFrame(columns), {"languages": languages}


def _grown(known: dict[str, Any], counts: pl.DataFrame, most: int) -> dict[str, Any]:
    """Adds the terms that most documents use. A term keeps its IDF, so that a column keeps its meaning."""
    if known["documents"] >= SETTLED_DOCUMENTS:
        return known
    documents = counts["id"].n_unique()
    used = (
        counts.group_by("term")
        .agg(by=pl.col("id").n_unique())
        .filter(~pl.col("term").is_in(list(known["idf"])))
    )
    if documents >= 10:
        used = used.filter(pl.col("by") > 1)
    chosen = used.sort("by", "term", descending=[True, False]).head(max(most - len(known["idf"]), 0))
    idf = {term: round(1 + math.log((1 + documents) / (1 + by)), 4) for term, by in chosen.iter_rows()}
    return {"documents": known["documents"] + documents, "idf": known["idf"] | idf}


def _weights(counts: pl.DataFrame, idf: dict[str, float], rows: int) -> np.typing.NDArray[np.float32]:
    """[terms, rows], with the terms in order, and each document scaled to length 1."""
    terms = pl.DataFrame(sorted(idf.items()), {"term": pl.String, "idf": pl.Float64}, orient="row")
    cells = counts.join(terms.with_row_index("column"), "term")
    weights = np.full((len(terms), rows), np.nan, np.float32)
    weights[:, counts["row"].unique().to_numpy()] = 0
    weights[cells["column"].to_numpy(), cells["row"].to_numpy()] = (
        (1 + cells["value"].log()) * cells["idf"]
    ).to_numpy()
    weights /= np.maximum(np.linalg.norm(weights, axis=0), 1e-12)
    return weights
