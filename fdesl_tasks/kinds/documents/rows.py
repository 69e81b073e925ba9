"""A row is a document, with TF-IDF weights for each language that it comes in, or with an encoder's vector.

All languages share the vector's columns. One that the encoder does not know gets columns of its own, for its
terms and its vector. The stream then crosses over to it as to any new set of features. It shows in an
overlap, where its documents do not meet their translations. Without one, it shows in their looking alike.
"""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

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


log = logging.getLogger(__name__)

SHARED = "embedding"
FEWEST_PAIRS, MOST_PAIRS = 5, 100
LEAST_ALIGNMENT = 0.4
"""Languages that the encoder knows measure about 0.8, and a cipher about 0."""
FEWEST_TEXTS = 20
LEAST_SPREAD = 0.5
"""Of the first language's. Texts on a single topic keep 0.8 of it, and a cipher 0.3."""

Vectors = NDArray[np.float32]
Encode = Callable[[Sequence[str]], Vectors]


def encoded_rows(
    observations: pl.DataFrame, max_terms: int, vocabulary: dict[str, Any], encode: Encode
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The vocabulary's `shared` has the languages in the order of their coming, with their alignment.

    It is None until an overlap has measured it. A document in several of them is read in the first.
    """
    texts = observations.drop_nulls("text").select(pl.col("id", "language").cast(pl.String), "time", "text")
    rows = texts.group_by("id").agg(pl.col("time").min()).sort("time", "id")
    if rows.is_empty():
        return rows, vocabulary
    shared, apart, spreads = _sort_languages(texts, vocabulary, encode)
    rank = pl.col("language").replace_strict(list(shared), range(len(shared)))
    firsts = texts.filter(pl.col("language").is_in(list(shared))).sort(rank).unique("id", keep="first")
    groups = {SHARED: firsts} | {language: texts.filter(language=language) for language in apart}
    for prefix, group in groups.items():
        if len(group):
            vectors = encode(group["text"].to_list())
            columns = pl.DataFrame(
                vectors, [f"{prefix}:{n:04d}" for n in range(vectors.shape[1])], orient="row"
            )
            rows = rows.join(columns.with_columns(group["id"]), "id", "left", maintain_order="left")
    counts = observations.filter(pl.col("language").cast(pl.String).is_in(apart)).drop("text")
    terms, grown = document_rows(counts, max_terms, vocabulary)
    rows = rows.join(terms.drop("time"), "id", "left", maintain_order="left")
    return rows, vocabulary | grown | {"shared": shared, "spreads": spreads}


def _sort_languages(
    texts: pl.DataFrame, vocabulary: dict[str, Any], encode: Encode
) -> tuple[dict[str, float | None], list[str], dict[str, float]]:
    """Those that share the columns, those that are kept apart, and the spread of each one's first texts."""
    shared, apart = dict(vocabulary.get("shared", {})), list(vocabulary.get("languages", {}))
    spreads = dict(vocabulary.get("spreads", {}))
    commonest = texts["language"].value_counts().sort("count", "language", descending=[True, False])
    shared |= {language: None for language in commonest["language"] if language not in {*shared, *apart}}
    if vocabulary.get("fixed"):
        return shared, apart, spreads
    for language in [language for language, found in shared.items() if found is None]:
        earlier, fault = list(shared)[: list(shared).index(language)], None
        own = texts.filter(language=language).sort("id")
        pairs = own.join(texts.filter(pl.col("language").is_in(earlier)), "id")
        pairs = pairs.sort("id", "language_right").unique("id", keep="first", maintain_order=True)
        pairs = pairs.unique("text_right", keep="first", maintain_order=True).head(MOST_PAIRS)
        distinct = own["text"].unique(maintain_order=True)
        if len(pairs) >= FEWEST_PAIRS:
            sides = (encode(pairs[side].to_list()) for side in ("text", "text_right"))
            shared[language] = found = alignment(*sides)
            if found < LEAST_ALIGNMENT:
                fault = f"puts them far from their translations (alignment {found:.2f})"
        elif language not in spreads and len(distinct) >= FEWEST_TEXTS:
            vectors = encode(distinct.gather_every(1 + len(distinct) // MOST_PAIRS).to_list())
            spreads[language] = round(_among_strangers(1 - vectors @ vectors.T), 3)
            if earlier and spreads[language] < LEAST_SPREAD * spreads.get(earlier[0], 0):
                fault = "finds them all alike"
        if fault:
            log.warning(
                "The encoder does not know the documents in %s: it %s. That language gets columns of its "
                "own, and is learnt from an overlap or from labels.",
                language,
                fault,
            )
            del shared[language]
            apart.append(language)
    return shared, apart, spreads


def _among_strangers(distances: Vectors) -> float:
    return float(distances[~np.eye(len(distances), dtype=bool)].mean())


def alignment(one: Vectors, other: Vectors) -> float:
    """1 if each vector is its partner's, and 0 if it is no nearer to its partner than to the others."""
    distances = 1 - one @ other.T
    return round(float(1 - distances.diagonal().mean() / max(_among_strangers(distances), 1e-6)), 3)
